// Two ops declared outside the library: a composite, and a primitive with its own kernel.

#include <cmath>
#include <iostream>
#include <ndops/ndops.hpp>

using namespace ndops;

namespace {

NDOPS_OP(my_gate)
    .doc("x * sigmoid(beta * x).")
    .input("x", kFloating)
    .float_arg("beta", 1)
    .composite([](const NDArray& x, double beta) { return x * sigmoid(beta * x); })
    .sample("[2,3] t=1.5");

template <class T>
void cube_roots(const ArrayView& x, const ArrayView& out) {
  parallel_for(x.size(), 4096, [&](int64_t begin, int64_t end) {
    for (int64_t k = begin; k < end; ++k) out.as<T>()[k] = std::cbrt(x.as<T>()[k]);
  });
}

// The library hands this kernel contiguous arrays, and float32 in place of halves.
void cube_root_kernel(const KernelCall& call) {
  (call.inputs[0].dtype() == kFloat64 ? cube_roots<double> : cube_roots<float>)(call.inputs[0], call.outputs[0]);
}

NDOPS_OP(cube_root)
    .doc("The real cube root.")
    .input("x", kFloating)
    .shapes([](const NDArray& x) { return x.spec(); })
    .kernel(DeviceKind::kCpu, {.run = cube_root_kernel})
    .derivative([](const Backward& d) { return d.grad / (3 * square(d.out)); })
    .sample("[2,3]:0.5..4");

}  // namespace

int main() try {
  const NDArray x = NDArray::vector<float>({1, 8, 27});
  std::cout << my_gate_op({x}, {2.0}) << '\n' << cube_root_op({x}) << '\n';
  std::cout << call_op("cube_root_bp", {x, ones_as(x)})[0] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
