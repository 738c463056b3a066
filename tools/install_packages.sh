#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that the named groups need and that are missing.
set -euo pipefail

usage() {
  echo "usage: $0 GROUP...   (groups: build, test, java, python, package, bench, fashion-mnist, sanitizers, lint)" >&2
  exit 2
}

(($# > 0)) || usage
packages=()
for group in "$@"; do
  case $group in
    build)
      packages+=(g++ make cmake ninja-build ccache pkg-config libhwy-dev libopenblas-openmp-dev libflatbuffers-dev
        flatbuffers-compiler libzip-dev zlib1g-dev nlohmann-json3-dev libfmt-dev libcli11-dev librandom123-dev libxxhash-dev
        libprotobuf-dev protobuf-compiler libonnx-dev libfast-float-dev libutf8proc-dev)
      ;;
    test) packages+=(libgtest-dev libgmock-dev librapidcheck-dev libopenmpi-dev openmpi-bin python3) ;;
    java)
      packages+=(default-jdk-headless patchelf)
      if [[ " $* " == *" test "* ]]; then packages+=(junit5); fi
      ;;
    python) packages+=(python3-dev python3-venv patchelf) ;;
    package) packages+=(dpkg-dev file patchelf xz-utils git libopenmpi-dev) ;;
    bench) packages+=(libbenchmark-dev) ;;
    fashion-mnist) packages+=(dataset-fashion-mnist) ;;
    sanitizers) packages+=(clang-19 libclang-rt-19-dev libomp-19-dev llvm-19) ;;
    lint) packages+=(git clang-tidy-22 clang-format-19 python3-venv) ;;
    *) usage ;;
  esac
done

[[ ${NDOPS_SKIP_PACKAGES:-0} == 0 ]] || exit 0

# Prints why the packages can't be installed from here, and which they are.
stop() {
  echo "$1" >&2
  shift
  printf '  %s\n' "$@" >&2
  echo "If they are installed by other means, set NDOPS_SKIP_PACKAGES=1 to skip this check." >&2
  exit 1
}

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
  stop "This isn't Debian or Ubuntu. Install your system's equivalents of these packages:" "${packages[@]}"
fi

missing=()
for package in "${packages[@]}"; do
  status=$(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2>/dev/null || true)
  [[ " $status" == *" installed "* ]] || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
if (($(id -u) != 0)); then
  command -v sudo >/dev/null || stop "There is no sudo. Run this as root, and then try again:" "apt-get install ${missing[*]}"
  apt=(sudo "${apt[@]}")
fi

echo "Installing the missing packages: ${missing[*]}"
# One broken source fails the update, though the others may have all that is needed.
"${apt[@]}" update || echo "apt-get update failed; trying with the package lists at hand." >&2
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}" ||
  stop "apt-get couldn't install these packages:" "${missing[@]}"
