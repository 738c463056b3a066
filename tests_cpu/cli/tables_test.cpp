#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "command.h"

namespace ndops::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Tables : public Command {
 protected:
  /// A fruit follows from its size and colour, and its price from both. Some sizes are missing.
  Tables() {
    std::mt19937 random(1);
    std::string table = "id,size,colour,fruit,price\n";
    for (int row = 0; row < 120; ++row) {
      const auto size = static_cast<double>(random() % 100) / 10;
      const bool is_red = random() % 2 == 0;
      const char* const red_fruit = size < 5 ? "cherry" : "apple";
      table += text(row, ",", !is_red && row % 20 == 0 ? "" : text(size), is_red ? ",red," : ",green,",
                    is_red ? red_fruit : "lime", ",", 1000 + (is_red ? 100 * size : 0), "\n");
    }
    write("a.csv", table);
  }

  void write(const char* name, std::string_view contents) const { write_file(folder / name, contents); }
  void succeed(std::string_view arguments) { ASSERT_EQ(run(arguments), 0) << arguments << "\n" << err; }
  void refuse(std::string_view arguments, const char* cause, int status = 1) {
    EXPECT_EQ(run(arguments), status) << arguments;
    EXPECT_THAT(err, HasSubstr(cause)) << arguments;
  }

  /// Without trial models, which take most of the time.
  void train(std::string_view arguments) { succeed(text("train ", arguments, " --l2 0.001 --epochs 60 -o m.ndg")); }

  CsvTable predict(std::string_view table, std::string_view flags = "") {
    write("new.csv", table);
    succeed(text("predict m.ndg new.csv -o out.csv ", flags));
    return CsvTable::read(folder / "out.csv", {.header = true, .dtype = kFloat64});
  }

  static std::vector<std::string> labels(const CsvTable& table) {
    std::vector<std::string> result;
    for (const double code : table.values(0))
      result.push_back(table.columns()[0].categories.at(static_cast<std::size_t>(code)));
    return result;
  }

  nlohmann::json description() const {
    return nlohmann::json::parse(Graph::load(folder / "m.ndg").metadata().at("ndops.table"));
  }

  /// A linear model, and samples whose class is the place of their greater number, in each format.
  void write_model_and_samples() const {
    build_model({{"x", kFloat32, {-1, 2}}}, {"logits"}, [](Layers& layers, ArraySpan in) {
      return Arrays{layers.dense("out", in[0], 2)};
    }).save(folder / "linear.ndg");
    std::vector<float> x;
    std::vector<int64_t> y;
    std::string idx("\0\0\x08\x02\0\0\0\x28\0\0\0\x02", 12);
    std::string both = "a,b,side\n";
    std::string sides = "side\n";
    for (int row = 0; row < 40; ++row) {
      y.push_back(row % 2);
      const int left = (row % 5) + (row % 2 == 0 ? 6 : 0);
      const int right = (row % 3) + (row % 2 == 0 ? 0 : 6);
      x.insert(x.end(), {static_cast<float>(left), static_cast<float>(right)});
      idx += {static_cast<char>(left), static_cast<char>(right)};
      both += text(left, ",", right, row % 2 == 0 ? ",left\n" : ",right\n");
      sides += row % 2 == 0 ? "left\n" : "right\n";
    }
    save_npy(folder / "x.npy", NDArray::of({40, 2}, x));
    save_npy(folder / "y.npy", NDArray::vector(y));
    save_npz(folder / "xy.npz", {{"x", NDArray::of({40, 2}, x)}, {"y", NDArray::vector(y)}});
    write("x.idx", idx);
    write("xy.csv", both);
    write("y.csv", sides);
  }
};

TEST_F(Tables, DataShowsWhatWasUnderstood) {
  write("b.csv", "Report\n\nmass;pet\n1,5;cat\n;dog\n2,5;cat\n");
  succeed("data b.csv");
  EXPECT_THAT(out, AllOf(HasSubstr("3 rows, 2 columns"), HasSubstr("semicolon, decimal: comma, header: line 3"),
                         ContainsRegex("1 +mass +number +2 +1 +2 +1.5 +2.5\n"), HasSubstr("cat (2), dog (1)")));
  EXPECT_THAT(err, HasSubstr("starts on line 3"));
  succeed("data b.csv --label pet --missing drop --skip_lines 2");
  EXPECT_THAT(out, HasSubstr("2 samples of 1 feature"));
  write("c.csv", "a;b\n1;1.234\n");
  refuse("data c.csv", "line 2, column 2");
  succeed("data c.csv --decimal comma --header");
  refuse("data c.csv --decimal maybe", "--decimal", 2);
}

