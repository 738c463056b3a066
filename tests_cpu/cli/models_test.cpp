#include <nlohmann/json.hpp>

#include "command.h"

namespace ndops::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// Adds the files of tests_cpu/small_models, and models that the tests trace.
class Models : public Command {
 protected:
  Models() {
    std::filesystem::copy_file(SMALL_MODELS "/affine.onnx", folder / "affine.onnx");
    std::filesystem::copy_file(SMALL_MODELS "/scaling.fb", folder / "scaling.fb");
    save_npy(folder / "x.npy", NDArray::of<float>({1, 2}, {3, 8}));
  }

  void expect_lines(std::string_view arguments, std::initializer_list<const char*> patterns) {
    output_of(arguments);
    for (const char* pattern : patterns) EXPECT_THAT(out, ContainsRegex(pattern)) << arguments;
  }

  /// A decoder's inputs. It fails on any token but 0.
  void save_decoder() const {
    const std::vector<ValueInfo> inputs = {{"tokens", kInt64, {-1, -1}, {"batch", "length"}},
                                           {"past", kFloat32, {-1, -1}, {"batch", "past_length"}},
                                           {"attention_mask", kInt64, {-1, -1}, {"batch", "past_length + length"}}};
    Graph::trace(inputs, {"y", "mask"}, [](ArraySpan in) {
      return Arrays{call_op("gather", {NDArray::ones({1, 4}), in[0]})[0], in[1] * reduce_sum(in[2])};
    }).save(folder / "decoder.ndg");
  }

  /// Squares a number's magnitude until it reaches 100.
  static Graph squarer() {
    return Graph::trace({{"n", kFloat32, {}}}, {"y"}, [](ArraySpan in) {
      const auto square = [](ArraySpan state) {
        return cond(
            state[0] > 1, [&](ArraySpan) { return Arrays{state[0] * state[0]}; },
            [&](ArraySpan) { return Arrays{state[0] + 2}; });
      };
      return while_loop([](ArraySpan state) { return state[0] < 100; }, square, in);
    });
  }
};

TEST_F(Models, RunOpensOnnxAndSameDiffFilesWhateverTheyAreCalled) {
  std::filesystem::rename(folder / "affine.onnx", folder / "affine");
  output_of("run affine -i x.npy -o out");
  EXPECT_THAT(load_npy(folder / "out/y.npy"), is_array(kFloat32, {1, 2}, {2, 4}));
  output_of("run scaling.fb -i x=x.npy -i label=x.npy --output loss -o out");
  EXPECT_THAT(load_npy(folder / "out/loss.npy"), is_array(kFloat32, {1, 2}, {9, 256}));
  expect_failure("run x.npy", 1, "x.npy");
}

TEST_F(Models, RunGivesAnyNamedValuesInOrderFromTheInputsThatTheyNeed) {
  expect_lines("run affine.onnx -i x.npy --output sum --output product --output sum", {"^sum:.*4.*product:.*3.*16"});
  EXPECT_THAT(out, AllOf(Not(HasSubstr("y:")), Not(ContainsRegex("sum:.*sum:"))));
  expect_lines("run scaling.fb -i x.npy --output loss", {"36.*576"});
  expect_lines("run model.ndg -i x.npy --output scaled", {"6.*24"});
  expect_failure("run model.ndg -i a=x.npy --output difference", 1, "'b' is missing");
  expect_failure("run affine.onnx -i x=x.npy --output z -o out", 1, "'z'");
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
}

TEST_F(Models, CheckNanNamesTheFirstNodeThatGivesOne) {
  save_npy(folder / "negative.npy", NDArray::of<float>({1, 2}, {-3, 8}));
  EXPECT_THAT(output_of("run affine.onnx -i negative.npy"), HasSubstr("nan"));
  expect_failure("run affine.onnx -i negative.npy --check-nan", 1, "'root'");
  EXPECT_THAT(err, HasSubstr("NaN"));
  EXPECT_EQ(output_of("run affine.onnx -i x.npy --check-nan"), output_of("run affine.onnx -i x.npy"));
}

