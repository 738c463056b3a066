#!/usr/bin/env bash
# Prints the path of an interpreter that can build and test the Python package, and first sets it up if need be.
set -euo pipefail

requirements=$(cd "$(dirname "$0")" && pwd)/requirements-python.txt
venv=${XDG_CACHE_HOME:-$HOME/.cache}/ndops/python-venv

mkdir -p "$(dirname "$venv")"
# Several checkouts may share the cache.
exec 9>"$venv.lock"
flock 9
if ! cmp -s "$requirements" "$venv/requirements.txt" || ! "$venv/bin/python" -c '' 2>/dev/null; then
  {
    echo "Installing nanobind, NumPy, pytest, mypy, ONNX and ONNX Runtime in $venv"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
  } >&2
  cp "$requirements" "$venv/requirements.txt"
fi
echo "$venv/bin/python"
