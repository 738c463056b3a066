#include "command.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace ndops::test {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::HasSubstr;

TEST_F(Command, HelpNamesEverySubcommandAndOption) {
  output_of("--help");
  for (const char* name : {"run", "inspect", "convert", "bench", "ops", "info"}) EXPECT_THAT(out, HasSubstr(name));
  EXPECT_THAT(output_of("run --help"), AllOf(HasSubstr("--input"), HasSubstr("--output-dir"), HasSubstr("Example")));
  EXPECT_THAT(output_of("ops --help"), HasSubstr("--json"));
  EXPECT_EQ(output_of("--version"), text("ndops ", version(), "\n"));
}

TEST_F(Command, WrongUsageExitsWithTwo) {
  expect_failure("", 2, "inspect");
  expect_failure("frobnicate", 2, "frobnicate");
  expect_failure("inspect", 2, "MODEL");
  expect_failure("run model.ndg --threads many", 2, "--threads");
  expect_failure("run model.ndg --disable speed", 2, "fold_constants");
  expect_failure("convert model.ndg", 2, "required");
  expect_failure("inspect model.ndg --dot --weights", 2, "excludes");
  for (const char* limit : {"--runs 0", "--runs -1", "--runs 1.5", "--seconds 0", "--seconds nan"}) {
    expect_failure(text("bench model.ndg ", limit), 2, "--");
  }
}

TEST_F(Command, TheManualNamesEveryOption) {
  const std::string manual = read_file(NDOPS_SOURCE_DIR "/docs/command.md");
  for (const char* command : {"run", "inspect", "convert", "bench", "ops"}) {
    const std::string help = output_of(text(command, " --help"));
    for (std::size_t at = help.find("--"); at != std::string::npos; at = help.find("--", at + 2)) {
      EXPECT_THAT(manual, HasSubstr(help.substr(at, help.find_first_of(" ,)'\n", at) - at)));
    }
  }
}

TEST_F(Command, OpsListsAllOrDescribesOne) {
  const std::string list = output_of("ops");
  EXPECT_EQ(std::ranges::count(list, '\n'), OpRegistrator::getInstance().getAllOperations().size());
  EXPECT_THAT(list, testing::ContainsRegex("\nconv2d_bp +derived"));
  EXPECT_THAT(output_of("ops mmul"), AllOf(testing::StartsWith("matmul\n"), testing::ContainsRegex("alpha +t\\[0\\]")));
  expect_failure("ops matmull", 1, "did you mean 'matmul'");
}

TEST_F(Command, OpsAsJsonGivesEveryOpItsFields) {
  const nlohmann::json list = nlohmann::json::parse(output_of("ops --json"));
  EXPECT_EQ(list.size(), OpRegistrator::getInstance().getAllOperations().size());
  for (const nlohmann::json& entry : list) {
    const OpSchema& schema = find_op(entry.at("name").get<std::string>()).schema();
    EXPECT_EQ(entry.at("aliases").get<std::vector<std::string>>(), schema.aliases);
    EXPECT_EQ(entry.at("differentiable").get<bool>(), schema.differentiable);
    EXPECT_THAT(entry.at("tier").get<std::string>(), AnyOf("primitive", "composite", "derived"));
    EXPECT_THAT(entry.at("cpu").get<std::string>(), AnyOf("kernel", "composite")) << schema.name;
    EXPECT_THAT(entry.at("cuda").get<std::string>(), AnyOf("kernel", "composite", "host", "none"));
  }
  const nlohmann::json one = nlohmann::json::parse(output_of("ops add --json"));
  ASSERT_EQ(one.size(), 1);
  EXPECT_EQ(one[0].at("tier").get<std::string>(), "primitive");
  EXPECT_EQ(one[0].at("hash").get<int64_t>(), op_hash("add"));
}

