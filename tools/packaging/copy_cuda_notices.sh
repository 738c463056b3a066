#!/usr/bin/env bash
# Copies the notices of what the CUDA plug-in has compiled in from NVIDIA's toolkit.
# Usage: copy_cuda_notices.sh NOTICE_DIR TOOLKIT_DIR
set -euo pipefail
shopt -s nullglob

notices=$1
toolkit=$2

# copy NAME FILTER CANDIDATE...: the first candidate that exists, through a sed script.
copy() {
  local file
  for file in "${@:3}"; do
    [[ -f $file ]] || continue
    sed "$2" "$file" >"$notices/$1.txt"
    printf '%s\t%s\tCUDA toolkit\n' "$1" "$1.txt" >>"$notices/INDEX.txt"
    return
  done
  echo "warning: no licence notice was found for $1 in $toolkit; add it before you pass this build on" >&2
  printf '%s\tno notice was found\n' "$1" >>"$notices/INDEX.txt"
}

# The toolkit may come from NVIDIA's installer, its system packages, Debian's packages or its Python wheels.
copy cuda-runtime '' "$toolkit"/{EULA.txt,LICENSE} /usr/share/doc/{cuda-cudart-dev-*,nvidia-cuda-dev}/copyright \
  "$toolkit"/dist-info/nvidia_cuda_runtime*/{,licenses/}License.txt
# The header-only libraries carry their notices in their opening comments.
opening_comment='/^#/Q'
copy cub "$opening_comment" "$toolkit"/include/{,cccl/}cub/block/block_reduce.cuh
copy libcudacxx "$opening_comment" "$toolkit"/include/{,cccl/}cuda/std/type_traits
copy nvtx '/\*\//q' "$toolkit/include/nvtx3/nvToolsExt.h"