TEST_F(Tables, DefaultFlagsLearnClassesAndGiveLabelsWithProbabilities) {
  succeed("train a.csv --target fruit --ignore price -o m.ndg");
  EXPECT_THAT(out, AllOf(StartsWith("3 classes of 'fruit'"), HasSubstr("held-out"), Not(HasSubstr("\r"))));
  EXPECT_THAT(err, AllOf(HasSubstr("'id'"), HasSubstr("'size' is missing")));
  const CsvTable result = predict("size,colour\n1,red\n9,red\n,green\n");
  EXPECT_THAT(read_file(folder / "out.csv"),
              StartsWith("fruit,probability_apple,probability_cherry,probability_lime\n"));
  EXPECT_THAT(labels(result), ElementsAre("cherry", "apple", "lime"));
  EXPECT_NEAR(result.values(1)[0] + result.values(2)[0] + result.values(3)[0], 1, 1e-6);
}

TEST_F(Tables, ARegressionAnswersInTheTargetsUnits) {
  train("a.csv --target price --features size,colour --hidden 64,32");
  EXPECT_EQ(Graph::load(folder / "m.ndg").weights().at("hidden2.weight").spec(), (ArraySpec{kFloat32, {64, 32}}));
  EXPECT_THAT(predict("size,colour\n8,red\n3,green\n").values(0),
              ElementsAre(DoubleNear(1800, 40), DoubleNear(1000, 40)));
  EXPECT_EQ(predict("size,colour\n").row_count(), 0);
}

TEST_F(Tables, ColumnsAreFoundByNameAndAnAbsentOneIsNamed) {
  train("a.csv --target fruit --ignore price");
  predict("size,colour\n1.5,red\n7,green\n");
  const std::string expected = read_file(folder / "out.csv");
  predict("Colour;remark;fruit;size\nRED;1;;1,5\ngreen;see above;pear;7\n");
  EXPECT_EQ(read_file(folder / "out.csv"), expected);
  EXPECT_EQ(output_of("predict m.ndg new.csv"), expected);
  predict("size %,colour\n1.5,red\n");
  EXPECT_THAT(err, HasSubstr("'size %' was taken as the model's 'size'"));

  EXPECT_EQ(predict("size,colour\n2,blue\n3,\n4,7\n").row_count(), 3);
  EXPECT_THAT(err, HasSubstr("line 2, column 2 ('colour'): 'blue' was rare or unseen"));
  write("new.csv", "size,shade\n1,red\n");
  refuse("predict m.ndg new.csv", "no column 'colour'");
  write("new.csv", "size,colour\nbig,red\n");
  refuse("predict m.ndg new.csv", "line 2, column 1 ('size'): 'big'");
  refuse("predict model.ndg new.csv", "wasn't trained on a table");
  refuse("predict m.ndg new.csv -o new.csv", "replace an input");
}

TEST_F(Tables, ATableWithoutAHeaderIsMatchedByPosition) {
  write("b.csv", "no,1\nyes,9\nno,2\nyes,8\n");
  train("b.csv --target 1");
  EXPECT_THAT(labels(predict("8.5\n1.5\n")), ElementsAre("yes", "no"));
  EXPECT_THAT(err, HasSubstr("taken to lack the target, column 1"));
  EXPECT_THAT(labels(predict("?,8.5\n")), ElementsAre("yes"));
  write("new.csv", "1,2,3\n");
  refuse("predict m.ndg new.csv", "has 3 columns");
}

TEST_F(Tables, ScalingAndCategoriesComeFromTheTrainingRowsAlone) {
  write("b.csv", "x,kind,y\n1,a,10\n3,b,30\n,a,20\n1000,c,\n");
  write("v.csv", "y,kind,x\n500,d,500\n");
  train("b.csv --target y --validation v.csv");
  EXPECT_THAT(err, HasSubstr("1 row(s) of 'b.csv' were left out"));
  const nlohmann::json kept = description();
  EXPECT_EQ(kept["features"][0]["mean"], 2);
  EXPECT_EQ(kept["features"][0]["deviation"], 1);
  EXPECT_EQ(kept["features"][1]["categories"], (std::vector<std::string>{"a", "b"}));
  EXPECT_EQ(kept["target"]["mean"], 20);

  write("b.csv", "x,y\n1,1.5\n10,2.5\n100,3.5\n");
  train("b.csv --target y --validation-share 0.3");
  EXPECT_THAT(description()["features"][0]["mean"].get<double>(), testing::AnyOf(5.5, 50.5, 55));
}