TEST_F(Command, InfoShowsWhatRunsTheOpsAndWhyADeviceIsMissing) {
  EXPECT_THAT(output_of("info"), AllOf(HasSubstr(text("Instruction set: ", instruction_set())), HasSubstr("BLAS: "),
                                       HasSubstr(text("Threads: ", thread_count())), HasSubstr("cuda")));
  for (const DeviceStatus& status : list_devices()) {
    if (!status.available) {
      // Each program spells the plug-in's path from its own folder.
      const std::string reason = status.description.substr(status.description.rfind('/') + 1);
      EXPECT_THAT(out, AllOf(HasSubstr("not available: "), HasSubstr(reason)));
    }
  }
}

TEST_F(Command, RunWritesOrPrintsEachOutput) {
  EXPECT_THAT(output_of("run --input b=b.npy model.ndg -i a=a.npy --threads 1 --output-dir new/out"),
              HasSubstr("new/out/scaled.npy"));
  const NDArray scaled = load_npy(folder / "new/out/scaled.npy");
  EXPECT_THAT(scaled, is_array(kFloat32, {2, 2}, {2, 6, 6, 12}));
  EXPECT_THAT(load_npy(folder / "new/out/difference.npy"), is_array(kFloat32, {2, 2}, {0, 1, 2, 3}));
  EXPECT_THAT(output_of("run model.ndg -i a=a.npy -i b=b.npy"), HasSubstr("scaled:\n" + to_string(scaled)));
}

TEST_F(Command, RunExplainsBadInputsAndWritesNothing) {
  expect_failure("run model.ndg -o out -i a=a.npy", 1, "'b' is missing");
  expect_failure("run model.ndg -o out -i c=a.npy", 1, "no input 'c'; it takes 'a', 'b'");
  expect_failure("run model.ndg -o out -i a=b.npy -i b=b.npy", 1, "must be float32[?,2], not float32[]");
  expect_failure("run model.ndg -o out -i a=a.npy -i a=a.npy", 1, "given twice");
  expect_failure("run model.ndg -o out -i a.npy", 1, "NAME=FILE.npy");
  expect_failure("run model.ndg -o out -i a=gone.npy", 1, "gone.npy");
  expect_failure("run model.ndg -o out -i a=a.npy -i b=b.npy --threads -3", 1, "-3");
  expect_failure("run model.ndg -o a.npy/out -i a=a.npy -i b=b.npy", 1, "can't make the folder");
  EXPECT_THAT(folder.entries(), testing::ElementsAre("a.npy", "b.npy", "model.ndg"));
}

TEST_F(Command, OutputNamesStayInsideTheFolderAndOffTheTerminal) {
  save_copier(kFloat32, {"../up", "dense/y", "dense%2Fy", "bell\a"});
  EXPECT_THAT(output_of("run copier.ndg -i b.npy -o out"), testing::Not(HasSubstr("\a")));
  for (const char* file : {"..%2Fup.npy", "dense%2Fy.npy", "dense%252Fy.npy", "bell%07.npy"}) {
    EXPECT_THAT(load_npy(folder / "out" / file), is_array(kFloat32, {}, {1}));
  }
  EXPECT_THAT(folder.entries(), testing::ElementsAre("a.npy", "b.npy", "copier.ndg", "model.ndg", "out"));
  EXPECT_THAT(output_of("inspect copier.ndg"), HasSubstr("bell%07"));
}

TEST_F(Command, AnErrorKeepsAFilesNamesOffTheTerminal) {
  save_copier(kFloat32, {"red\x1b[31m\xc2\x9b"});
  expect_failure("run copier.ndg -i b.npy --output y", 1, "red%1B[31m%C2%9B");
}

TEST_F(Command, RunTakesInputsFromAnArchiveByName) {
  const NDArray a = load_npy(folder / "a.npy");
  save_npz(folder / "both.npz", {{"a", a}, {"b", NDArray::scalar(2.0F)}});
  output_of("run model.ndg -i both.npz -o out");
  EXPECT_THAT(load_npy(folder / "out/difference.npy"), is_array(kFloat32, {2, 2}, {-1, 0, 1, 2}));
  save_npz(folder / "some.npz", {{"a", a}, {"labels", a}});
  EXPECT_EQ(run("run model.ndg -i some.npz -i b=b.npy"), 0);
  EXPECT_THAT(err, HasSubstr("'labels' in some.npz is no input"));
  expect_failure("run model.ndg -i both.npz -i b=b.npy", 1, "'b' is given twice");
  expect_failure("run model.ndg -i a=both.npz", 1, "use --input both.npz");
}

