# shellcheck shell=bash source-path=SCRIPTDIR
# The .deb depends on the right packages, and serves the command, find_package and pkg-config.
source "$(dirname "$0")/../common.sh"

need dpkg dpkg-shlibdeps file
cmake --build "$build" --target ndops_deb
deb=$build/packages/ndops_${version}_$(dpkg --print-architecture).deb

depends=$(dpkg-deb --field "$deb" Depends)
echo "Depends: $depends"
[[ ! $depends =~ cuda|cublas|cudnn|nvidia|-dev ]] || fail "it depends on NVIDIA's or on -dev packages"
dpkg-deb --extract "$deb" unpacked
for file in unpacked/usr/{bin/ndops,"$libdir"/libndops.so}; do
  for name in $(readelf -d "$file" | sed -n 's/.*NEEDED.*\[\(lib.*\)\]/\1/p' | grep -v libndops); do
    path=$(realpath "$(libraries_of "$file" | grep -F "/$name")")
    owner=$({ dpkg-query --search "$path" "${path#/usr}" 2>/dev/null || true; } | sed -n '1s/:.*//p')
    [[ " $depends," == *" $owner"[\ ,]* ]] || fail "$file needs $name, but the package doesn't depend on '$owner'"
  done
done

obstacle=
if ((EUID != 0)); then
  obstacle="this is not root"
elif [[ $(dpkg-query --show --showformat='${db:Status-Status}' ndops 2>/dev/null) =~ ^(not-installed)?$ ]]; then
  while read -r file; do
    if [[ -e /$file ]]; then obstacle="/$file exists already"; fi
  done < <(find unpacked ! -type d -printf '%P\n')
else
  obstacle="an ndops package is installed already"
fi

if [[ -z $obstacle ]]; then
  trap 'dpkg --purge ndops' EXIT
  cp "$deb" .
  run_sample installing/the-deb.sh
  run_readme_sample README/from-c.sh '^apt-get '
  note "installed with apt-get, and removed afterwards"
  root=
  find_it=()
  run_path=()
else
  note "unpacked, not installed, so the manual's lines for it were skipped: $obstacle"
  root=$PWD/unpacked
  find_it=(-DCMAKE_PREFIX_PATH="$root/usr")
  run_path=("-Wl,-rpath,$root/usr/$libdir")
  export PKG_CONFIG_PATH=$root/usr/$libdir/pkgconfig
fi

expect_digits_from_command "$root/usr/bin/ndops"
expect_schema "$root/usr"
expect_openmp_blas "$root/usr/bin/ndops"
build_programs with_cmake "${find_it[@]}"
expect_digits with_cmake/run_graph
read -ra flags < <(pkg-config --cflags --libs ndops)
cc "$programs/run_graph.c" "${flags[@]}" "${run_path[@]}" -o with_pkg_config
expect_digits ./with_pkg_config
