#pragma once

// The programs whose start-up is timed take THREADS MODEL FOLDER. Each reads its inputs from the folder, runs the model
// once and prints a line. Then it prints its peak memory, and leaves its first result, of float32, in the folder.

#include <cstdint>
#include <fstream>
#include <iostream>
#include <iterator>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace ndops::bench {

struct Input {
  std::string name;
  bool is_float = false;  ///< Else it is of int64.
  std::vector<int64_t> shape;
  std::vector<char> bytes;
};

struct Job {
  int threads;
  std::string model;
  std::string folder;
  std::vector<Input> inputs = {};

  /// inputs.txt has a line for each: its name, which is also that of the file of its elements, its type and its shape.
  void read_inputs() {
    std::ifstream list(folder + "/inputs.txt");
    for (std::string line; std::getline(list, line);) {
      Input& input = inputs.emplace_back();
      std::istringstream words(line);
      std::string type;
      words >> input.name >> type;
      input.is_float = type == "float32";
      input.shape.assign(std::istream_iterator<int64_t>(words), {});
      std::ifstream file(folder + "/" + input.name, std::ios::binary | std::ios::ate);
      input.bytes.resize(file.tellg());
      file.seekg(0).read(input.bytes.data(), std::ssize(input.bytes));
    }
  }

  void finish(std::span<const float> result) const {
    std::cout << '\n' << std::flush;
    // getrusage's peak would start from the parent's.
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("VmHWM:")) std::cout << std::stoll(line.substr(6)) * 1024 << '\n';
    }
    std::ofstream(folder + "/result", std::ios::binary)
        .write(reinterpret_cast<const char*>(result.data()), static_cast<std::streamsize>(result.size_bytes()));
  }
};

inline int run_job(int argc, char** argv, void (*run)(Job&)) {
  try {
    if (argc != 4) throw std::invalid_argument("the arguments are THREADS MODEL FOLDER");
    Job job{std::stoi(argv[1]), argv[2], argv[3]};
    job.read_inputs();
    run(job);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace ndops::bench
