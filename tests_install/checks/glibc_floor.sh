# shellcheck shell=bash source-path=SCRIPTDIR
# The glibc version that the docs name is the newest that a packaged binary asks for.
source "$(dirname "$0")/../common.sh"

grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release || skip "the docs give the floor of packages built on Debian 12"
unpack_tarball
if [[ -f $tarball/share/java/ndops.jar ]]; then jar --extract --file "$tarball/share/java/ndops.jar"; fi

measured=$(find "$tarball" . -type f \( -name '*.so*' -o -name ndops \) -exec objdump --private-headers {} + |
  sed -n 's/^ *0x.* GLIBC_\([0-9.]*\)$/\1/p' | sort -V | tail -n 1)
stated=$(grep -ohP 'glibc \K[0-9.]+(?= or later)' "$checkout"/{README.md,docs/*.md} | sort -u)
[[ -n $measured && $stated == "$measured" ]] || fail "the docs say glibc '$stated', but the binaries need $measured"
note "glibc $measured"