TEST_F(Models, PassesCanBeSwitchedOffWithoutChangingResults) {
  const std::string expected = output_of("run affine.onnx -i x.npy");
  for (const char* passes : {"all", "fold_constants,merge_repeats,drop_unused,reuse_memory --disable run_in_place",
                             "keep_weight_results,prepare_weights,replay_on_device"}) {
    EXPECT_EQ(output_of(text("run --disable ", passes, " affine.onnx -i x.npy")), expected);
  }
  Graph::trace({{"x", kFloat32, {2}}}, {"y"}, [](ArraySpan in) {
    return Arrays{exp(in[0]) + exp(in[0])};
  }).save(folder / "repeats.ndg");
  expect_lines("inspect repeats.ndg", {"kernel calls +1 "});
  expect_lines("inspect repeats.ndg --disable fuse_elementwise", {"kernel calls +2 "});
  expect_lines("inspect repeats.ndg --disable fuse_elementwise,merge_repeats", {"kernel calls +3 "});
  expect_lines("bench repeats.ndg --runs 1 --profile --disable all", {"total +3 "});
}

TEST_F(Models, ConvertWritesAnNdgFileThatGivesTheSameResults) {
  expect_lines("convert affine.onnx -o affine.ndg", {"^affine.ndg +[0-9]+ bytes"});
  EXPECT_EQ(read_file(folder / "affine.ndg").substr(4, 3), "NDG");
  EXPECT_EQ(output_of("run affine.ndg -i x.npy"), output_of("run affine.onnx -i x.npy"));
  output_of("convert scaling.fb scaling.ndg");
  output_of("convert scaling.ndg scaling.ndg");
  EXPECT_EQ(output_of("inspect scaling.ndg --weights --values"), output_of("inspect scaling.fb --weights --values"));
}

TEST_F(Models, ConvertThatFailsLeavesEveryFileAsItWas) {
  std::filesystem::copy_file(folder / "scaling.fb", folder / "scaling.bin");
  write_file(folder / "cut.onnx", read_file(folder / "affine.onnx").substr(0, 100));
  const std::vector<std::string> before = folder.entries();
  expect_failure("convert cut.onnx new.ndg", 1, "cut.onnx");
  expect_failure("convert model.ndg affine.onnx", 1, "only .ndg");
  expect_failure("convert scaling.bin ./scaling.bin", 1, "the model itself");
  expect_failure("convert affine.onnx nowhere/new.ndg", 1, "nowhere/new.ndg");
  expect_failure("convert affine.onnx one.ndg -o two.ndg", 2, "--output");
  EXPECT_EQ(folder.entries(), before);
  EXPECT_EQ(read_file(folder / "scaling.bin"), read_file(folder / "scaling.fb"));
}

TEST_F(Models, InspectSummarisesAModel) {
  expect_lines("inspect affine.onnx",
               {"x +float32\\[batch,2\\] +required", "y +float32\\[batch,2\\]", "purpose +an example",
                "description +Two lines\n", "3 calls", "onnx.MatMul +1", "for x +float32\\[1,2\\]", "complete +yes"});
  expect_lines("inspect scaling.fb",
               {"Losses:\n  loss\n", "Parameters: 1 array, 2 values, 8 bytes", "label +float32\\[\\?,2\\] +optional",
                "Constants: 1 array", "Updater state: 1 array"});
  expect_failure("inspect missing.ndg", 1, "missing.ndg");
}

TEST_F(Models, InspectPutsTheMostFrequentOpFirst) {
  Graph::trace({{"x", kFloat32, {2}}}, {"y"}, [](ArraySpan in) {
    return Arrays{tanh(tanh(exp(in[0])))};
  }).save(folder / "chain.ndg");
  expect_lines("inspect chain.ndg", {"tanh +2\n  exp +1\n"});
}

TEST_F(Models, InspectListsWeightsAndValuesOnlyOnRequest) {
  EXPECT_THAT(output_of("inspect affine.onnx"), AllOf(Not(HasSubstr("float32[2,2]")), Not(HasSubstr("product"))));
  expect_lines("inspect affine.onnx --weights --values", {"w +float32\\[2,2\\]", "Values:.*  product\n"});
}

TEST_F(Models, InspectPlansForTheShapesThatAreGiven) {
  for (const char* option : {"--dim batch=4096", "--shape x=4096,2", "--shape '4096, 2'"}) {
    expect_lines(text("inspect affine.onnx --disable run_in_place ", option),
                 {"for x +float32\\[4096,2\\]", "memory +[0-9]{5} bytes \\(.*KiB"});
  }
  save_decoder();
  expect_lines("inspect decoder.ndg", {"for tokens +int64\\[1,1\\]", "for attention_mask +int64\\[1,2\\]"});
  expect_lines("inspect decoder.ndg --shape tokens=3,5 --dim past_length=0",
               {"for past +float32\\[3,0\\]", "for attention_mask +int64\\[3,5\\]"});
  expect_lines("inspect model.ndg --shape b=", {"for b +float32\\[\\]"});
}

