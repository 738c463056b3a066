#!/usr/bin/env bash
# Checks or formats every C++ and Python file that git doesn't ignore.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! [[ $# == 2 && $1 == check || $# == 1 && $1 == format ]]; then
  echo "usage: $0 check BUILD_DIR | format" >&2
  exit 2
fi

cache=${XDG_CACHE_HOME:-$HOME/.cache}/ndops
export RUFF_CACHE_DIR=$cache/ruff MYPY_CACHE_DIR=$cache/mypy

venv=$cache/lint-venv
if ! cmp -s tools/requirements-lint.txt "$venv/requirements.txt" || ! "$venv/bin/python" -c '' 2>/dev/null; then
  echo "Installing the Python linters in $venv"
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement tools/requirements-lint.txt
  cp tools/requirements-lint.txt "$venv/requirements.txt"
fi

files() {
  git ls-files --cached --others --exclude-standard -- "$@" | while IFS= read -r file; do
    if [[ -f $file ]]; then echo "$file"; fi
  done
}
mapfile -t cpp < <(files '*.cpp' '*.h' '*.hpp' '*.c' '*.cu' '*.cuh')
mapfile -t python < <(files '*.py' '*.pyi')
mapfile -t typed_python < <(files '*.py' '*.pyi' ':!:tests_*/*' ':!:*/tests/*')
if ((${#cpp[@]} == 0)); then
  echo "$0 needs a git checkout to list the files." >&2
  exit 1
fi

if [[ $1 == format ]]; then
  clang-format-19 -i "${cpp[@]}"
  "$venv/bin/ruff" check --select I --fix --quiet "${python[@]}"
  "$venv/bin/ruff" format "${python[@]}"
  exit
fi

# Every check runs, so that one run shows all there is to fix.
failed=()
check() {
  echo "== $1"
  "${@:2}" || failed+=("$1")
}
check clang-format clang-format-19 --dry-run -Werror "${cpp[@]}"
check "ruff check" "$venv/bin/ruff" check "${python[@]}"
check "ruff format" "$venv/bin/ruff" format --check "${python[@]}"
check mypy "$venv/bin/mypy" --strict "${typed_python[@]}"
check clang-tidy "$venv/bin/python" tools/run_clang_tidy.py --build-dir "$2"

if ((${#failed[@]} > 0)); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
