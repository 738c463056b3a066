# shellcheck shell=bash source-path=SCRIPTDIR
# A C project gets ndops from a git URL, and builds and installs no more of it than it links.
source "$(dirname "$0")/../common.sh"

make_repository
share_objects
# Makefiles compile in each target's own build folder, which is what lets ccache match the paths.
build_programs parent -G "Unix Makefiles" -DGIT_URL="$git_url" -DPLACE_IN_SOURCES="$same_place" "$same_flags"
expect_digits parent/run_graph

if find parent -type f \( -name ndops -o -name 'libndops*.a' -o -name '*_tests' -o -name 'libndops_*.so' \
  -o -name compile_commands.json -o -name CPackConfig.cmake \) | grep .; then
  fail "these were made, though the parent didn't ask for them"
fi
[[ $(ctest --test-dir parent --show-only) == *"Total Tests: 0"* ]] || fail "ndops added tests to the parent"
if grep -E '^(CMAKE_BUILD_TYPE:STRING=.|CMAKE_CUDA_|CMAKE_INSTALL_[A-Z]*DIR|BUILD_TESTING|CPACK_)' parent/CMakeCache.txt; then
  fail "ndops put these in the parent's cache"
fi

cmake --install parent --prefix installed
installed=$(find installed ! -type d -printf '%P\n' | LC_ALL=C sort | paste -sd' ')
[[ $installed == "bin/run_graph lib/libndops.so.${version%%.*} lib/libndops.so.$version" ]] ||
  fail "the parent installed $installed"
expect_digits installed/bin/run_graph

build_programs parent -DLIBRARY=ndops::static -DWITH_CXX=ON
if libraries_of parent/run_graph | grep libndops; then fail "the static program needs the shared library"; fi
expect_digits parent/run_graph
parent/cxx/early_ops
