#include "support/seeds.h"

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <string>

#include "support/support.h"

namespace ndops::test {
namespace {

constexpr std::size_t kLargestSeed = std::size_t{16} << 10U;
/// Of one process. A test that damages a file in every place would otherwise crowd the others out.
constexpr int kMostSeeds = 40;
std::atomic<int> seed_count = 0;

const char* seed_folder() { return std::getenv("NDOPS_FUZZ_SEEDS"); }
bool are_wanted() { return seed_folder() != nullptr && seed_count < kMostSeeds; }

}  // namespace

void offer_as_seed(std::string_view bytes) {
  if (!are_wanted() || bytes.size() > kLargestSeed) return;
  ++seed_count;
  const std::string name = std::to_string(std::hash<std::string_view>()(bytes));
  std::ofstream(std::filesystem::path(seed_folder()) / name, std::ios::binary) << bytes;
}

void offer_as_seed(const Graph& graph) {
  if (!are_wanted()) return;
  const TempDir folder;
  graph.save(folder / "seed.ndg");
}

void offer_files_as_seeds(const std::filesystem::path& folder) {
  if (!are_wanted()) return;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (!entry.is_regular_file(ignored) || entry.file_size(ignored) > kLargestSeed) continue;
    std::ifstream file(entry.path(), std::ios::binary);
    offer_as_seed(std::string(std::istreambuf_iterator<char>(file), {}));
  }
}

}  // namespace ndops::test
