# shellcheck shell=bash source-path=SCRIPTDIR
# A C99 program builds with pkg-config's flags, against the shared library and against the static one.
source "$(dirname "$0")/../common.sh"

# No other package's file may be needed.
export PKG_CONFIG_LIBDIR=$prefix/$libdir/pkgconfig PKG_CONFIG_PATH=
[[ $(pkg-config --modversion ndops) == "$version" ]] || fail "pkg-config doesn't give version $version"
c99=(cc -std=c99 -pedantic -Wall -Wextra -Werror "$programs/run_graph.c")

read -ra flags < <(pkg-config --cflags --libs ndops)
"${c99[@]}" "${flags[@]}" "-Wl,-rpath,$(pkg-config --variable=libdir ndops)" -o shared
expect_digits ./shared

read -ra flags < <(pkg-config --cflags --libs --static ndops)
"${c99[@]}" -l:libndops.a -Wl,--as-needed "${flags[@]}" -o static
if libraries_of static | grep libndops; then fail "the static program needs the shared library"; fi
expect_digits ./static
