#pragma once

#include <cstdlib>
#include <ndops/ndops.hpp>

#include "support/support.h"

namespace ndops::test {

/// Makes an empty folder the working one, since samples name their files without a path.
class SampleFolder : public testing::Test {
 protected:
  SampleFolder() {
    std::filesystem::current_path(folder_.path());
    set_seed(1);
  }
  ~SampleFolder() override { std::filesystem::current_path(previous_); }

  /// It takes "pixels" of shape [batch,3,height,width], and gives four "logits" for each image.
  static void add_onnx_model(const char* name) { std::filesystem::copy_file(SMALL_MODELS "/classifier.onnx", name); }
  /// out = x * [2, 3], and loss = (out - label)^2.
  static void add_samediff_model(const char* name) { std::filesystem::copy_file(SMALL_MODELS "/scaling.fb", name); }

  /// The price is 2 * area, and 100 more with a garden. So few rows spare `ndops train` its cross-validation.
  static void add_houses(const char* name) {
    std::string table = "area,garden,price\n";
    for (int row = 0; row < 16; ++row) {
      const int area = 50 + row * 37 % 100;
      table += text(area, row % 2 == 0 ? ",no," : ",yes,", 2 * area + row % 2 * 100, "\n");
    }
    write_file(name, table);
  }

  /// The command must succeed. Gives all that it printed.
  static std::string shell(const std::string& command) {
    const int status = std::system(text("{ ", command, "; } </dev/null >printed.txt 2>&1").c_str());
    std::string printed = read_file("printed.txt");
    EXPECT_EQ(status, 0) << command << "\n" << printed;
    return printed;
  }

 private:
  const std::filesystem::path previous_ = std::filesystem::current_path();
  const TempDir folder_;
};

}  // namespace ndops::test
