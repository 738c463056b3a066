#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::HasSubstr;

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
    EXPECT_THAT(err, HasSubstr(cause)) << arguments;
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

TEST_F(Command, HelpNamesEverySubcommandAndOption) {
  EXPECT_THAT(output_of("--help"), AllOf(HasSubstr("ops"), HasSubstr("inspect"), HasSubstr("run"), HasSubstr("info")));
  EXPECT_THAT(output_of("run --help"), AllOf(HasSubstr("--input"), HasSubstr("--output-dir"), HasSubstr("Example")));
  EXPECT_THAT(output_of("ops --help"), HasSubstr("--json"));
  EXPECT_EQ(output_of("--version"), text("ndops ", version(), "\n"));
}

TEST_F(Command, WrongUsageExitsWithTwo) {
  expect_failure("", 2, "inspect");
  expect_failure("frobnicate", 2, "frobnicate");
  expect_failure("inspect", 2, "MODEL");
  expect_failure("run model.ndg --threads many", 2, "--threads");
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
      EXPECT_THAT(out, HasSubstr(text("not available: ", status.description)));
    }
  }
}

TEST_F(Command, InspectShowsPortsWeightsAndOps) {
  output_of("inspect model.ndg");
  for (const char* line : {"a +float32\\[\\?,2\\]", "difference +float32\\[\\?,2\\]", "2 values, 8 bytes",
                           "scale +float32\\[2\\]", "2 calls", "multiply +1"}) {
    EXPECT_THAT(out, testing::ContainsRegex(line));
  }
  expect_failure("inspect missing.ndg", 1, "missing.ndg");
  expect_failure("inspect a.npy", 1, "not an .ndg");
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
