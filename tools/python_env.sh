#!/usr/bin/env bash
# Prints the path of an interpreter that can build and test the Python package, and first sets it up if need be.
# With the argument `models`, it is one that has PyTorch and ONNX Runtime, for tests_models/ and bench/peers/.
# With `tables`, it has pandas and scikit-learn, for the comparisons in bench/python/.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
name=${1:-python}
case $name in
  python)
    requirements=$root/tools/requirements-python.txt
    contents="nanobind, NumPy, pytest, mypy, ONNX and ONNX Runtime"
    ;;
  models)
    requirements=$root/tests_models/requirements.txt
    contents="PyTorch and ONNX Runtime (about 6 GB)"
    ;;
  tables)
    requirements=$root/bench/python/requirements-tables.txt
    contents="pandas, scikit-learn and two packages with tables"
    ;;
  *)
    echo "usage: $0 [models|tables]" >&2
    exit 2
    ;;
esac
venv=${XDG_CACHE_HOME:-$HOME/.cache}/ndops/$name-venv

mkdir -p "$(dirname "$venv")"
# Several checkouts may share the cache.
exec 9>"$venv.lock"
flock 9
if ! cmp -s "$requirements" "$venv/requirements.txt" || ! "$venv/bin/python" -c '' 2>/dev/null; then
  {
    echo "Installing $contents in $venv"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
  } >&2
  cp "$requirements" "$venv/requirements.txt"
fi
echo "$venv/bin/python"
