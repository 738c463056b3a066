// Times ops on the first GPU. Each line is a row's name, its seconds per call, and for work that memory limits, its
// bytes per second over those of a device-to-device copy; tabs lie between. with_pytorch.py times the same ops.
// With --small the arrays are tiny, which only shows that every row runs.

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstdio>
#include <ndops/ndops.hpp>

namespace ndops {
namespace {

constexpr Device kGpu{DeviceKind::kCuda, 0};

class Bench {
 public:
  explicit Bench(bool is_small) : is_small_(is_small) {}

  void memory_bound(DataType dtype) const {
    const int64_t columns = is_small_ ? 64 : 4096;
    const int64_t rows = is_small_ ? 8 : (int64_t{256} << 20) / size_of(dtype) / columns;
    const NDArray x = random_normal({rows, columns}, 0, 1, dtype);
    const NDArray y = random_normal({rows, columns}, 0, 1, dtype);
    const NDArray row = y[0].dup();
    const std::optional<double> copy = seconds_to_copy(x.byte_size());
    // `arrays` counts the large arrays that are read or written; a copy moves two.
    const auto report = [&](const char* name, double arrays, const std::function<void()>& work) {
      const double seconds = seconds_per_call(work);
      print(text(name, " 256MB ", dtype), seconds, copy ? text(*copy / seconds * arrays / 2) : "");
    };
    report("add", 3, [&] { add(x, y); });
    report("add a row", 2, [&] { add(x, row); });
    report("relu", 2, [&] { relu(x); });
    report("exp", 2, [&] { exp(x); });
    report("sum of all", 1, [&] { reduce_sum(x); });
    report("row sums", 1, [&] { reduce_sum(x, {1}); });
    report("column sums", 1, [&] { reduce_sum(x, {0}); });
    report("softmax", 2, [&] { softmax(x); });
    report("layer_norm", 2, [&] { layer_norm(x, row, row); });
  }

  void compute_bound(DataType dtype) const {
    const int64_t side = is_small_ ? 16 : 4096;
    const NDArray a = random_normal({side, side}, 0, 1, dtype);
    const NDArray b = random_normal({side, side}, 0, 1, dtype);
    print(text("matmul 4096 ", dtype), seconds_per_call([&] { matmul(a, b); }));
    const int64_t channels = is_small_ ? 4 : 128;
    const int64_t pixels = is_small_ ? 5 : 56;
    const NDArray x = random_normal({is_small_ ? 1 : 64, pixels, pixels, channels}, 0, 1, dtype);
    const NDArray w = random_normal({channels, 3, 3, channels}, 0, 1, dtype);
    const Conv2dOptions options{.pad = {1, 1}, .data_format = DataFormat::kNHWC, .weight_format = WeightFormat::kOHWI};
    print(text("conv2d 64x56x56x128 3x3 ", dtype), seconds_per_call([&] { conv2d(x, w, options); }));
  }

  void small_op() const {
    const NDArray x = random_normal({4, 4});
    print("add 4x4", seconds_per_call([&] { add(x, x); }, 2000));
  }

  /// Kernels so short that launching them takes most of the time.
  void small_model() const {
    constexpr int64_t kWidth = 64;
    Arrays weights;
    for (int layer = 0; layer < 12; ++layer) weights.push_back(random_normal({kWidth, kWidth}, 0, 0.1));
    const NDArray bias = random_normal({kWidth});
    const Graph graph = Graph::trace({{"x", kFloat32, {1, kWidth}}}, {"y"}, [&](ArraySpan in) {
      NDArray x = in[0];
      for (const NDArray& w : weights) x = layer_norm(x + tanh(xw_plus_b(x, w, bias)), bias, bias);
      return Arrays{x};
    });
    const NDArray x = random_normal({1, kWidth});
    for (const bool replays : {false, true}) {
      const Graph model = graph.with_options({.replay_on_device = replays});
      for (int run = 0; run < 4; ++run) model.run({x});
      print(text("12 layers of 64, ", replays ? "replayed" : "launched"),
            seconds_per_call([&] { model.run({x}); }, 200));
    }
  }

 private:
  /// The median of several rounds, each of which queues its calls and then waits.
  double seconds_per_call(const std::function<void()>& work, int calls = 20) const {
    if (is_small_) calls = 1;
    std::vector<double> rounds;
    for (int round = 0; round < (is_small_ ? 2 : 8); ++round) {
      synchronize(kGpu);
      const auto start = std::chrono::steady_clock::now();
      for (int call = 0; call < calls; ++call) work();
      synchronize(kGpu);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      if (round > 0) rounds.push_back(taken.count() / calls);  // the first one warms up
    }
    std::sort(rounds.begin(), rounds.end());
    return rounds[rounds.size() / 2];
  }

  std::optional<double> seconds_to_copy(std::size_t bytes) const {
    if (is_small_) return std::nullopt;
    const Scratch from(bytes, kGpu);
    const Scratch to(bytes, kGpu);
    auto* const stream = static_cast<cudaStream_t>(backend_of(kGpu).native_queue(kGpu.index));
    return seconds_per_call([&] {
      const cudaError_t status =
          cudaMemcpyAsync(to.as<void>(), from.as<void>(), bytes, cudaMemcpyDeviceToDevice, stream);
      require(status == cudaSuccess, "can't copy on the device: ", cudaGetErrorString(status));
    });
  }

  static void print(const std::string& name, double seconds, const std::string& share_of_copy = "") {
    std::printf("%s\t%g\t%s\n", name.c_str(), seconds, share_of_copy.c_str());
    std::fflush(stdout);
  }

  bool is_small_;
};

}  // namespace
}  // namespace ndops

int main(int argc, char** argv) try {
  ndops::require(argc == 1 || (argc == 2 && argv[1] == std::string("--small")), "usage: ndops_gpu_bench [--small]");
  const ndops::DeviceScope device(ndops::kGpu);
  const ndops::Bench bench(argc == 2);
  for (const ndops::DataType dtype : {ndops::kFloat32, ndops::kBFloat16}) {
    bench.memory_bound(dtype);
    bench.compute_bound(dtype);
  }
  bench.small_model();
  bench.small_op();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
