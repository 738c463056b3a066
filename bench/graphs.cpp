#include <unistd.h>

#include <ndops/ndops.hpp>

#include "comparison.h"

namespace ndops::bench {
namespace {

/// Loading a chain of that many nodes from a file, and running it for the first time.
std::function<void()> load_and_run_chain(int length) {
  const auto path = std::shared_ptr<const std::filesystem::path>(
      new auto(std::filesystem::temp_directory_path() / text("ndops_chain_", getpid(), "_", length, ".ndg")),
      [](const std::filesystem::path* file) {
        std::filesystem::remove(*file);
        delete file;
      });
  Graph::trace({{"x", kFloat32, {4}}}, {"y"}, [&](ArraySpan in) {
    NDArray y = in[0];
    for (int k = 0; k < length; ++k) y = k % 2 == 0 ? tanh(y) : y + in[0];
    return Arrays{y};
  }).save(*path);
  return [path] { Graph::load(*path).run({NDArray::ones({4})}); };
}

[[maybe_unused]] const bool kRegistered = compare("load and first run, 100,000 nodes", "10,000 nodes, nodes/s", 0, [] {
  return Contest{load_and_run_chain(100'000), load_and_run_chain(10'000), 10};
});

}  // namespace
}  // namespace ndops::bench
