#include <ndops/array/parallel.h>
#include <ndops/graph/graph.h>

#include "job.h"

namespace ndops::bench {
namespace {

void run(Job& job) {
  set_thread_count(job.threads);
  const Graph graph = Graph::load(job.model);
  NamedArrays inputs;
  for (Input& input : job.inputs) {
    inputs[input.name] = NDArray::wrap(input.bytes.data(), {input.is_float ? kFloat32 : kInt64, input.shape});
  }
  const NamedArrays results = graph.run_named(inputs);
  const NDArray& first = results.at(graph.outputs()[0].name);
  job.finish({first.data<float>(), static_cast<std::size_t>(first.size())});
}

}  // namespace
}  // namespace ndops::bench

int main(int argc, char** argv) { return ndops::bench::run_job(argc, argv, ndops::bench::run); }
