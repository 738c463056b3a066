# shellcheck shell=bash source-path=SCRIPTDIR
# ndops::static keeps every op and kernel, and has them ready for a program's own static initialisers.
source "$(dirname "$0")/../common.sh"

build_programs c_only -DCMAKE_PREFIX_PATH="$prefix" -DLIBRARY=ndops::static
expect_digits c_only/run_graph

build_programs with_cxx -DCMAKE_PREFIX_PATH="$prefix" -DLIBRARY=ndops::static -DWITH_CXX=ON \
  -DCMAKE_EXE_LINKER_FLAGS=-Wl,--gc-sections
for program in c_only/run_graph with_cxx/cxx/early_ops; do
  if libraries_of $program | grep libndops; then fail "$program needs the shared library"; fi
done
[[ $(libraries_of c_only/run_graph | grep libopenblas) == $(libraries_of "$prefix/bin/ndops" | grep libopenblas) ]] ||
  fail "it loads another OpenBLAS than the shared library does"

# The program declares one op, which gets a _bp.
count=$("$prefix/bin/ndops" info | sed -n 's/^Ops: //p')
[[ $(with_cxx/cxx/early_ops) == "$((count + 2)) ops" ]] || fail "it doesn't have the shared library's $count ops"
