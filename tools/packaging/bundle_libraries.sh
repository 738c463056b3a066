#!/usr/bin/env bash
# Makes programs and libraries self-contained. It copies every library that they need, but glibc's and NVIDIA's, into
# LIBRARY_DIR, with its notice in NOTICE_DIR, and gives all of them run paths that are relative to $ORIGIN.
# The FILEs are changed in place. One of them is libndops, and their run paths must still find what they were linked to.
# Usage: bundle_libraries.sh LIBRARY_DIR NOTICE_DIR FILE...
set -euo pipefail

fail() {
  echo "$0: $*" >&2
  exit 1
}

command -v patchelf >/dev/null || fail "patchelf is missing; 'tools/install_packages.sh package' installs it"
libraries=$1
notices=$2
files=("${@:3}")
mkdir -p "$libraries"

glibc='^lib(c|m|mvec|dl|rt|pthread|resolv|util|anl)\.so'
nvidia='^lib(cuda|cublas|cudnn|cusolver|cusparse|nccl|nv)'
# A process must have only one copy of each of these, so they keep their names. The others get new ones, and so never
# stand in for a copy that the process loads for itself.
runtimes='^lib(stdc\+\+|gcc_s|gomp|omp|[a-z]+san)\.so'

ndops_folder=
for file in "${files[@]}"; do
  if [[ ${file##*/} == libndops.so* ]]; then ndops_folder=$(dirname "$file"); fi
done
[[ -n $ndops_folder ]] || fail "libndops is not among the files"

# The MPI plug-in must use the MPI that the launcher belongs to, so nothing that it needs is copied.
mapfile -t served < <(printf '%s\n' "${files[@]}" | grep -v '/libndops_mpi\.so$')
# LD_LIBRARY_PATH would beat the run path that leads to OpenBLAS's OpenMP build.
needs=$(env -u LD_LIBRARY_PATH -u LD_PRELOAD ldd "${served[@]}")
declare -A source_of=() name_of=()
while read -r library path; do
  if [[ $library =~ $glibc || $library =~ $nvidia || $library == libndops.so* ]]; then continue; fi
  [[ -f $path ]] || fail "$library is needed but wasn't found"
  path=$(realpath "$path")
  [[ ${source_of[$library]:-$path} == "$path" ]] || fail "$library is both $path and ${source_of[$library]}"
  source_of[$library]=$path
  if [[ $library =~ $runtimes ]]; then name_of[$library]=$library; else name_of[$library]=${library/.so/-ndops.so}; fi
done < <(awk '$2 == "=>" { print $1, $3 }' <<<"$needs")

# Each change is a call of its own, because patchelf 0.14 can corrupt a file when it makes several kinds at once.
for library in "${!source_of[@]}"; do
  copy=$libraries/${name_of[$library]}
  install -m 644 "${source_of[$library]}" "$copy"
  if [[ ${name_of[$library]} != "$library" ]]; then patchelf --set-soname "${name_of[$library]}" "$copy"; fi
  files+=("$copy")
done

for file in "${files[@]}"; do
  renames=()
  folders=("$libraries")
  for library in $(patchelf --print-needed "$file"); do
    if [[ $library == libndops.so* ]]; then folders+=("$ndops_folder"); fi
    if [[ ${name_of[$library]:-$library} != "$library" ]]; then
      renames+=(--replace-needed "$library" "${name_of[$library]}")
    fi
  done
  if ((${#renames[@]} > 0)); then patchelf "${renames[@]}" "$file"; fi
  # shellcheck disable=SC2016  # the loader expands $ORIGIN
  run_path=$(realpath --relative-to="$(dirname "$file")" "${folders[@]}" | uniq | sed 's|^|$ORIGIN/|; s|/\.$||' | paste -sd:)
  patchelf --set-rpath "$run_path" "$file"
done

"$(dirname "$0")/copy_notices.sh" "$notices" "${source_of[@]}"
