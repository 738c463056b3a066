#!/usr/bin/env bash
# Usage: check_example.sh EXAMPLE DEMO_DIR
set -euo pipefail

cd "$2"
rm -f digits_from_c.npy
output=$("$1" digits.ndg images.npy | tr -d ' ')
echo "$output"
grep -qE '^lrelu:\[-0\.50?,-0\.25,1\.0+,2\.0+\]' <<<"$output"
grep -qE '^lrelu_bp:\[0\.25,0\.25,1\.0+,1\.0+\]' <<<"$output"
cmp predicted.npy digits_from_c.npy
