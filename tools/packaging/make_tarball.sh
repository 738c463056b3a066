#!/usr/bin/env bash
# Installs ndops into FOLDER, adds every library that it needs but glibc's, and turns the folder into FOLDER.tar.gz.
# Usage: make_tarball.sh FOLDER BIN_DIR LIB_DIR DOC_DIR INSTALL_COMMAND...   (the three are relative to FOLDER)
set -euo pipefail

folder=$1
for relative in "${@:2:3}"; do
  if [[ $relative == /* ]]; then
    echo "$0: a tarball needs install folders that are relative to the prefix, but $relative is absolute" >&2
    exit 1
  fi
done
bin=$folder/$2 lib=$folder/$3 doc=$folder/$4

rm -rf "$folder"
env -u DESTDIR "${@:5}" --prefix "$folder" >/dev/null

# The others get a folder of their own, so that a program whose run path names lib/ keeps the system's C++ runtime.
mapfile -t files < <(find "$bin" "$lib" -maxdepth 1 -type f \( -name ndops -o -name 'libndops*.so*' \))
"$(dirname "$0")/bundle_libraries.sh" "$lib/ndops" "$doc/licenses" "${files[@]}"

tar --create --gzip --file "$folder.tar.gz" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+rw,go=rX \
  --directory "$(dirname "$folder")" "$(basename "$folder")"
rm -rf "$folder"
echo "Made $folder.tar.gz"
