#pragma once

#include <filesystem>
#include <functional>
#include <vector>

namespace ndops::bench {

/// Work whose time and memory should grow as its size does.
struct Job {
  const char* name;
  int usual_size;
  /// Makes what the work needs, which isn't measured. It may write the file.
  std::function<std::function<void()>(int size, const std::filesystem::path& file)> prepare;
};

std::vector<Job> graph_jobs();
std::vector<Job> op_jobs();
std::vector<Job> file_jobs();

}  // namespace ndops::bench
