# shellcheck shell=bash source-path=SCRIPTDIR
# pip installs ndops from a git URL into a fresh environment, where it runs a graph.
source "$(dirname "$0")/../common.sh"

need python3
python3 -c 'import ensurepip' || skip "python3-venv is not installed"
make_repository
share_objects
python3 -m venv venv
mkdir tmp
launcher=
if command -v ccache >/dev/null; then launcher=$programs/ccache_under_pip.sh; fi
# pip builds in its temporary folder, which must lie under ccache's base folder.
TMPDIR=$PWD/tmp SKBUILD_BUILD_DIR=$same_place NDOPS_CUDA=OFF CMAKE_ARGS=$same_flags CMAKE_CXX_COMPILER_LAUNCHER=$launcher \
  venv/bin/pip install --disable-pip-version-check "git+$git_url" numpy

expect_digits venv/bin/python -I "$programs/run_graph.py"
PATH=$PWD/venv/bin:$PATH run_readme_sample README/from-python.sh 'install|venv'
expect_self_contained "$(venv/bin/python -I -c 'import ndops; print(ndops.__path__[0])')"
if find venv -name 'libndops*.a' -o -name ndops.hpp -o -name ndops.pc | grep .; then
  fail "the wheel holds files of the C++ install"
fi