TEST_F(Tables, TheTaskFollowsTheTargetUnlessItIsGiven) {
  std::string table = "x,grade\n";
  for (int row = 0; row < 30; ++row) table += text(row % 3, ".5,0", (row % 3) + 7, "\n");
  write("b.csv", table);
  train("b.csv --target grade");
  EXPECT_THAT(err, HasSubstr("task=regression"));
  predict("x\n2.5\n");
  EXPECT_THAT(read_file(folder / "out.csv"), HasSubstr("\n09,"));
  train("b.csv --target grade --task regression");
  EXPECT_THAT(predict("x\n2.5\n").values(0), ElementsAre(DoubleNear(9, 0.2)));
  refuse("train a.csv --target fruit --task regression -o m.ndg", "line 2, column 4");
}

TEST_F(Tables, NamesAndLabelsStayTextInTheOutput) {
  write("b.csv", "x,@kind\n1,\"=SUM(1,\"\"2\"\")\"\n5,-1\n9,+a\n");
  train("b.csv --target @kind");
  predict("x\n1\n5\n9\n");
  EXPECT_THAT(read_file(folder / "out.csv"),
              AllOf(StartsWith("'@kind,probability_+a,"), HasSubstr("\n\"'=SUM(1,\"\"2\"\")\","), HasSubstr("\n-1,"),
                    HasSubstr("\n'+a,")));
}

TEST_F(Tables, WrongRequestsAreRefusedBeforeTraining) {
  refuse("train a.csv -o m.ndg", "--target", 2);
  refuse("train a.csv --target fruit --epochs many -o m.ndg", "--epochs", 2);
  refuse("train a.csv --target fruits -o m.ndg", "'fruit'");
  refuse("train a.csv --target fruit --hidden 8,-1 -o m.ndg", "-1");
  refuse("train a.csv --target fruit --validation-share 1 -o m.ndg", "below 1");
  refuse("train a.csv --target fruit -o nowhere/m.ndg", "no folder");
  refuse("train a.csv --target fruit -o a.csv", "replace an input");
  refuse("train a.csv --target fruit --metrics-file a.csv -o m.ndg", "replace an input");
  write("b.csv", "x,same\n1,a\n2,a\n");
  refuse("train b.csv --target same -o m.ndg", "only one value");
  refuse("train b.csv --target x -o m.ndg", "no column to learn from");
}

TEST_F(Tables, ASpoiledDescriptionIsRefused) {
  train("a.csv --target fruit");
  const auto expect_refusal = [&](const char* pointer, const nlohmann::json& value, const char* cause) {
    nlohmann::json spoiled = description();
    spoiled[nlohmann::json::json_pointer(pointer)] = value;
    const Graph model = Graph::load(folder / "m.ndg").with_metadata({{"ndops.table", spoiled.dump()}});
    EXPECT_TRUE(throws_error([&] { predict_table(model, folder / "a.csv"); }, {cause})) << pointer;
  };
  expect_refusal("/version", 2, "version 2");
  expect_refusal("/features/0/position", -1, "position");
  expect_refusal("/features/0/deviation", 0, "deviation");
  expect_refusal("/features/0/marks_missing", false, "features");
  expect_refusal("/features/1/shares", {1}, "shares");
  expect_refusal("/target", {{"name", "y"}, {"position", 0}, {"marks_missing", false}, {"mean", 0}, {"deviation", 1}},
                 "scores");
}

TEST_F(Tables, ATablesModelTrainsOnWithItsOwnEncodings) {
  succeed("train a.csv --target fruit --ignore price --l2 0 --epochs 1 -q -o first.ndg");
  EXPECT_EQ(out, "");
  train("first.ndg --data a.csv");
  EXPECT_THAT(labels(predict("size,colour\n1,red\n9,red\n")), ElementsAre("cherry", "apple"));
}

TEST_F(Tables, AnyModelTrainsAlikeOnEachFormat) {
  write_model_and_samples();
  const std::string common =
      "train linear.ndg --loss cross_entropy --epochs 30 --learning-rate 0.1 --validation-share 0.25 ";
  succeed(common + "--data x.npy --labels y.npy -o expected.ndg");
  EXPECT_THAT(out, ContainsRegex("on 30 samples; validation loss [^\n]*accuracy 100.00%"));
  for (const char* data :
       {"xy.npz --key x --label-key y", "x.idx --labels y.csv", "xy.csv --target side", "xy.csv --label 3",
        "xy.csv --ignore side --labels y.npy", "x.npy --labels xy.csv --target side"}) {
    succeed(text(common, "-o m.ndg --data ", data));
    EXPECT_TRUE(read_file(folder / "m.ndg") == read_file(folder / "expected.ndg")) << data;
  }
  refuse("train linear.ndg --data x.npy --labels y.npy -o m.ndg", "cross_entropy");
  succeed("train linear.ndg --data x.npy --labels x.npy --loss mse --standardize -o m.ndg");
}