TEST_F(Command, NamesAndFilesMayHoldAnEqualsSign) {
  Graph::trace({{"k=v", kFloat32, {}}}, {"y"}, [](ArraySpan in) { return Arrays{in[0] + 6}; }).save(folder / "odd.ndg");
  std::filesystem::copy_file(folder / "b.npy", folder / "step=1.npy");
  for (const char* input : {"k=v=b.npy", "k=v=step=1.npy", "step=1.npy"}) {
    EXPECT_THAT(output_of(text("run odd.ndg -i ", input)), HasSubstr("7"));
  }
}

TEST_F(Command, AnInputOfAnotherTypeIsConvertedOnlyIfNoValueChanges) {
  const auto converts = [&](const NDArray& value, DataType dtype) {
    save_npy(folder / "x.npy", value);
    save_copier(dtype, {"y"});
    return run("run copier.ndg -i x.npy -o out") == 0;
  };
  EXPECT_TRUE(converts(NDArray::scalar(int64_t{-7}), kInt32));
  EXPECT_THAT(err, HasSubstr("'x' is converted from int64 to int32"));
  EXPECT_THAT(load_npy(folder / "out/y.npy"), is_array(kInt32, {}, {-7}));
  EXPECT_TRUE(converts(NDArray::scalar(0.5), kFloat32));
  EXPECT_TRUE(converts(NDArray::scalar(std::nan("")), kFloat32));
  EXPECT_TRUE(converts(NDArray::scalar(true), kInt64));
  EXPECT_FALSE(converts(NDArray::scalar(0.1), kFloat32));
  EXPECT_THAT(err, AllOf(HasSubstr("must be float32"), HasSubstr("holds float64"), HasSubstr("value 0.1")));
  EXPECT_FALSE(converts(NDArray::scalar(int64_t{-1}), kUInt64));
  EXPECT_FALSE(converts(NDArray::scalar(2), kBool));
  EXPECT_FALSE(converts(NDArray::scalar(std::nan("")), kInt32));
  EXPECT_FALSE(converts(NDArray::scalar((int64_t{1} << 53) + 1), kFloat64));
  EXPECT_THAT(err, HasSubstr("9007199254740993"));
}

TEST_F(Command, BFloat16TravelsAsFloat32) {
  save_copier(kBFloat16, {"y"});
  output_of("run copier.ndg -i b.npy -o out");
  EXPECT_THAT(load_npy(folder / "out/y.npy"), is_array(kFloat32, {}, {1}));
}

TEST_F(Command, OutputThatCantBeWrittenIsAFailure) {
  for (const char* arguments : {"info", "ops --json", "--help"}) expect_failure(text(arguments, " >&-"), 1, "write");
}

TEST_F(Command, AGraphWithAUsersOpRunsOnceItsLibraryIsGiven) {
  load_ops_library(CUBE_LIBRARY);
  Graph::trace({{"a", kFloat32, {2, 2}}}, {"y"}, [](ArraySpan in) {
    return call_op("test_cube", in);
  }).save(folder / "cube.ndg");
  expect_failure("run cube.ndg -i a.npy", 1, "test_cube");
  expect_failure("run cube.ndg -i a.npy --ops-library none.so", 1, "none.so");
  EXPECT_THAT(output_of("run --ops-library '" CUBE_LIBRARY "' cube.ndg -i a.npy"), HasSubstr("64"));
  EXPECT_THAT(output_of("inspect cube.ndg --ops-library '" CUBE_LIBRARY "'"), HasSubstr("test_cube"));
  EXPECT_THAT(output_of("ops test_cube_bp --ops-library '" CUBE_LIBRARY "'"), HasSubstr("grad_x"));
}

}  // namespace
}  // namespace ndops::test
