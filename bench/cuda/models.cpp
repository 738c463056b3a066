// Checks and times, on the first GPU, the models that models_with_pytorch.py has written into a folder. Each line is
// a row's name, a tab, and its seconds per call. The error stream gets each row's difference from PyTorch.
// Usage: ndops_gpu_models FOLDER [START_OF_A_ROW [--profile]]

#include <chrono>
#include <cstdio>
#include <ndops/ndops.hpp>

namespace ndops {
namespace {

constexpr Device kGpu{DeviceKind::kCuda, 0};

/// The median of calls that each wait for their result.
double seconds_per_call(const std::function<void()>& work) {
  constexpr int kWarmCalls = 10;
  constexpr int kTimedCalls = 20;
  std::vector<double> times;
  for (int call = 0; call < kWarmCalls + kTimedCalls; ++call) {
    const auto start = std::chrono::steady_clock::now();
    work();
    synchronize(kGpu);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (call >= kWarmCalls) times.push_back(taken.count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void check(const std::string& row, const NDArray& got, const NDArray& wanted, double limit) {
  const double error = (reduce_norm2(got - wanted) / reduce_norm2(wanted)).item<double>();
  std::fprintf(stderr, "%s differs from PyTorch by %.1e\n", row.c_str(), error);
  require(error <= limit, row, " may differ by at most ", limit);
}

void report(const std::string& row, const std::function<void()>& work) {
  std::printf("%s\t%g\n", row.c_str(), seconds_per_call(work));
  std::fflush(stdout);
}

void print_profile(const std::vector<StepTime>& steps) {
  for (const StepTime& step : steps) {
    std::fprintf(stderr, "%8.1f us  %-20s %s\n", step.seconds * 1e6, step.kernel.c_str(), step.node.c_str());
  }
}

struct Bench {
  void infer(const std::string& name) const {
    if (!is_chosen(name)) return;
    const Graph model = Graph::load(folder / (name + ".onnx"));
    const NamedArrays data = load_npz(folder / (name + ".npz"));
    for (const bool tf32 : {false, true}) {
      set_allow_tf32(tf32);
      for (const int64_t batch : {1, 64}) {
        const std::string row = text(name, " batch ", batch, tf32 ? " tf32" : " float32");
        if (!row.starts_with(filter)) continue;
        const NDArray x = data.at("x")[Slice{0, batch}].dup();
        report(row, [&] { model.run({x}); });
        check(row, model.run({x})[0], data.at("y")[Slice{0, batch}], tf32 ? 1e-2 : 1e-4);
        if (profiles) print_profile(model.profile({{"x", x}}));
      }
    }
    set_allow_tf32(false);
  }

  void train(const std::string& name, const char* loss) const {
    const std::string row = text("train ", name, " float32");
    if (!row.starts_with(filter)) return;
    const NamedArrays data = load_npz(folder / (name + ".npz"));
    Trainer trainer(Graph::load(folder / (name + ".onnx")), {.loss = loss, .learning_rate = 1e-4});
    const NamedArrays batch{{"x", data.at("x").dup()}, {"target", data.at("target").dup()}};
    std::vector<double> losses(data.at("y").size());
    for (double& each : losses) each = trainer.step(batch).loss;
    check(row, NDArray::vector(losses), data.at("y"), 1e-4);
    report(row, [&] { trainer.step(batch); });
    if (profiles) print_profile(profile_training([&] { trainer.step(batch); }));
  }

  bool is_chosen(const std::string& name) const { return name.starts_with(filter) || filter.starts_with(name); }

  std::filesystem::path folder;
  std::string filter;
  bool profiles;
};

}  // namespace
}  // namespace ndops

int main(int argc, char** argv) try {
  ndops::require(argc >= 2 && argc <= 4, "usage: ndops_gpu_models FOLDER [START_OF_A_ROW [--profile]]");
  const ndops::DeviceScope device(ndops::kGpu);
  const ndops::Bench bench{argv[1], argc > 2 ? argv[2] : "", argc > 3};
  bench.infer("resnet50");
  bench.infer("minilm");
  bench.train("mlp", "mse");
  bench.train("lenet", "cross_entropy");
  bench.train("transformer", "cross_entropy");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
