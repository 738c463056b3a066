# shellcheck shell=bash source-path=SCRIPTDIR
# The manual's lines for building C programs, CMake projects and Java programs against an install work as they stand.
source "$(dirname "$0")/../common.sh"

export PKG_CONFIG_PATH=$prefix/$libdir/pkgconfig
cp "$programs/run_graph.c" main.c
for sample in installing/using-an-installed-ndops.sh installing/static-linking.sh; do
  run_sample $sample
  expect_digits ./a.out
  rm a.out
done

cp "$checkout"/examples/c/*.c "$graph" "$images" .
LD_LIBRARY_PATH=$prefix/$libdir run_sample c-api/the-c-api.sh
cmp digits_from_c.npy "$work/setup/predicted.npy"
LD_LIBRARY_PATH=$prefix/$libdir run_sample c-api/data-and-training.sh
"$prefix/bin/ndops" inspect model.ndg

# configure FOLDER LANGUAGE [LINE]: a project of that line and of what comes on standard input.
configure() {
  mkdir "$1"
  cp main.c "$checkout"/examples/op_library/smoothstep.{h,cpp} "$1"
  printf '%s\n' "cmake_minimum_required(VERSION 3.21)" "project(user $2)" "${3:-}" "$(cat)" >"$1/CMakeLists.txt"
  cmake -S "$1" -B "$1/build" -DCMAKE_PREFIX_PATH="$prefix"
}
program="add_executable(my_program main.c)"
configure found C "$program" <"$samples/installing/using-an-installed-ndops.cmake"
cmake --build found/build
expect_digits found/build/my_program

configure library CXX <"$samples/adding-an-op/an-op-library.cmake"
cmake --build library/build
"$prefix/bin/ndops" ops smoothstep --ops-library library/build/libsmoothstep_ops.so

if is_on NDOPS_BUILD_JAVA; then
  NDOPS_NATIVE_DIR=$PWD/native run_readme_sample README/from-java.sh
else
  note "the Java sample was skipped: the build has NDOPS_BUILD_JAVA off"
fi

# Building such a project is the check fetch_content.
make_repository
sed "s|<URL>|$git_url|; s|<commit>|main|" "$samples/installing/as-part-of-your-cmake-build.cmake" |
  configure fetched C "$program"
