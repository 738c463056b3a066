#!/usr/bin/env bash
# Tests of the real plug-in that need no GPU. Exits with 77 to skip.
# Usage: plugin_test.sh TEST NDOPS PLUGIN LIBRARY CPU_PROGRAM
set -euo pipefail
test_name=$1 ndops=$2 plugin=$3 library=$4 cpu_program=$5
unset NDOPS_CUDA_PLUGIN

fail() {
  echo "$*" >&2
  exit 1
}
expect_in() { grep -qE -- "$2" <<<"$1" || fail "'$2' is not in: $1"; }

EveryOpRunsOnCuda() {
  local ops
  ops=$("$ndops" ops --json)
  expect_in "$ops" '"cuda": ?"kernel"'
  ! grep -E '"cuda": ?"none"' <<<"$ops" || fail "some ops have no CUDA kernel"
}

InfoSaysThatTheDriverIsMissing() {
  local loads
  loads=$(LD_DEBUG=libs "$ndops" info 2>&1)
  if grep -q 'calling init: .*libcuda\.so' <<<"$loads"; then exit 77; fi
  expect_in "$("$ndops" info)" 'cuda:0 +not available: .*no NVIDIA driver'
}

AMissingPluginIsNamed() {
  expect_in "$(NDOPS_CUDA_PLUGIN="$plugin.absent" "$ndops" info)" "not available: .*\.absent' doesn't exist"
}

AForeignPluginIsRefused() {
  expect_in "$(NDOPS_CUDA_PLUGIN="$library" "$ndops" info)" 'not available: .*is not an ndops plug-in'
  expect_in "$(NDOPS_CUDA_PLUGIN="$0" "$ndops" info)" "not available: .*can't be loaded: .*ELF"
}

OnlyTheEntryPointIsExported() {
  local symbols
  symbols=$(nm -D --defined-only "$plugin" | awk '{ print $3 }')
  [[ $symbols == ndops_cuda_plugin ]] || fail "it exports: $symbols"
}

CpuWorkNeverLoadsIt() {
  local name loads
  name=$(basename "$plugin")
  # Shows that the loader's log would name it.
  expect_in "$(LD_DEBUG=files "$ndops" info 2>&1)" "$name"
  loads=$(LD_DEBUG=files "$cpu_program" --gtest_filter="-Scale.*" 2>&1)
  ! grep -F "$name" <<<"$loads" || fail "$cpu_program loaded the plug-in"
}

"$test_name"
