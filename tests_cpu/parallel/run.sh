#!/usr/bin/env bash
# The tests of data-parallel training, on this machine's shared memory. Exits with 77 to skip.
# Usage: run.sh TEST BIN_DIR LIBRARY MPIRUN   (MPIRUN is "none" without MPI)
set -euo pipefail
test_name=$1 bin=$2 library=$3 mpirun=$4
training=$bin/parallel_training
here=$(realpath "$(dirname "$0")")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
source "$here/environment.sh"

fail() {
  echo "$*" >&2
  exit 1
}
skip() {
  echo "Skipped: $*"
  exit 77
}
expect_in() { grep -qE -- "$2" <<<"$1" || fail "'$2' is not in: $1"; }

# launch PROCESSES COMMAND...: sets `output` and `status`.
launch() {
  [[ $mpirun != none ]] || skip "ndops was built without MPI"
  status=0
  output=$(timeout 200 "$mpirun" -n "$@" 2>&1 </dev/null) || status=$?
  ((status != 124)) || fail "the job hangs: $output"
}
passes() {
  launch "$@"
  [[ $status == 0 && $(grep -c '^passed$' <<<"$output") == "$1" ]] || fail "status $status: $output"
}
# ends_with PATTERN PROCESSES SCENE
ends_with() {
  launch "$2" "$training" "$3"
  ((status != 0)) || fail "$3 succeeded: $output"
  expect_in "$output" "$1"
}

TwoProcessesFitAsOneDoes() { passes 2 "$training" fit; }
ThreeProcessesFitAsOneDoes() { passes 3 "$training" fit; }
StepsOnUnevenAndEmptyBatchesAreThoseOfOneProcess() { passes 3 "$training" step; }
RunningStatisticsAreAveragedByRows() { passes 3 "$training" statistics; }
DropoutDiffersBetweenProcesses() { passes 2 "$training" dropout; }
TheFirstProcessStopsAll() { passes 3 "$training" stop; }
SumsOverlapTheBackwardPass() { passes 2 "$bin/parallel_own_mpi" overlap; }
AProgramMayStartMpiForOneThread() { passes 2 "$bin/parallel_own_mpi" one_thread; }

AKilledJobResumesFromTheFirstProcessWithAnyCount() {
  launch 3 "$training" be_killed
  [[ $status != 0 && -f checkpoint.ndg ]] || fail "status $status: $output"
  cp checkpoint.ndg kept.ndg
  passes 3 "$training" resume
  [[ $(wc -l <metrics.csv) == 4 ]] || fail "the metrics are: $(<metrics.csv)"
  mv kept.ndg checkpoint.ndg
  passes 2 "$training" resume
}

EmulatedGpusSumThroughTheHost() {
  for scene in fit step statistics dropout; do NDOPS_NCCL=0 passes 3 "$training" $scene cuda; done
}

AFailingProcessEndsTheJobWithItsMessage() {
  ends_with 'process 2 of 3 ends the job: the disk is on fire' 3 throw
  ends_with 'process 1 of 2 ends the job: .*77' 2 bad_label
}

AProcessThatExitsEarlyEndsTheJob() {
  ends_with 'process 1 of 2 ends the job: it exited with status 0 in the middle of training' 2 exit_in_fit
  ends_with 'process 0 begins to fit while process 1 exits' 2 exit_between_calls
  # The second is Open MPI's, if it notices.
  NDOPS_START_SECONDS=2 ends_with 'not every process has made its Trainer|exiting improperly' 2 exit_at_once
}

ProcessesThatDifferAreAnError() {
  ends_with "process 0 has the trained weight 'in.weight' of .*4,8.*, but process 1 has .*4,9" 2 other_model
  ends_with "process 0 has batch_size '8', but process 1 has batch_size '9'" 2 other_options
  ends_with 'process 0 has 40 training samples, but process 1 has 41' 2 other_samples
  ends_with 'process 0 evaluates a reader while process 1 begins to fit' 2 evaluate_in_first
}

