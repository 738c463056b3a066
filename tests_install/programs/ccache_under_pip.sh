#!/usr/bin/env bash
# A compiler launcher. pip puts nanobind in a folder with a random name, so ccache could never reuse what includes it.
# This reaches that folder through a link with a fixed name.
set -euo pipefail

for folder in "$TMPDIR"/pip-build-env-*; do
  ln -sT "$folder" "$TMPDIR/env" 2>/dev/null || [[ -L $TMPDIR/env ]]
  set -- "${@/#"$folder"/$TMPDIR/env}"
done
exec ccache "$@"