TEST_F(Models, AMaskWithoutATellingAxisCoversTheCacheAndTheTokens) {
  const auto save = [&](const char* cache, const char* mask_axis) {
    const std::vector<ValueInfo> inputs = {{"input_ids", kInt64, {1, -1}, {"", "s1"}},
                                           {"attention_mask", kInt64, {1, -1}, {"", mask_axis}},
                                           {cache, kFloat32, {1, 2, -1, 4}, {"", "", "s2", ""}}};
    Graph::trace(inputs, {"y"}, [](ArraySpan in) {
      return Arrays{reduce_sum(in[0]) + reduce_sum(in[1]) + reduce_sum(in[2])};
    }).save(folder / "step.ndg");
  };
  const auto expect_mask = [&](const char* options, int length) {
    EXPECT_THAT(output_of(text("inspect step.ndg ", options)),
                ContainsRegex(text("for attention_mask +int64\\[1,", length, "\\]")));
  };
  save("past.0.key", "s3");
  expect_mask("", 2);
  expect_mask("--shape input_ids=1,5 --dim s2=3", 8);
  expect_mask("--dim s3=7", 7);
  expect_mask("--shape attention_mask=1,6", 6);
  save("past.0.key", "s1");
  expect_mask("", 1);
  save("memory", "s3");
  expect_mask("", 1);
}

TEST_F(Models, RunNamesTheOptionThatGivesAMissingInput) {
  expect_failure("run affine.onnx", 1, "input 'x' is missing; give it with --input x=FILE.npy\n");
  expect_failure("run model.ndg", 1, "--input a=FILE.npy. The model needs 1 more");
}

TEST_F(Models, InspectSaysWhenAPlanEndsEarly) {
  squarer().save(folder / "squarer.ndg");
  expect_lines("inspect squarer.ndg", {"graph.while +1", "graph.if +1", "complete +no"});
}

TEST_F(Models, AFailureToPlanHidesNothingElse) {
  Graph::trace({{"x", kFloat32, {-1}}}, {"y"}, [](ArraySpan in) {
    return Arrays{in[0].reshape({-1, 2})};
  }).save(folder / "pairs.ndg");
  expect_lines("inspect pairs.ndg", {"Outputs:", "Constants:", "none: .*reshape", "--shape"});
  expect_lines("inspect pairs.ndg --shape 4", {"complete +yes"});
  EXPECT_EQ(run("inspect pairs.ndg --shape 3"), 1);
  EXPECT_THAT(out, HasSubstr("Outputs:"));
  EXPECT_THAT(err, HasSubstr("reshape"));
  expect_failure("bench pairs.ndg", 1, "reshape");
  EXPECT_THAT(err, ContainsRegex("inputs were:\n  x +float32\\[1\\].*--shape"));
}

TEST_F(Models, WrongShapeOptionsAreExplained) {
  expect_failure("bench affine.onnx --dim size=2", 1, "no input has an axis named 'size'; there are 'batch'");
  expect_failure("bench model.ndg --dim batch=2", 1, "use --shape");
  expect_failure("bench affine.onnx --dim batch", 1, "as in batch=8");
  expect_failure("bench affine.onnx --dim batch=1 --dim batch=2", 1, "given twice");
  expect_failure("bench affine.onnx --shape z=1", 1, "no input 'z'");
  expect_failure("bench affine.onnx --shape x=1,3", 1, "must be float32[?,2]");
  expect_failure("bench affine.onnx --shape x=1,2 -i x.npy", 1, "both a file and a --shape");
  expect_failure("bench affine.onnx --shape x=9223372036854775807,2", 1, "9223372036854775807");
  for (const char* shape : {"x=-1,2", "x=1,,2", "x=1x2", "x=99999999999999999999"}) {
    expect_failure(text("bench affine.onnx --shape ", shape), 1, "as in NAME=2,3");
  }
}

TEST_F(Models, BenchReportsLoadFirstRunAndPercentiles) {
  expect_lines("bench affine.onnx --runs 7 --threads 1 --dim batch=3",
               {"x +float32\\[3,2\\] +random", "cpu, 1 thread\n", "Load: +[0-9.]+ [um]?s", "First run: +[0-9]",
                "Warm runs: +7\n", "min .*, p50 .*, p90 .*, p99 .*, max ", "Throughput: +[0-9.]+ runs/s"});
  EXPECT_THAT(out, Not(HasSubstr("Profile")));
  expect_lines("bench affine.onnx --seconds 1e-9 --runs 1000 -i x.npy", {"Warm runs: +1\n", "from a file"});
  EXPECT_THAT(output_of("bench scaling.fb --output loss --runs 1"), Not(HasSubstr("label")));
  EXPECT_THAT(output_of("bench model.ndg --output scaled --runs 1"), Not(HasSubstr("  b ")));
  expect_failure("bench affine.onnx --device abacus", 1, "abacus");
}