TEST_F(Tables, AValidationFileNumbersItsClassesAsTheTrainingFileDoes) {
  write_model_and_samples();
  write("v.csv", "a,b,side\n0,7,right\n1,8,right\n");
  succeed(
      "train linear.ndg --data xy.csv --target side --validation v.csv --loss cross_entropy --epochs 30 "
      "--learning-rate 0.1 -o m.ndg");
  EXPECT_THAT(out, ContainsRegex("samples; validation loss [^\n]*accuracy 100.00%"));
}

TEST_F(Tables, ACheckpointIsResumedToTheUnbrokenRunsWeights) {
  write_model_and_samples();
  for (const char* common : {"train linear.ndg --data x.npy --labels y.npy --loss cross_entropy ",
                             "train a.csv --target fruit --l2 0 --schedule constant "}) {
    std::filesystem::remove(folder / "state.ndg");
    succeed(text(common, "--epochs 4 -o expected.ndg"));
    succeed(text(common, "--epochs 2 --checkpoint state.ndg -o m.ndg"));
    succeed(text(common, "--epochs 4 --checkpoint state.ndg --metrics-file metrics.csv -o m.ndg"));
    EXPECT_THAT(out, AllOf(HasSubstr("epoch 3/4"), Not(HasSubstr("epoch 2/4"))));
    EXPECT_EQ(CsvTable::read(folder / "metrics.csv").row_count(), 4);
    const NamedArrays expected = Graph::load(folder / "expected.ndg").weights();
    for (const auto& [name, weight] : Graph::load(folder / "m.ndg").weights())
      EXPECT_THAT(weight, equals_array(expected.at(name)));
  }
}

TEST_F(Tables, ACheckpointOfAnotherTableIsRefused) {
  write("b.csv", "x,y\n1,1.5\n2,2.5\n3,3.5\n");
  train("b.csv --target y --checkpoint state.ndg");
  write("b.csv", "x,y\n1,30.5\n2,20.5\n3,10.5\n");
  refuse("train b.csv --target y --checkpoint state.ndg -o m.ndg", "trained on other rows");
}

TEST_F(Tables, LabelsThatFallTogetherAreNoted) {
  write("b.csv", "x,code\n1,1.1\n2,1.10\n3,2\n");
  train("b.csv --target code --task classes");
  EXPECT_THAT(err, HasSubstr("one class, such as '1.1' and '1.10'"));
}

TEST_F(Tables, AValidationFilesColumnsFollowTheTrainingFilesByName) {
  write_model_and_samples();
  write("v.csv", "side,b,a\nright,7,0\nleft,1,8\n");
  succeed(
      "train linear.ndg --data xy.csv --target side --validation v.csv --loss cross_entropy --epochs 30 "
      "--learning-rate 0.1 -o m.ndg");
  EXPECT_THAT(out, ContainsRegex("samples; validation loss [^\n]*accuracy 100.00%"));
}

TEST_F(Tables, ClassesOfMinusOneAndOneAreNotTakenForTheirOwnNumbers) {
  write_model_and_samples();
  write("b.csv", "a,b,side\n7,0,-1\n0,7,1\n");
  succeed("train linear.ndg --data b.csv --target side --loss cross_entropy -o m.ndg");
  EXPECT_THAT(err, HasSubstr("the classes, from 0, are -1, 1"));
}

TEST_F(Tables, OnlyALaunchersFirstProcessPrintsAndWrites) {
  train("a.csv --target fruit");
  const std::string second =
      text("cd '", folder.path().string(), "' && OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=1 '" NDOPS_CLI "' ");
  EXPECT_EQ(std::system((second + "predict m.ndg a.csv -o out.csv >log 2>&1").c_str()), 0);
  EXPECT_EQ(read_file(folder / "log"), "");
  EXPECT_FALSE(std::filesystem::exists(folder / "out.csv"));
}

TEST_F(Tables, EveryOptionOfTheLibraryIsAFlag) {
  const std::string help = output_of("train --help");
  for (const auto& options : {TrainOptions::describe(), CsvOptions::describe()}) {
    for (auto [name, meaning] : options) {
      std::ranges::replace(name, '_', '-');
      EXPECT_THAT(help, HasSubstr("--" + name + " "));
    }
  }
}

}  // namespace
}  // namespace ndops::test
