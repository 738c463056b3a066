// Calls with several faults at once. `make test-malformed` runs many more of them, under the sanitizers.

#include "ndops/testing/malformed_calls.h"

#include <gtest/gtest.h>

#include <fstream>
#include <set>

#include "ndops/ops/sample.h"
#include "ndops/testing/dice.h"
#include "registry/selected_ops.h"
#include "support/seeded_trials.h"

namespace ndops::test {
namespace {

std::string try_spoiled(const DeclarableOp& op, const OpArgsHolder& valid, checks::Dice& dice, TrialLog& log) {
  ++log.calls;
  const checks::Verdict verdict =
      checks::check_malformed_call(op, valid, dice.bits(), [&](const std::string& call) { log.announce(call); });
  log.refusals += verdict.was_refused ? 1 : 0;
  return verdict.problem;
}

/// Faults that every op refused, or that none noticed, would prove little.
void expect_both_answers(const TrialLog& log) {
  if (log.calls < 1000) return;
  EXPECT_GT(log.refusals, log.calls / 10);
  EXPECT_LT(log.refusals, log.calls * 9 / 10);
}

/// A case is parsed only when it is drawn.
void spoil_cases_in(const std::filesystem::path& folder, std::uint64_t count) {
  std::vector<std::string> lines;
  for (const auto& path : std::set<std::filesystem::path>(std::filesystem::directory_iterator(folder), {})) {
    if (path.extension() != ".jsonl") continue;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) lines.push_back(line);
  }
  ASSERT_FALSE(lines.empty());
  std::vector<std::optional<Case>> cases(lines.size());
  expect_both_answers(run_seeded_trials(count, [&](std::uint64_t seed, TrialLog& log) {
    checks::Dice dice(seed);
    const int64_t which = dice.below(lines.size());
    if (!cases[which]) cases[which] = parse_case(lines[which]);
    const DeclarableOp& op = find_op(cases[which]->op);
    return is_selected(op) ? try_spoiled(op, cases[which]->call, dice, log) : "";
  }));
}

TEST(MalformedCalls, OfTheDeclaredSamplesGiveAResultOrAnError) {
  std::vector<std::pair<const DeclarableOp*, std::string>> samples;
  for (const DeclarableOp* const op : selected_ops()) {
    for (const std::string& sample : op->schema().samples) samples.emplace_back(op, sample);
  }
  ASSERT_FALSE(samples.empty());
  expect_both_answers(run_seeded_trials(6000, [&](std::uint64_t seed, TrialLog& log) {
    checks::Dice dice(seed);
    const auto [op, sample] = dice.pick(samples);
    const DataType real = dice.pick({kFloat32, kFloat32, kFloat32, kFloat32, kFloat64, kFloat16, kBFloat16});
    return try_spoiled(*op, parse_sample(sample, real), dice, log);
  }));
}

TEST(MalformedCalls, OfTheReferenceCasesGiveAResultOrAnError) {
  spoil_cases_in(NDOPS_SOURCE_DIR "/tests_cpu/registry/reference", 1000);
}

TEST(MalformedCalls, OfLibnd4jsRecordedCallsGiveAResultOrAnError) {
  if (!std::filesystem::is_directory(libnd4j_folder())) GTEST_SKIP() << why_libnd4j_is_skipped();
  spoil_cases_in(libnd4j_folder() / "cases", 1000);
}

}  // namespace
}  // namespace ndops::test
