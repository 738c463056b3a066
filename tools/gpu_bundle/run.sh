#!/usr/bin/env bash
# Tests and times ndops on this machine's GPU, in under 8 minutes, and ends with a table. The exit status is 0 only
# if nothing failed; a missed speed target is marked but is no failure.
# Usage: run.sh [LOG_DIR]. BENCH_ARGS=--small shrinks the benchmark, TEST_JOBS tests run at a time (4), and MODELS_DIR
# keeps the benchmark's models.
set -uo pipefail

here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:-$here/logs}" && logs=$(cd "${1:-$here/logs}" && pwd) || exit 1
rm -f "$logs"/{tests.log,failures.log,ndops.tsv,pytorch.tsv}

# Seconds from the start by which each stage must have ended.
tests_end=220 examples_end=260 sanitizer_end=330 bench_end=360 pytorch_end=390 models_end=470

python=$(command -v python3 || command -v python)

# NVIDIA's libraries come from a toolkit, or from the Python packages that PyTorch installs.
library_path=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
for folder in "${CUDA_HOME:-/usr/local/cuda}"/{lib64,lib} /usr/local/nvidia/lib64; do
  if [[ -d $folder ]]; then library_path+=:$folder; fi
done
if [[ -n $python ]]; then
  while read -r site; do
    for folder in "$site"/nvidia/*/lib; do
      if [[ -d $folder ]]; then library_path+=:$folder; fi
    done
  done < <("$python" -c 'import sys; print(*filter(None, sys.path), sep="\n")')
fi

# The bundled C++ library may be older than the one that other programs need, so only ndops gets this environment.
ndops_env=(env "LD_LIBRARY_PATH=$library_path" OMP_WAIT_POLICY=passive NDOPS_REQUIRE_CUDA=1
  "NDOPS_REFERENCE_DIR=$here/data/reference" "NDOPS_SHARED_DIR=$here/data/shared")

# Runs a command, but not past a second of the whole run.
until_second() {
  local left=$(($1 - SECONDS))
  ((left > 0)) || return 124
  timeout --kill-after=3 "$left" "${@:2}"
}

summary=()
failed=0
note() { summary+=("$(printf '%-20s %s' "$1" "$2")"); }
fail() {
  note "$1" "FAILED: $2"
  failed=1
}

# stage NAME END COMMAND...
stage() {
  echo "== $1"
  local log=$logs/${1// /_}.log
  if until_second "$2" "${@:3}" >"$log" 2>&1; then
    note "$1" passed
  else
    fail "$1" "status $?, see $log"
    tail -n 15 "$log"
  fi
}

run_test() {
  until_second "$tests_end" timeout 200 "${ndops_env[@]}" "$here/bin/cuda_tests" "--gtest_filter=$1" \
    >"$logs/tests/$1.log" 2>&1 </dev/null
  echo $? >"$logs/tests/$1.status"
}

# Each test has a process of its own, so that a crash takes no other with it. Several run at a time, since loading
# NVIDIA's libraries takes longer than most tests do.
run_tests() {
  echo "== tests"
  local passed=0 skipped=0 broken=() names name output status
  mapfile -t names < <("${ndops_env[@]}" "$here/bin/cuda_tests" --gtest_list_tests |
    awk '/^[^ ].*\.( |$)/ { suite = $1 } /^  / { print suite $1 }')
  mkdir -p "$logs/tests"
  for name in "${names[@]}"; do
    while (($(jobs -rp | wc -l) >= ${TEST_JOBS:-4})); do wait -n; done
    run_test "$name" &
  done
  wait
  for name in "${names[@]}"; do
    output=$(<"$logs/tests/$name.log") status=$(<"$logs/tests/$name.status")
    echo "$output" >>"$logs/tests.log"
    if ((status != 0)); then
      broken+=("$name")
      printf '%s (status %s)\n%s\n' "$name" "$status" "$(head -n 30 <<<"$output" | cut -c1-300)" | tee -a "$logs/failures.log"
    elif [[ $output == *"[  SKIPPED ]"* ]]; then
      ((++skipped))
    else
      ((++passed))
    fi
  done
  rm -r "$logs/tests"
  local counts="$passed passed, ${#broken[@]} failed, $skipped skipped"
  if ((${#broken[@]} > 0 || passed == 0)); then fail tests "$counts: ${broken[*]:0:5}"; else note tests "$counts"; fi
}

run_sanitizer() {
  local sanitizer
  local quick='Elementwise.Vectors*:Elementwise.Transposes*:Reductions.Nan*:Indexing.*:Windows.Pooling*:Normalization.*'
  quick+=':Runtime.ABadIndex*:Graphs.ATraced*:Replay.AWarmPlan*:FusedLayers.Attention*'
  sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer) || {
    note compute-sanitizer "skipped: not installed"
    return
  }
  if [[ $(until_second "$sanitizer_end" "${ndops_env[@]}" "$sanitizer" "$here/bin/custom_kernel" 2>&1) == *"Device not supported"* ]]; then
    note compute-sanitizer "skipped: it doesn't support this device"
    return
  fi
  stage compute-sanitizer "$sanitizer_end" "${ndops_env[@]}" "$sanitizer" --error-exitcode 1 --report-api-errors no \
    "$here/bin/cuda_tests" "--gtest_filter=$quick"
}

# PyTorch writes the models, so they need it.
run_models() {
  "$python" -c 'import onnx, torchvision' 2>/dev/null || {
    note models "skipped: they need the Python packages onnx and torchvision"
    return
  }
  local folder=${MODELS_DIR:-$(mktemp -d)}
  until_second "$models_end" "$python" "$here/models_with_pytorch.py" "$folder" "$@" >>"$logs/pytorch.tsv" &&
    until_second "$models_end" "${ndops_env[@]}" "$here/bin/ndops_gpu_models" "$folder" >>"$logs/ndops.tsv" &&
    until_second "$models_end" "${ndops_env[@]}" NDOPS_CUDA_CONVOLUTION=tiles "$here/bin/ndops_gpu_models" "$folder" \
      resnet50 | sed -n 's/float32/&, tiles/p' >>"$logs/ndops.tsv" ||
    fail models "status $?"
  [[ -n ${MODELS_DIR:-} ]] || rm -r "$folder"
}

run_benchmarks() {
  echo "== benchmark"
  local -a options
  read -r -a options <<<"${BENCH_ARGS:-}"
  until_second "$bench_end" "${ndops_env[@]}" "$here/bin/ndops_gpu_bench" "${options[@]}" >"$logs/ndops.tsv" ||
    fail benchmark "status $?"
  : >"$logs/pytorch.tsv"
  if [[ -n $python ]] && "$python" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("torch"))'; then
    until_second "$pytorch_end" "$python" "$here/with_pytorch.py" "${options[@]}" >"$logs/pytorch.tsv"
    local status=$?
    ((status != 77)) || note PyTorch "skipped: it was built without CUDA, or sees no GPU"
    ((status == 0 || status == 77)) || fail PyTorch "status $status"
    ((status != 0)) || run_models "${options[@]}"
  else
    note PyTorch "skipped: not installed"
  fi
  awk -F'\t' '
    function marked(value, target) { return value == "" ? "-" : sprintf("%.2f%s", value, value < target ? " *" : "") }
    BEGIN { row = "%-36s %11s %11s %9s %10s\n"; printf row, "Work", "ndops, us", "PyTorch, us", "Of a copy", "Of PyTorch" }
    FILENAME == ARGV[1] { peer[$1] = $2; next }
    {
      target = $1 ~ /^(matmul|conv2d)/ ? 0.95 : ($1 ~ /batch 1 / ? 2 : ($1 ~ /4x4|batch|^train/ ? 1 : 0))
      name = $1
      sub(/, tiles$/, "", name)
      known = name in peer
      printf row, $1, sprintf("%.1f", $2 * 1e6), known ? sprintf("%.1f", peer[name] * 1e6) : "-", marked($3, 0.85),
        marked(known ? peer[name] / $2 : "", target)
    }
    END { print "Ratios are of speed; * marks one below its target." }' "$logs/pytorch.tsv" "$logs/ndops.tsv" |
    tee "$logs/benchmark.txt"
}

info=$(until_second 60 "${ndops_env[@]}" "$here/bin/ndops" info 2>&1)
echo "$info"
card=$(sed -n 's/^ *cuda:0 *//p' <<<"$info")
if [[ -z $card || $card == "not available"* ]]; then
  fail device "${card:-ndops does not start here}"
else
  note device "$card"
  run_tests
  stage demo "$examples_end" "${ndops_env[@]}" DEVICE=cuda "$here/data/digits/demo.sh" "$here" "$logs/demo"
  stage "a user's kernel" "$examples_end" "${ndops_env[@]}" "$here/bin/custom_kernel"
  run_sanitizer
  run_benchmarks
fi

note time "$SECONDS s"
printf '\n'
printf '%s\n' "${summary[@]}" | tee "$logs/summary.txt"
exit "$failed"
