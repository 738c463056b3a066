# shellcheck shell=bash disable=SC2034  # the variables are for the checks
# What the checks share. run.sh starts each in an empty folder, with $build and $work set.
set -euo pipefail
: "${build:?start this through run.sh}" "${work:?}"

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# setup.sh fills these.
programs=$work/setup/programs
prefix=$work/setup/prefix
graph=$work/setup/digits.ndg
images=$work/setup/images.npy
expected=$work/setup/expected.txt
samples=$work/setup/samples

note() { echo "note: $*"; }
skip() {
  note "$*"
  exit 77
}
fail() {
  echo "error: $*" >&2
  exit 1
}
need() {
  local program
  for program in "$@"; do command -v "$program" >/dev/null || skip "$program is not installed"; done
}

# The value of one of the build's CMake settings.
setting() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }
is_on() { [[ $(setting "$1") =~ ^(ON|TRUE|YES|1)$ ]]; }
version=$(setting CMAKE_PROJECT_VERSION)
libdir=$(setting CMAKE_INSTALL_LIBDIR)

# Results are compared as text, with a line "OUTPUT VALUE" for each element.
# npy_as_text OUTPUT FILE, for float32 and int64.
npy_as_text() {
  local header type=f4
  header=$(od -An -j8 -N2 -tu2 "$2")
  if head -c $((10 + header)) "$2" | grep -aq "'<i8'"; then type=d8; fi
  od -An -v -j$((10 + header)) -t$type "$2" | awk -v name="$1" '{ for (k = 1; k <= NF; ++k) print name, $k }'
}

# expect_results EXPECTED COMMAND...: the command prints the same outputs, in the same order, within rounding.
expect_results() {
  "${@:2}" >results.txt
  [[ -s $1 ]] || fail "$1 is empty"
  paste "$1" results.txt | awk '
    NF != 4 || $1 != $3 || $4 !~ /^-?[0-9]/ || ($2 - $4) ^ 2 > 1e-10 { print "line " NR ", expected and got: " $0; exit 1 }
  ' || fail "wrong results from ${*:2}"
}

# For a program that takes GRAPH INPUT_NAME FILE.npy.
expect_digits() { expect_results "$expected" "$@" "$graph" images "$images"; }

# command_results NDOPS "OUTPUT..." ARGUMENT...: what `ndops run` writes, as text.
command_results() {
  local output
  rm -rf out
  "$1" run "${@:3}" --output-dir out >&2
  for output in $2; do npy_as_text "$output" "out/$output.npy"; done
}
expect_digits_from_command() {
  expect_results "$expected" command_results "$1" "digits probabilities" "$graph" --input "images=$images"
}

# expect_schema PREFIX: the installed schema is all that flatc needs to read a graph's description.
expect_schema() {
  "$(setting NDOPS_FLATC)" --json --strict-json -o described "$1/share/ndops/ndg.fbs" -- "$graph"
  grep -q '"images"' described/digits.json || fail "the schema in $1 doesn't describe $graph"
}

# run_sample NAME [PATTERN]: runs a shell block of the manual, without the lines that match. Root needs no sudo.
run_sample() { bash -eux -o pipefail -c "$(sed -E "s/^sudo //; \%${2:-^$}%d" "$samples/$1")"; }

# The same in a stand-in for the checkout, in which `make` has done its work already.
run_readme_sample() (
  mkdir -p checkout/build/release
  ln -s "$checkout/examples" checkout
  ln -s "$build"/{java,packages} checkout/build/release
  ln -s "$work/setup" checkout/build/release/demo
  cd checkout
  run_sample "$1" "^make ${2:+|$2}"
)

# build_programs FOLDER CMAKE_ARGUMENT...
build_programs() {
  cmake -S "$programs" -B "$1" "${@:2}"
  cmake --build "$1" --parallel "$(nproc)"
}

# The files that the loader would use for a program or library, one to a line.
libraries_of() { ldd "$1" | awk '$2 == "=>" { print ($3 == "not" ? "missing:" $1 : $3) }'; }

expect_openmp_blas() {
  [[ $("$1" info) == *USE_OPENMP* ]] || fail "$1 doesn't run on OpenBLAS's OpenMP build"
}

# expect_self_contained FOLDER: every library that its binaries need is glibc's or is in it, and has its notice.
expect_self_contained() {
  local file library index count=0
  index=$(find "$1" -name INDEX.txt)
  while read -r file; do
    [[ $(head -c 4 "$file" | tr -d '\0') == $'\x7fELF' ]] || continue
    ((++count))
    if readelf -d "$file" | grep -E 'R(UN)?PATH.*(\[|:)/'; then fail "$file has an absolute run path"; fi
    # The plug-ins need NVIDIA's libraries or MPI too, and they have needs of their own.
    if [[ $file =~ /libndops_(cuda|mpi|nccl)\.so$ ]]; then continue; fi
    for library in $(libraries_of "$file"); do
      [[ $library == "$1"/* || ${library##*/} =~ ^lib(c|m|mvec|dl|rt|pthread)\.so ]] || fail "$file needs $library"
    done
    if [[ ${file##*/} == lib* && ${file##*/} != libndops* ]]; then
      library=${file##*/}
      grep -q "^${library%%[-.]*}.*\.txt" "$index" || fail "$file has no licence notice"
    fi
  done < <(find "$1" -type f)
  ((count > 1)) || fail "there are no libraries in $1"
}

# Sets `tarball` to the folder of the unpacked tarball, which has since been moved.
unpack_tarball() {
  tarball=$work/moved/ndops
  [[ ! -d $tarball ]] || return 0
  need patchelf
  cmake --build "$build" --target ndops_tarball
  mkdir unpacked "$work/moved"
  tar -xf "$build/packages/ndops-$version"-*.tar.gz -C unpacked
  mv unpacked/* "$tarball"
}

# Sets `git_url` to a repository of the checkout's files as they are now, committed or not.
make_repository() {
  git_url=file://$work/repository
  [[ ! -d $work/repository ]] || return 0
  need git
  git -C "$checkout" rev-parse --git-dir >/dev/null || skip "$checkout is not a git checkout"
  git init --quiet --initial-branch main "$work/repository"
  git -C "$checkout" ls-files -z --cached --others --exclude-standard |
    tar -C "$checkout" --null --ignore-failed-read -cT - | tar -xC "$work/repository"
  git -C "$work/repository" add --all
  git -C "$work/repository" -c user.name=ndops -c user.email= -c commit.gpgsign=false commit --quiet --no-verify -m ndops
}

# A second build of the sources finds the first one's objects in ccache if it has the same compiler and flags, and if
# its build folder lies at `same_place` within its source folder.
share_objects() {
  export CCACHE_BASEDIR=$work CCACHE_NOHASHDIR=true
  CXX=$(setting CMAKE_CXX_COMPILER)
  export CXX
  same_flags=-DNDOPS_WERROR=$(setting NDOPS_WERROR)
  same_place=build/release
  if [[ $build == "$checkout"/* ]]; then same_place=${build#"$checkout"/}; fi
}

# Sets `jar` to the installed jar, and compiles RunGraph against it into ./classes.
compile_java() {
  jar=$prefix/share/java/ndops.jar
  mkdir classes
  javac -Xlint:all -Werror -cp "$jar" -d classes "$programs/RunGraph.java"
}
