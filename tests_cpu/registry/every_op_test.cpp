// Each test runs one check on every registered op. Set NDOPS_TEST_OP to look at a single op.

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>
#include <set>

#include "ndops/testing/op_checks.h"
#include "registry/selected_ops.h"

namespace ndops::test {
namespace {

checks::Options options_for(const DeclarableOp& op) {
  static const std::set<std::string> kOnBlas = [] {
    std::ifstream file(NDOPS_SOURCE_DIR "/tests_cpu/registry/ops_on_blas.txt");
    return std::set<std::string>(std::istream_iterator<std::string>(file), {});
  }();
  return {.calls_blas = kOnBlas.contains(op.getOpName()) || kOnBlas.contains(op.schema().derived_from)};
}

void expect_all_pass(checks::Report (*check)(const DeclarableOp&, const checks::Options&)) {
  constexpr std::size_t kShownPerOp = 4;
  const std::vector<const DeclarableOp*> ops = selected_ops();
  ASSERT_FALSE(ops.empty());
  int64_t variations = 0;
  for (const DeclarableOp* const op : ops) {
    const checks::Report report = check(*op, options_for(*op));
    variations += report.variations;
    std::string shown;
    for (std::size_t k = 0; k < std::min(report.failures.size(), kShownPerOp); ++k) {
      shown += "\n  " + to_string(report.failures[k]);
    }
    if (!shown.empty())
      ADD_FAILURE() << op->getOpName() << " has " << report.failures.size() << " failure(s):" << shown;
  }
  std::cout << variations << " variations of " << ops.size() << " ops\n";
}

// Each primitive costs a kernel on every device, and each host op a wait on a GPU.
TEST(Registry, HasFewPrimitivesAndFewHostOps) {
  const std::vector<const DeclarableOp*> ops = OpRegistrator::getInstance().getAllOperations();
  EXPECT_LE(std::ranges::count(ops, Tier::kPrimitive, [](const auto* op) { return op->schema().tier; }), 130);
  EXPECT_LE(std::ranges::count(ops, Support::kHost, [](const auto* op) { return op->support(DeviceKind::kCustom); }),
            25);
}

TEST(EveryOp, IsDocumentedAndRunsItsSamples) { expect_all_pass(checks::check_declaration); }
TEST(EveryOp, InfersItsShapesFromPlaceholders) { expect_all_pass(checks::check_shape_inference); }
TEST(EveryOp, ReadsInputsOfAnyLayout) { expect_all_pass(checks::check_input_layouts); }
TEST(EveryOp, WritesIntoAnyOutputAndInPlace) { expect_all_pass(checks::check_outputs); }
TEST(EveryOp, KeepsItsInputsAndOwnsItsResults) { expect_all_pass(checks::check_purity); }
TEST(EveryOp, CopesWithEmptyAndRankZeroInputs) { expect_all_pass(checks::check_degenerate_shapes); }
TEST(EveryOp, AgreesAcrossDataTypes) { expect_all_pass(checks::check_data_types); }
TEST(EveryOp, GivesTheSameBitsOnOneThreadAndTwo) { expect_all_pass(checks::check_threads); }
TEST(EveryOp, HasTheDerivativesOfFiniteDifferences) { expect_all_pass(checks::check_gradients); }
TEST(EveryOp, AnswersASpoiledCallWithAResultOrAnError) { expect_all_pass(checks::check_spoiled_calls); }

}  // namespace
}  // namespace ndops::test
