#!/usr/bin/env bash
# Holds examples/c/train.c, stopped and started again, to its unbroken run, and checks that both its models learn.
# Usage: check_training.sh PROGRAM
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

"$1" unbroken.checkpoint unbroken.ndg | tee unbroken.log
"$1" resumed.checkpoint stopped.ndg 2
"$1" resumed.checkpoint resumed.ndg | tee resumed.log

[[ $(head -1 resumed.log) == "epoch 3/6 "* ]]
cmp unbroken.ndg resumed.ndg
if cmp -s unbroken.ndg stopped.ndg; then exit 1; fi
[[ $(grep -cE '^epoch 6/6 .* accuracy (9[0-9]|100)\.' unbroken.log) == 2 ]]
