// Loops that don't end, and names that would be more than text.

#include "cli/command.h"

namespace ndops::test {
namespace {

using testing::HasSubstr;

TEST_F(Command, ALoopEndsAtTheBoundOrTheTimeout) {
  Graph::trace({{"x", kFloat32, {}}}, {"y"}, [](ArraySpan in) {
    return while_loop([](ArraySpan s) { return s[0] > 0; }, [](ArraySpan s) { return Arrays{s[0] - 1}; }, in);
  }).save(folder / "countdown.ndg");
  save_npy(folder / "inf.npy", NDArray::scalar(std::numeric_limits<float>::infinity()));
  output_of("run countdown.ndg -i b.npy --max-rounds 1 --timeout 1e30");
  for (const char* command : {"run", "bench"}) {
    expect_failure(text(command, " countdown.ndg -i inf.npy --max-rounds 100"), 1, "(--max-rounds 100)");
    expect_failure(text(command, " countdown.ndg -i inf.npy --timeout 0.05"), 1, "cancelled (--timeout 0.05)");
  }
  expect_failure("run countdown.ndg --max-rounds -1", 2, "--max-rounds");
  expect_failure("run countdown.ndg --timeout 0", 2, "--timeout");
}

TEST_F(Command, TrainingEndsAtTheTimeoutAndWritesNoModel) {
  write_file(folder / "table.csv", "x,y\n1,2\n2,4.5\n3,6.5\n4,8.5\n");
  expect_failure("train table.csv --target y -q --epochs 1000000000 --timeout 0.1 -o out.ndg", 1, "(--timeout 0.1)");
  EXPECT_FALSE(std::filesystem::exists(folder / "out.ndg"));
}

TEST_F(Command, OutputNamesThatAreTooLongOrMeanOneFileGetFilesOfTheirOwn) {
  const std::string stem(229, 'n');
  save_copier(kFloat32, {stem + "\u00e9" + std::string(300, 'a'), stem + "\u00e9" + std::string(300, 'b'), "y", "Y"});
  // The link stands for a file system that ignores case.
  std::filesystem::create_directory(folder / "out");
  std::filesystem::create_symlink("y.npy", folder / "out" / "Y.npy");
  for (int pass = 0; pass < 2; ++pass) {
    output_of("run copier.ndg -i b.npy -o out");
    for (const std::string& file : {stem + "%~0.npy", stem + "%~1.npy", text("y.npy"), text("Y%~3.npy")}) {
      EXPECT_THAT(out, HasSubstr("out/" + file));
      EXPECT_THAT(load_npy(folder / "out" / file), is_array(kFloat32, {}, {1}));
    }
  }
}

TEST_F(Command, AnOutputsNameCantMakeItReplaceAnInput) {
  save_copier(kFloat32, {"first", "b"});
  for (const char* input : {"b.npy", "x=./b.npy"})
    expect_failure(text("run copier.ndg -o . -i ", input), 1, "would replace an input");
  EXPECT_FALSE(std::filesystem::exists(folder / "first.npy"));
}

TEST_F(Command, NoNameDrivesTheTerminal) {
  // An escape, an 8-bit one in both its encodings, a right-to-left override and a line separator; then plain text.
  const std::string name =
      "\x1b[2J\x9b\xc2\x9b\xe2\x80\xae\xe2\x80\xa8\u00e9\u4e2d";  // NOLINT(misc-misleading-bidirectional)
  const char* const shown = "%1B[2J%9B%C2%9B%E2%80%AE%E2%80%A8\u00e9\u4e2d";
  const NDArray weight = NDArray::vector<float>({2});
  Graph::trace({{"in" + name, kFloat32, {-1}, {name}}}, {"out" + name},
               [&](ArraySpan in) { return Arrays{in[0] * weight}; }, {{"w" + name, weight}})
      .with_metadata({{name, name}})
      .save(folder / "odd.ndg");
  save_npz(folder / "odd.npz", {{"in" + name, NDArray::vector<double>({1})}, {name, weight}});
  for (const char* command : {"inspect odd.ndg --weights --values", "inspect odd.ndg --dim other=2", "run odd.ndg",
                              "run odd.ndg -i odd.npz", "run odd.ndg -i odd.npz -o out", "bench odd.ndg --runs 1"}) {
    run(command);
    EXPECT_THAT(out + err, HasSubstr(shown)) << command;
    EXPECT_EQ((out + err).find_first_of("\x1b\x9b\xe2"), std::string::npos) << command;
  }
}

TEST_F(Command, NoColumnOrCategoryDrivesTheTerminal) {
  write_file(folder / "odd.csv", "x\x1b[2J,same\x1b[2J,y\x1b[2J\n1,0,a\x1b[2J\n2,0,b\x1b[2J\n3,0,a\x1b[2J\n");
  for (const char* command : {"data odd.csv", "data odd.csv --label absent", "train odd.csv --target 3 -o odd.ndg"}) {
    run(command);
    EXPECT_THAT(out + err, HasSubstr("[2J")) << command;
    EXPECT_EQ((out + err).find('\x1b'), std::string::npos) << command;
  }
}

TEST(PredictionsAsCsv, HoldNoFormulaHoweverASpreadsheetSplitsThem) {
  const auto csv_for = [](const std::string& label) {
    return TablePredictions{"y", {label}, NDArray::ones({1, 1}, kFloat64), {}}.to_csv();
  };
  EXPECT_EQ(csv_for(" =1+1"), "y,probability_ =1+1\n' =1+1,1\n");
  EXPECT_EQ(csv_for("\uFF1D1"), "y,probability_\uFF1D1\n'\uFF1D1,1\n");
  EXPECT_EQ(csv_for("a;=1;"), "y,\"probability_a;'=1;\"\n\"a;=1;\",1\n");
  EXPECT_EQ(csv_for("\n\t @a"), "y,\"probability_\n\t '@a\"\n\"'\n\t @a\",1\n");
  EXPECT_EQ(csv_for("-1.5"), "y,probability_-1.5\n-1.5,1\n");
  EXPECT_EQ(csv_for("-"), "y,probability_-\n-,1\n");
}

}  // namespace
}  // namespace ndops::test
