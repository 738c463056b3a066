#!/usr/bin/env bash
# Packs a build's CUDA tests and benchmark, with every library that they need but glibc and NVIDIA's.
# Usage: pack.sh BUILD_DIR
set -euo pipefail

source_dir=$(cd "$(dirname "$0")/../.." && pwd)
build=$(cd "$1" && pwd)
name=ndops-gpu-bundle
bundle=$build/$name
archive=$build/$name.tar.gz
largest_bytes=45000000

rm -rf "$bundle"
mkdir -p "$bundle"/{bin,lib,data}
cp "$build"/bin/{cuda_tests,ndops,digits,custom_kernel,ndops_gpu_bench,ndops_gpu_models} "$bundle/bin"
cp "$build/lib/libndops_cuda.so" "$bundle/lib"
cp -L "$build/lib/libndops.so.0" "$bundle/lib"
cp -r "$build/licenses" "$bundle"
strip --strip-unneeded "$bundle"/{bin,lib}/*
"$source_dir/tools/packaging/bundle_libraries.sh" "$bundle/lib" "$bundle/licenses" "$bundle"/{bin,lib}/*

cp "$source_dir"/{tools/gpu_bundle/run.sh,bench/cuda/{,models_}with_pytorch.py} "$bundle"
cp -r "$source_dir/tests_cpu/registry/reference" "$source_dir/tests_cpu/registry/libnd4j_differences.tsv" "$bundle/data"
mkdir "$bundle/data/digits"
cp "$source_dir"/examples/digits/{demo.sh,digits.csv,README.md} "$bundle/data/digits"
cases=${NDOPS_SHARED_DIR:-$source_dir/../shared}/libnd4j/cases
if [[ -d $cases ]]; then
  mkdir -p "$bundle/data/shared/libnd4j/cases"
  cp --no-preserve=mode "$cases"/*.jsonl "$bundle/data/shared/libnd4j/cases"
else
  echo "libnd4j's recorded calls are not in $cases, so the bundle will skip them."
fi

tar -C "$build" -czf "$archive" "$name"
bytes=$(stat -c %s "$archive")
echo "$archive: $((bytes / 1000000)) MB. Unpack it on a machine with a GPU, and run $name/run.sh."
if ((bytes > largest_bytes)); then
  echo "That is more than the limit of $((largest_bytes / 1000000)) MB." >&2
  exit 1
fi
