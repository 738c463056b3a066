// Loads the op library, puts its op and the derived _bp through ndops's checks, and saves a graph that uses both.

#include <ndops/testing/op_checks.h>

#include <iostream>
#include <ndops/ndops.hpp>

using namespace ndops;

namespace {

checks::Report check_on_every_device(const DeclarableOp& op) {
  checks::Report report = checks::check_op(op);
  for (const DeviceStatus& status : list_devices()) {
    if (status.device.kind != DeviceKind::kCuda) continue;
    if (status.available && SMOOTHSTEP_HAS_CUDA) {
      report += checks::check_device(op, status.device);
    } else {
      std::cout << op.getOpName() << ": skipped on " << to_string(status.device) << ": "
                << (status.available ? "the library was built without its CUDA kernel" : status.description) << '\n';
    }
  }
  return report;
}

}  // namespace

int main(int argc, char** argv) try {
  require(argc == 2, "usage: smoothstep_check LIBRARY");
  load_ops_library(argv[1]);

  for (const char* name : {"smoothstep", "smoothstep_bp"}) {
    const checks::Report report = check_on_every_device(find_op(name));
    for (const checks::Failure& failure : report.failures) std::cerr << to_string(failure) << '\n';
    std::cout << name << ": " << report.variations << " variations, " << report.failures.size() << " failures\n";
    if (!report.failures.empty()) return 1;
  }

  // The checks compare the op with itself, so it also needs values that were worked out without it.
  const NDArray x = NDArray::vector<float>({-1, 0, 0.25F, 0.5F, 0.75F, 1, 2});
  const std::vector<float> expected = {0, 0, 0.15625F, 0.5F, 0.84375F, 1, 1};
  require(call_op("smoothstep", {x})[0].to_vector<float>() == expected, "smoothstep gives wrong values");

  Graph::trace({{"x", kFloat32, {-1}}}, {"y", "slope"}, [](ArraySpan in) {
    return Arrays{call_op("smoothstep", {in[0]})[0], call_op("smoothstep_bp", {in[0], ones_as(in[0])})[0]};
  }).save("smoothstep.ndg");
  save_npy("x.npy", x);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
