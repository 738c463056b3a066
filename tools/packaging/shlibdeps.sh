#!/usr/bin/env bash
# dpkg-shlibdeps without the plug-ins. They load only on request, so the .deb mustn't depend on NVIDIA's packages or MPI.
set -euo pipefail

arguments=()
for argument in "$@"; do
  [[ $argument =~ /libndops_(cuda|mpi|nccl)\.so$ ]] || arguments+=("$argument")
done
exec dpkg-shlibdeps "${arguments[@]}"
