// A program that starts MPI itself, and watches the library's sums through MPI's profiling interface.
// Usage: parallel_own_mpi one_thread|overlap

#include <mpi.h>

#include <atomic>
#include <iostream>
#include <thread>

#include "ndops/ops/declare.h"
#include "ndops/ops/elementwise.h"
#include "ndops/train/layers.h"
#include "ndops/train/processes.h"
#include "ndops/train/trainer.h"

namespace {

using namespace ndops;

const std::thread::id kMainThread = std::this_thread::get_id();
std::atomic<int> sums_begun = 0;
std::atomic<int> sums_on_other_threads = 0;
std::atomic<bool> has_passed_gate = false;

/// The backward pass waits here until a sum has begun, and a sum on another thread waits until it has got here. So a
/// step ends only if the two overlap.
NDOPS_OP(gate_backward)
    .doc("A copy of x.")
    .input("x", kFloating)
    .shapes([](const NDArray& x) { return x.spec(); })
    .kernel(DeviceKind::kCpu, {.run =
                                   [](const KernelCall& call) {
                                     sums_begun.wait(0);
                                     has_passed_gate = true;
                                     has_passed_gate.notify_all();
                                     std::copy_n(call.inputs[0].as<float>(), call.inputs[0].size(),
                                                 call.outputs[0].as<float>());
                                   }})
    .not_differentiable()
    .sample("[2]");

NDOPS_OP(gate)
    .doc("x.")
    .input("x", kFloating)
    .composite([](const NDArray& x) { return x.dup(); })
    .derivative([](const Backward& backward) { return gate_backward_op({backward.grad}); })
    .sample("[2]");

void train(bool has_threads) {
  const Graph model = build_model({{"x", kFloat32, {-1, 4}}}, {"y"}, [](Layers& layers, ArraySpan in) {
    return Arrays{layers.dense("last", gate_op({layers.dense("first", in[0], 5)}), 4)};
  });
  const NDArray x = NDArray::ones({2, 4});
  Trainer trainer(model, {.loss = "mse", .bucket_bytes = 96});
  const double loss = trainer.step({{"x", x * process_rank()}, {"target", x}}).loss;
  require(has_passed_gate && sums_begun == 3, "there were ", sums_begun.load(),
          " sums, not one for each layer and one for the loss");
  require(sums_on_other_threads == (has_threads ? 3 : 0), sums_on_other_threads.load(), " sums ran on other threads");

  double firsts = loss;
  MPI_Bcast(&firsts, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  require(firsts == loss, "the losses are ", firsts, " and ", loss);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm processes) {
  ++sums_begun;
  sums_begun.notify_all();
  if (std::this_thread::get_id() != kMainThread) {
    ++sums_on_other_threads;
    has_passed_gate.wait(false);
  }
  return PMPI_Allreduce(from, to, count, type, op, processes);
}

int main(int argc, char** argv) {
  const bool has_threads = argc > 1 && std::string_view(argv[1]) == "overlap";
  int level = 0;
  MPI_Init_thread(&argc, &argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &level);
  train(level >= MPI_THREAD_SERIALIZED);
  MPI_Finalize();
  std::cout << "passed\n";
}
