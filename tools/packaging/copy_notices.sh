#!/usr/bin/env bash
# Copies the licence notices of system libraries and headers into a folder, and adds each to its INDEX.txt.
# Usage: copy_notices.sh NOTICE_DIR FILE...
set -euo pipefail

notices=$1
shift
mkdir -p "$notices"
common=/usr/share/common-licenses

# With a merged /usr, dpkg may know a file by either of its names.
package_of() {
  local path
  path=$(realpath "$1")
  { dpkg-query --search "$path" "${path#/usr}" 2>/dev/null || true; } | sed -n '/^diversion/d; s/: .*//; s/,.*//; p' | sed -n 1p
}

for file in "$@"; do
  package=$(package_of "$file")
  name=${package%%:*}
  copyright=/usr/share/doc/$name/copyright
  if [[ -z $package || ! -f $copyright ]]; then
    echo "warning: no licence notice was found for $file; add it before you pass this build on" >&2
    printf '%s\tno notice was found\n' "${file##*/}" >>"$notices/INDEX.txt"
    continue
  fi
  install -m 644 "$copyright" "$notices/$name.txt"
  # shellcheck disable=SC2016  # dpkg-query's own variables
  source=$(dpkg-query --show --showformat='${source:Package} ${source:Version}' "$package")
  printf '%s\t%s\tsource package %s\n' "${file##*/}" "$name.txt" "$source" >>"$notices/INDEX.txt"

  # Debian's notices point to the common licences instead of quoting them.
  while read -r licence; do
    if [[ -f $common/$licence ]]; then install -D -m 644 "$common/$licence" "$notices/common-licenses/$licence"; fi
  done < <(grep -oP 'common-licenses/\K[\w.+-]*\w' "$copyright" | sort -u)
done

LC_ALL=C sort -u -o "$notices/INDEX.txt" "$notices/INDEX.txt"