TheCommandTrainsTheSameModel() {
  awk 'BEGIN { print "a,b,y"; for (k = 0; k < 90; ++k) print sin(k) "," cos(3 * k) "," sin(k) * cos(3 * k) }' >table.csv
  local train=("$bin/ndops" train table.csv --target y --epochs 4)
  launch 3 "${train[@]}" -o three.ndg
  ((status == 0)) || fail "$output"
  local single
  single=$("${train[@]}" -o one.ndg 2>&1)
  [[ $(wc -l <<<"$output") == $(wc -l <<<"$single") ]] || fail "three print: $output; one prints: $single"
  for model in one three; do "$bin/ndops" predict $model.ndg table.csv -o $model.csv; done
  paste -d, one.csv three.csv | awk -F, 'NR > 1 && ($NF - $(NF / 2)) ^ 2 < 1e-10 { ++near } END { exit near != 90 }' ||
    fail "the predictions differ: $(paste one.csv three.csv)"
}

PythonTrainsAsOneProcessDoesAndItsExceptionEndsTheJob() {
  [[ -n ${NDOPS_PYTHON:-} ]] || skip "the build wasn't given a Python"
  export PYTHONPATH=$bin/../python PYTHONDONTWRITEBYTECODE=1
  passes 3 "$NDOPS_PYTHON" "$here/training.py"
  launch 2 "$NDOPS_PYTHON" "$here/training.py" 'the disk is on fire'
  ((status != 0)) || fail "it succeeded: $output"
  expect_in "$output" 'process 1 of 2 ends the job: Traceback'
  expect_in "$output" 'RuntimeError: the disk is on fire'
}

JavaTrainsAsOneProcessDoesWithTheJarsOwnPlugin() {
  [[ -n ${NDOPS_JAVA:-} ]] || skip "the jar isn't built"
  passes 2 "$NDOPS_JAVA" "-Dndops.native.dir=$work/unpacked" -cp "$bin/../java/ndops.jar" "$here/Training.java"
}

# ---- These need no MPI.

AMissingPluginIsAnErrorUnlessEachMayTrainAlone() {
  export PMI_RANK=1 PMI_SIZE=2 NDOPS_MPI_PLUGIN=$work/absent.so
  local said
  said=$("$training" fit 2>&1) && fail "it trained alone"
  expect_in "$said" "one of 2 processes, which need the MPI plug-in .*absent.so' doesn't exist"
  expect_in "$(NDOPS_MPI_PLUGIN=$library "$training" fit 2>&1)" 'is not one for this version'
  NDOPS_DATA_PARALLEL=0 "$training" fit
  PMI_RANK=0 PMI_SIZE=1 "$training" fit
}

EachLaunchersVariablesGiveThePlaceAndAShareOfTheCpus() {
  local all half
  all=$("$training" place | awk '/^process 0 of 1 / { print $6 }')
  half=$((all > 1 ? all / 2 : 1))
  place() { expect_in "$(env "${@:2}" "$training" place)" "^process $1 threads"; }
  place "3 of 4 has $half" OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_SIZE=2 \
    SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2
  place "1 of 6 has $half" PMI_RANK=1 PMI_SIZE=6 MPI_LOCALNRANKS=2
  local slurm=(SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=5 'SLURM_STEP_TASKS_PER_NODE=2(x2),1')
  place "2 of 5 has $half" "${slurm[@]}" SLURM_NODEID=1
  place "2 of 5 has $all" "${slurm[@]}" SLURM_NODEID=2
  place "2 of 5 has 7" "${slurm[@]}" NDOPS_THREADS=7
  place "0 of 1 has $half" "${slurm[@]}" NDOPS_DATA_PARALLEL=0
  place "0 of 1 has $all" SLURM_PROCID=0 SLURM_NTASKS=4
}

TheLibraryNeedsNeitherMpiNorNccl() {
  ! ldd "$library" | grep -E 'lib(mpi|nccl)' || fail "it links to those"
  local loads
  loads=$(LD_DEBUG=files "$training" step 2>&1)
  expect_in "$loads" 'libndops\.so'
  ! grep -E 'lib(ndops_)?(mpi|nccl)' <<<"$loads" || fail "one process alone has loaded those"
}

"$test_name"
