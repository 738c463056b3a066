# shellcheck shell=bash source-path=SCRIPTDIR
# An op library builds against the installed package, passes its checks, and runs from the command and from Java.
source "$(dirname "$0")/../common.sh"

cp -r "$checkout/examples/op_library" source
cmake -S source -B built -DCMAKE_PREFIX_PATH="$prefix"
cmake --build built --parallel "$(nproc)"
ctest --test-dir built --verbose --no-tests=error | tee checks.txt
library=$PWD/built/libsmoothstep_ops.so

if [[ -z $(find built -name 'smoothstep.cu.o') ]]; then
  note "the CUDA kernel was skipped: there is no CUDA compiler"
elif grep -q 'skipped on cuda' checks.txt; then
  note "the CUDA kernel was compiled, but running it was skipped: ndops has no CUDA device here"
fi

npy_as_text x built/x.npy | awk '
  { t[NR] = $2 < 0 ? 0 : $2 > 1 ? 1 : $2 }
  END {
    for (k = 1; k <= NR; ++k) print "y", 3 * t[k] ^ 2 - 2 * t[k] ^ 3
    for (k = 1; k <= NR; ++k) print "slope", 6 * t[k] - 6 * t[k] ^ 2
  }' >expected.txt

if "$prefix/bin/ndops" run built/smoothstep.ndg --input x=built/x.npy 2>refusal.txt; then
  fail "the graph ran without its op library"
fi
grep "registered: smoothstep" refusal.txt
expect_results expected.txt command_results "$prefix/bin/ndops" "y slope" \
  built/smoothstep.ndg --input x=built/x.npy --ops-library "$library"

if is_on NDOPS_BUILD_JAVA; then
  compile_java
  expect_results expected.txt java -Djava.io.tmpdir="$PWD" -cp "$jar:classes" RunGraph \
    built/smoothstep.ndg x built/x.npy "$library"
else
  note "running it from Java was skipped: the build has NDOPS_BUILD_JAVA off"
fi
