#!/usr/bin/env bash
# Installs a build in each of the documented ways, in a temporary folder, and runs a graph with each.
# Usage: run.sh BUILD_DIR [CHECK...]   (a CHECK is a file's name in checks/, without .sh; the default is all of them)
# NDOPS_KEEP_WORK=1 keeps the temporary folder.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
mapfile -t known < <(basename -s .sh "$here"/checks/*.sh)
usage() {
  echo "usage: $0 BUILD_DIR [CHECK...]   (checks: ${known[*]})" >&2
  exit 2
}
[[ -f ${1:-}/CMakeCache.txt ]] || usage
checks=("${@:2}")
((${#checks[@]} > 0)) || checks=("${known[@]}")
for check in "${checks[@]}"; do [[ -f $here/checks/$check.sh ]] || usage; done

build=$(cd "$1" && pwd)
work=$(realpath "$(mktemp -d -t ndops-install.XXXXXX)")
if [[ ${NDOPS_KEEP_WORK:-0} == 0 ]]; then trap 'rm -rf "$work"' EXIT; else echo "Working in $work"; fi
export build work
# Nothing may be found through the caller's settings.
unset LD_LIBRARY_PATH NDOPS_CUDA_PLUGIN PYTHONPATH CLASSPATH DESTDIR CMAKE_GENERATOR CMAKE_BUILD_TYPE
export OMP_WAIT_POLICY=passive

# step NAME SCRIPT: runs it in a folder of its own. Status 77 means skipped. Its lines that start "note: " are shown.
step() {
  local start=$SECONDS status=0 verdict=passed log=$work/$1.log
  mkdir "$work/$1"
  (cd "$work/$1" && bash "$2") >"$log" 2>&1 </dev/null || status=$?
  if ((status == 77)); then verdict=SKIPPED; elif ((status != 0)); then verdict=FAILED; fi
  printf '%-18s %-8s %3d s\n' "$1" "$verdict" $((SECONDS - start))
  if [[ $verdict == FAILED ]]; then
    tail -n 40 "$log" | sed 's/^/    /'
    return 1
  fi
  sed -n 's/^note: /    /p' "$log"
}

step setup "$here/setup.sh"
failed=()
for check in "${checks[@]}"; do step "$check" "$here/checks/$check.sh" || failed+=("$check"); done
if ((${#failed[@]} > 0)); then
  echo "Failed: ${failed[*]}" >&2
  exit 1
fi
