#include "support/support.h"

namespace ndops::test {
namespace {

TEST(Readme, ShowsTheDemoAsItIsCompiled) {
  const std::filesystem::path root = NDOPS_SOURCE_DIR;
  EXPECT_THAT(read_file(root / "README.md"), testing::HasSubstr(read_file(root / "examples/digits/digits.cpp")));
}

TEST(Readme, ShowsTheOnnxExampleAsItIs) {
  const std::filesystem::path root = NDOPS_SOURCE_DIR;
  const std::string example = read_file(root / "examples/onnx/similarity.py");
  EXPECT_THAT(read_file(root / "README.md"), testing::HasSubstr(example.substr(example.find("import ndops"))));
}

}  // namespace
}  // namespace ndops::test
