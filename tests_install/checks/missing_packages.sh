# shellcheck shell=bash source-path=SCRIPTDIR
# Configuring names every missing package at once, and installs packages only on request and as root.
source "$(dirname "$0")/../common.sh"

mkdir nothing
if PKG_CONFIG_LIBDIR=$PWD/nothing PKG_CONFIG_PATH='' cmake -S "$checkout" -B lacking -DNDOPS_CUDA=OFF \
  -DCMAKE_DISABLE_FIND_PACKAGE_{fmt,CLI11}=ON 2>message.txt; then
  fail "configuring went on without its packages"
fi
cat message.txt
[[ $(grep -c 'CMake Error' message.txt) == 1 ]] || fail "there is more than one error"
for package in libfmt-dev libcli11-dev libhwy-dev libprotobuf-dev libxxhash-dev libzip-dev; do
  grep -q "apt-get install.* $package" message.txt || fail "the command doesn't install $package"
done

# Stand-ins for a system that has no package, and that only writes down what it is asked to do.
mkdir mocks
printf '#!/bin/sh\nexit 1\n' >mocks/dpkg-query
printf '#!/bin/sh\necho "%s $*" >>"%s"\n' apt-get "$PWD/calls" >mocks/apt-get
printf '#!/bin/sh\necho "%s $*" >>"%s"\n' sudo "$PWD/calls" >mocks/sudo
# shellcheck disable=SC2016
printf '#!/bin/sh\necho "$MOCK_USER"\n' >mocks/id
chmod +x mocks/*

# calls_of USER SKIP ON_OR_OFF
calls_of() {
  : >calls
  PATH=$PWD/mocks:$PATH MOCK_USER=$1 NDOPS_SKIP_PACKAGES=$2 cmake -S "$checkout" -B asked -DNDOPS_CUDA=OFF \
    -DNDOPS_BUILD_{TESTS,BENCH,EXAMPLES}=OFF -DNDOPS_INSTALL_PACKAGES="$3" >&2 || echo "configuring failed"
  cat calls
}
calls=$(calls_of 0 0 ON)
[[ $calls == apt-get*install*libhwy-dev* && $calls != *libgtest-dev* ]] || fail "as root, it ran: $calls"
[[ -z $(calls_of 1000 0 ON) ]] || fail "it tried to install packages as an ordinary user"
[[ -z $(calls_of 0 1 ON) ]] || fail "it ignored NDOPS_SKIP_PACKAGES"
[[ -z $(calls_of 0 0 OFF) ]] || fail "it installed packages unasked"
