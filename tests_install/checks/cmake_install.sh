# shellcheck shell=bash source-path=SCRIPTDIR
# An install that has been moved is complete, and serves the command and C and C++ projects.
source "$(dirname "$0")/../common.sh"

files=(bin/ndops include/ndops/{ndops.h,training.h,ndops.hpp,testing/op_checks.h} share/ndops/ndg.fbs
  share/doc/ndops/licenses/{LICENSE,NOTICE,INDEX.txt} "$libdir"/libndops{.so,.a,_testing.a})
if [[ -f $build/lib/libndops_mpi.so && $(setting NDOPS_MPI) != OFF ]]; then files+=("$libdir/libndops_mpi.so"); fi
if [[ -f $build/lib/libndops_cuda.so && $(setting NDOPS_CUDA) != OFF ]]; then files+=("$libdir/libndops_cuda.so"); fi
if is_on NDOPS_BUILD_JAVA; then files+=(share/java/ndops.jar); fi
for file in "${files[@]}"; do [[ -f $prefix/$file ]] || fail "$file wasn't installed"; done
if find "$prefix" -name '*.py' -o -name '*.pyi' -o -name '*-ndops.so*' | grep .; then
  fail "files of the Python package were installed"
fi
if grep -rlF -e "$checkout" -e "$build" -e first_place "$prefix/$libdir"/{cmake,pkgconfig}; then
  fail "the package files name a folder that users won't have"
fi

expect_digits_from_command "$prefix/bin/ndops"
expect_schema "$prefix"
if [[ -f $prefix/$libdir/libndops_cuda.so && $("$prefix/bin/ndops" info) == *"doesn't exist"* ]]; then
  fail "the installed library doesn't find its plug-in"
fi

# Through the alternatives system it could be any build of OpenBLAS.
linked=$(libraries_of "$build/lib/libndops.so" | grep libopenblas)
[[ $(libraries_of "$prefix/bin/ndops" | grep libopenblas) == "$linked" ]] || fail "it doesn't load $linked"
if [[ $linked == */openblas-openmp/* ]]; then expect_openmp_blas "$prefix/bin/ndops"; fi

mapfile -t modules < <(compgen -G "$build/python/ndops/*.so")
if readelf -d "$build"/{lib/libndops.so,bin/ndops} "${modules[@]}" "$prefix"/{bin/ndops,"$libdir"/libndops*.so} |
  grep -E 'R(UN)?PATH.*(\[|:)(\]|:)'; then
  fail "an empty entry in the run path makes the loader search the working folder"
fi

# Mangled, a name in namespace ndops starts with it, after at most a few letters that tell the kind of symbol.
if nm -D --defined-only --format=just-symbols "$prefix/$libdir/libndops.so" |
  grep -vE '^(ndops_|_Z[A-Z]{0,3}N[KRO]{0,2}5ndops|_ZT[hv][n0-9_]+N5ndops)'; then
  fail "the library exports these symbols of others"
fi

build_programs c_only -DCMAKE_PREFIX_PATH="$prefix"
expect_digits c_only/run_graph
# Any other library on the link line would take its -dev package.
if grep -oE '(-l|/lib)[a-z0-9+]+(\.so|\.a|\b)' c_only/CMakeFiles/run_graph.dir/link.txt | grep -vE 'ndops|^/lib(64)?$'; then
  fail "a user of the shared library links these too"
fi
build_programs with_cxx -DCMAKE_PREFIX_PATH="$prefix" -DWITH_CXX=ON
with_cxx/cxx/early_ops

if cmake -S "$programs" -B too_new -DCMAKE_PREFIX_PATH="$prefix" -DWANTED_VERSION=999 2>refusal.txt; then
  fail "find_package accepted version $version for 999"
fi
grep -F "version: $version" refusal.txt
