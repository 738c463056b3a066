# shellcheck shell=bash source-path=SCRIPTDIR
# Makes what the checks share: the programs, the demo's graph with its expected results, and an install that has moved.
source "$(dirname "$0")/common.sh"

is_on NDOPS_INSTALL || fail "the build has NDOPS_INSTALL off"
is_on NDOPS_BUILD_EXAMPLES || fail "the build has NDOPS_BUILD_EXAMPLES off, but the checks run the demo's graph"
cmake --build "$build" --target ndops_installable digits
cp -r "$checkout/tests_install/programs" "$programs"
"$checkout/tools/doc_samples.py" .

# The tests leave the demo's files. Without them, it trains here.
demo=$build/tests_cpu/demo
if [[ ! $demo/out/probabilities.npy -nt $build/bin/digits ]]; then
  demo=$PWD/demo
  "$checkout/examples/digits/demo.sh" "$build" "$demo"
fi
cp "$demo"/{digits.ndg,images.npy,predicted.npy} .
{
  npy_as_text digits "$demo/predicted.npy"
  npy_as_text probabilities "$demo/out/probabilities.npy"
} >"$expected"

cmake --install "$build" --prefix "$PWD/first_place"
mv first_place "$prefix"
