# shellcheck shell=bash source-path=SCRIPTDIR
# The tarball, moved elsewhere, needs only glibc, and serves the command, find_package and pkg-config.
source "$(dirname "$0")/../common.sh"

unpack_tarball
expect_self_contained "$tarball"
notices=$tarball/share/doc/ndops/licenses
grep -ohP 'common-licenses/\K[\w.+-]*\w' "$notices"/*.txt | sort -u | while read -r licence; do
  [[ -s $notices/common-licenses/$licence ]] || fail "the text of $licence is missing"
done

cp "$build/packages/ndops-$version"-*.tar.gz .
run_sample installing/the-tarball.sh
expect_digits_from_command "$tarball/bin/ndops"
expect_schema "$tarball"
expect_openmp_blas "$tarball/bin/ndops"

build_programs with_cmake -DCMAKE_PREFIX_PATH="$tarball" -DWITH_CXX=ON
expect_digits with_cmake/run_graph
with_cmake/cxx/early_ops

read -ra flags < <(PKG_CONFIG_PATH=$tarball/$libdir/pkgconfig pkg-config --cflags --libs ndops)
cc "$programs/run_graph.c" "${flags[@]}" "-Wl,-rpath,$tarball/$libdir" -o with_pkg_config
expect_digits ./with_pkg_config
