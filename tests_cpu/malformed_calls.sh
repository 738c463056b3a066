#!/usr/bin/env bash
# The long run of the MalformedCalls tests.
# Usage: malformed_calls.sh BUILD_DIR [FIRST_SEED]
set -uo pipefail

export NDOPS_FIRST_SEED=${2:-1}
# A request this large didn't go through ndops's allocator, whose limit the tests lower, and would fill the machine.
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=1024 UBSAN_OPTIONS=print_stacktrace=1

status=0
run() { NDOPS_SEEDS=$1 "$build/bin/$2" --gtest_filter="MalformedCalls.$3" || status=1; }
build=$1
run 100000 registry_tests '*DeclaredSamples*'
run 50000 registry_tests '*ReferenceCases*:MalformedCalls.*Libnd4j*'
run 1000 bindings_tests '*'  # each seed is 100 calls
exit $status
