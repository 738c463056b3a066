// Values that come from outside ndops: NumPy's, in reference/, and the calls recorded from libnd4j.

#include <gtest/gtest.h>

#include <iostream>
#include <set>

#include "registry/cases.h"
#include "registry/selected_ops.h"

namespace ndops::test {
namespace {

const std::filesystem::path kFolder = NDOPS_SOURCE_DIR "/tests_cpu/registry";

const DeclarableOp* registered(const std::string& name) { return OpRegistrator::getInstance().getOperation(name); }

std::optional<std::string> fault_in_sum(const std::string& out) {
  return fault_in(parse_case(R"({"id":"1","op":"add","in":[{"dtype":"float32","shape":[3],"data":[100,1,"inf"]},)"
                             R"({"dtype":"float32","shape":[],"data":[0]}],"out":[)" +
                             out + "]}"));
}

TEST(CaseRunner, AllowsErrorsInProportionToTheLargestValue) {
  EXPECT_FALSE(fault_in_sum(R"({"dtype":"float32","shape":[3],"data":[100.01,1.001,"inf"]})"));
  EXPECT_TRUE(fault_in_sum(R"({"dtype":"float32","shape":[3],"data":[100,1.002,"inf"]})"));
}

TEST(CaseRunner, WantsTheRecordedCountTypesShapesAndInfinities) {
  EXPECT_TRUE(fault_in_sum(""));
  EXPECT_TRUE(fault_in_sum(R"({"dtype":"float64","shape":[3],"data":[100,1,"inf"]})"));
  EXPECT_TRUE(fault_in_sum(R"({"dtype":"float32","shape":[1,3],"data":[100,1,"inf"]})"));
  EXPECT_TRUE(fault_in_sum(R"({"dtype":"float32","shape":[3],"data":[100,1,"-inf"]})"));
  EXPECT_TRUE(fault_in_sum(R"({"dtype":"float32","shape":[3],"data":[100,1,"nan"]})"));
  EXPECT_TRUE(fault_in_sum(R"({"dtype":"float32","shape":[3],"data":[100,1,3e38]})"));
}

TEST(ReferenceCases, AllPass) {
  int count = 0;
  for (const Case& reference : load_cases(kFolder / "reference")) {
    if (!is_selected(find_op(reference.op))) continue;
    ++count;
    if (const auto fault = fault_in(reference)) ADD_FAILURE() << reference.id << " " << *fault;
  }
  std::cout << count << " reference cases\n";
}

TEST(ReferenceCases, CoverEveryOpThatIsNotDerived) {
  std::set<std::string> covered;
  for (const Case& reference : load_cases(kFolder / "reference")) covered.insert(reference.op);
  for (const DeclarableOp* const op : selected_ops()) {
    if (op->schema().uses_lists) continue;  // a case can't hold a list; tests_cpu/ops/ has their values
    EXPECT_TRUE(op->schema().tier == Tier::kDerived || covered.contains(op->getOpName()))
        << op->getOpName() << " has no case; add one to tools/reference_cases/ and run tools/make_reference_cases.py";
  }
}

class Libnd4j : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::is_directory(libnd4j_folder())) GTEST_SKIP() << why_libnd4j_is_skipped();
  }
};

TEST_F(Libnd4j, RecordedCallsGiveTheSameResultsApartFromTheListedDifferences) {
  std::set<std::string> differences;
  for (const Row& row : read_table(kFolder / "libnd4j_differences.tsv")) {
    EXPECT_FALSE(row.at("reason").empty() || row.at("evidence").empty()) << row.at("cases") << " isn't explained";
    for (const std::string& id : split(row.at("cases"), ' ')) differences.insert(id);
  }

  int passed = 0;
  int run = 0;
  std::set<std::string> ops_run;
  for (const Case& recorded : load_cases(libnd4j_folder() / "cases")) {
    const bool is_listed = differences.erase(recorded.id) > 0;
    if (!is_selected(find_op(recorded.op))) continue;
    const std::optional<std::string> fault = fault_in(recorded);
    ++run;
    ops_run.insert(recorded.op);
    passed += fault ? 0 : 1;
    if (fault && !is_listed) ADD_FAILURE() << recorded.id << " " << *fault;
    if (!fault && is_listed) ADD_FAILURE() << recorded.id << " is listed as a difference, but passes";
  }
  for (const std::string& id : differences) ADD_FAILURE() << id << " is listed, but is no case";
  std::cout << passed << "/" << run << " cases of " << ops_run.size() << " ops pass\n";
}

TEST_F(Libnd4j, OpsAreFoundByTheirNamesAliasesAndHashes) {
  const std::vector<Row> rows = read_table(libnd4j_folder() / "ops.tsv");
  ASSERT_FALSE(rows.empty());
  for (const Row& row : rows) {
    const std::string& name = row.at("name");
    const int64_t hash = std::stoll(row.at("hash"));
    EXPECT_EQ(op_hash(name), hash) << name;
    const DeclarableOp* const op = registered(name);
    for (const std::string& alias : split(row.at("aliases"), ' ')) {
      EXPECT_EQ(registered(alias), op) << alias << " is libnd4j's alias of " << name;
    }
    ASSERT_NE(op, nullptr) << name;
    EXPECT_EQ(op->getOpName(), name);
    EXPECT_EQ(op->getOpHash(), hash) << name;
    EXPECT_EQ(OpRegistrator::getInstance().getOperation(hash), op) << name;
  }
}

TEST_F(Libnd4j, EveryNameInTheLegacyTablesIsAnOpOrAnAlias) {
  const std::vector<Row> rows = read_table(libnd4j_folder() / "legacy_ops.tsv");
  ASSERT_FALSE(rows.empty());
  for (const Row& row : rows) {
    EXPECT_NE(registered(row.at("name")), nullptr) << row.at("name") << " of " << row.at("table");
  }
}

}  // namespace
}  // namespace ndops::test
