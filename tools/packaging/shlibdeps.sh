#!/usr/bin/env bash
# dpkg-shlibdeps without the CUDA plug-in. That loads only on request, so the .deb mustn't depend on NVIDIA's packages.
set -euo pipefail

arguments=()
for argument in "$@"; do
  [[ $argument == */libndops_cuda.so ]] || arguments+=("$argument")
done
exec dpkg-shlibdeps "${arguments[@]}"
