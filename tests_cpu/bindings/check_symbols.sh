#!/usr/bin/env bash
# Holds the library's exports and the C headers to bindings/c/symbols.txt, from which no line may ever go.
# Usage: check_symbols.sh LIBRARY SOURCE_DIR
set -euo pipefail
export LC_ALL=C

list=$2/bindings/c/symbols.txt
exported=$(nm --dynamic --defined-only --just-symbols "$1" | sed 's/@.*//' | sort)
diff --unified=0 --label listed --label exported "$list" <(grep -v '^_Z' <<<"$exported")
diff --unified=0 --label listed --label declared "$list" \
  <(grep -ohP '^NDOPS_C_API .*?\K\bndops_\w+(?=\()' "$2"/include/ndops/*.h | sort)

if grep '^_Z' <<<"$exported" | grep -vE '^_Z(T[ISV]|GV|Z|GVZ)?NK?[RO]?5ndops'; then
  echo "Those C++ symbols are exported from outside the namespace ndops." >&2
  exit 1
fi
