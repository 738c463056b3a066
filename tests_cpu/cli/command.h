#pragma once

#include <sys/wait.h>

#include <cstdlib>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {

/// A folder with a small model and its inputs, in which the command is run.
class Command : public testing::Test {
 protected:
  Command() {
    const NDArray scale = NDArray::vector<float>({2, 3});
    const auto function = [&](ArraySpan in) { return Arrays{in[0] * scale, in[0] - in[1]}; };
    Graph::trace({{"a", kFloat32, {-1, 2}}, {"b", kFloat32, {}}}, {"scaled", "difference"}, function,
                 {{"scale", scale}})
        .save(folder / "model.ndg");
    save_npy(folder / "a.npy", NDArray::of<float>({2, 2}, {1, 2, 3, 4}));
    save_npy(folder / "b.npy", NDArray::scalar(1.0F));
  }

  /// Runs the command in the folder, and returns its exit status.
  int run(std::string_view arguments) {
    const std::string line = text("cd '", folder.path().string(), "' && '" NDOPS_CLI "' >'", (streams / "out").string(),
                                  "' 2>'", (streams / "err").string(), "' ", arguments);
    const int status = std::system(line.c_str());
    out = read_file(streams / "out");
    err = read_file(streams / "err");
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  std::string output_of(std::string_view arguments) {
    EXPECT_EQ(run(arguments), 0) << arguments;
    EXPECT_EQ(err, "") << arguments;
    return out;
  }

  void expect_failure(std::string_view arguments, int status, const char* cause) {
    EXPECT_EQ(run(arguments), status) << arguments;
    EXPECT_EQ(out, "") << arguments;
    EXPECT_THAT(err, testing::HasSubstr(cause)) << arguments;
  }

  void save_copier(DataType dtype, const std::vector<std::string>& outputs) const {
    Graph::trace({{"x", dtype, {}}}, outputs, [&](ArraySpan in) {
      return Arrays::filled(outputs.size(), in[0]);
    }).save(folder / "copier.ndg");
  }

  const TempDir folder;
  const TempDir streams;
  std::string out;
  std::string err;
};

}  // namespace ndops::test