TEST_F(Models, BenchMakesUpValidTokensAndMasksThatFitTheGivenInputs) {
  save_decoder();
  expect_lines("bench decoder.ndg --runs 1 -i past=a.npy --dim length=9",
               {"tokens +int64\\[2,9\\] +zeros", "attention_mask +int64\\[2,11\\] +ones"});
}

TEST_F(Models, AProfileHasARowForEachOpAndATraceWhateverTheNamesHold) {
  std::string model = read_file(folder / "affine.onnx");
  write_file(folder / "odd.onnx", model.replace(model.find("dense"), 5, "\"\\\n\xff\x01"));
  expect_lines("bench odd.onnx --runs 3 --profile --disable fuse_elementwise,fuse_layers",
               {"onnx.MatMul +1 +[0-9.]+ [um]?s +[0-9.]+%", "total +3 .*100.0%", "Trace: +odd.trace.json"});
  const nlohmann::json events = nlohmann::json::parse(read_file(folder / "odd.trace.json")).at("traceEvents");
  ASSERT_EQ(events.size(), 3);
  EXPECT_EQ(events[0].at("name").get<std::string>(), "\"\\\n\uFFFD\x01");
  EXPECT_EQ(events[2].at("name").get<std::string>(), "root");
  EXPECT_EQ(events[2].at("ph").get<std::string>(), "X");
  EXPECT_GE(events[2].at("ts").get<double>(), events[1].at("ts").get<double>());
  EXPECT_GE(events[2].at("dur").get<double>(), 0);

  output_of("bench affine.onnx --runs 1 --trace named.json");
  EXPECT_TRUE(nlohmann::json::accept(read_file(folder / "named.json")));
  EXPECT_EQ(run("bench affine.onnx --runs 1 --trace nowhere/named.json"), 1);
  EXPECT_THAT(err, HasSubstr("can't write 'nowhere/named.json'"));
}

TEST_F(Models, ThePictureLinksInputsWeightsNodesAndOutputs) {
  EXPECT_EQ(output_of("inspect model.ndg --dot"), R"(digraph ndops {
  node [shape=box];
  n0 [label="a\nfloat32[?,2]", shape=ellipse, style=filled, fillcolor=palegreen];
  n1 [label="b\nfloat32[]", shape=ellipse, style=filled, fillcolor=palegreen];
  n2 [label="scale\nfloat32[2]", shape=note];
  n3 [label="multiply\nfloat32[?,2]"];
  n4 [label="subtract\nfloat32[?,2]"];
  n5 [label="scaled\nfloat32[?,2]", shape=ellipse, style=filled, fillcolor=lightblue];
  n6 [label="difference\nfloat32[?,2]", shape=ellipse, style=filled, fillcolor=lightblue];
  n0 -> n3;
  n2 -> n3;
  n0 -> n4;
  n1 -> n4;
  n3 -> n5;
  n4 -> n6;
}
)");
}

TEST_F(Models, ThePictureNestsBranchesAndLoopsAsClusters) {
  const std::string picture = squarer().gradients("y", {"n"}).to_dot();
  EXPECT_THAT(picture, ContainsRegex("cluster_[0-9]+ \\{\n  label=\"function\"[^}]*\"condition\"[^}]*state 0[^}]*\\}"
                                     "[^}]*\"body\"[^}]*\"if_true\"[^}]*multiply[^}]*\\}[^}]*\"if_false\"[^}]*add"));
  EXPECT_THAT(picture, HasSubstr("\\nfloat32 100\""));
  EXPECT_EQ(std::ranges::count(picture, '{'), 6);
  EXPECT_EQ(std::ranges::count(picture, '}'), 6);
}

TEST_F(Models, NamesInThePictureStayText) {
  save_copier(kFloat32, {"\"]; evil [image=\"x\\", "\\N&lt;\n\x1b\xff\xed\xa0\x80\u00e9", std::string(100'000, 'z')});
  const std::string picture = output_of("inspect copier.ndg --dot");
  EXPECT_THAT(picture, HasSubstr(R"([label="\"]; evil [image=\"x\\\nfloat32[]")"));
  EXPECT_THAT(picture, HasSubstr("\\\\N&amp;lt;%0A%1B%FF%ED%A0%80\u00e9\\n"));
  EXPECT_THAT(picture, HasSubstr("zz...zz"));
  EXPECT_LT(picture.size(), 1000);
}

}  // namespace
}  // namespace ndops::test
