#include "ndops/testing/op_checks.h"

#include "ndops/ops/registry.h"
#include "trial.h"

namespace ndops::checks {

std::string to_string(const Failure& failure) {
  return text(failure.op, " \"", failure.sample, "\", ", failure.variation, ": ", failure.problem);
}

Report& Report::operator+=(const Report& other) {
  failures.insert(failures.end(), other.failures.begin(), other.failures.end());
  variations += other.variations;
  return *this;
}

Report check_declaration(const DeclarableOp& op, const Options& /*options*/) {
  Report report = for_each_sample(op, [](const Trial& trial) {
    trial.vary("as given", [&] {
      const std::size_t named = trial.op().schema().outputs.size();
      const std::size_t count = trial.evaluate(trial.call(kFloat32)).size();
      expect(count == named || trial.op().schema().has_many_outputs, "it names ", named, " outputs but gave ", count,
             "; declare many_outputs() if that varies");
    });
  });
  const OpSchema& schema = op.schema();
  const auto demand = [&](bool condition, const char* problem) {
    if (!condition) report.failures.push_back({schema.name, "", "its declaration", problem});
  };
  demand(!schema.doc.empty(), "it has no doc");
  demand(!forward_op_of(op).schema().samples.empty(), "it has no sample");
  if (schema.differentiable && schema.tier != Tier::kDerived) {
    const DeclarableOp* const bp = OpRegistrator::getInstance().getOperation(schema.name + "_bp");
    demand(bp != nullptr && bp->schema().derived_from == schema.name, "it is differentiable but has no derived _bp");
  }
  return report;
}

Report check_op(const DeclarableOp& op, const Options& options) {
  Report report = check_declaration(op, options);
  if (!report.failures.empty()) return report;  // every other check would say the same again
  for (const auto check :
       {check_shape_inference, check_input_layouts, check_outputs, check_purity, check_degenerate_shapes,
        check_data_types, check_threads, check_gradients, check_spoiled_calls}) {
    report += check(op, options);
  }
  return report;
}

}  // namespace ndops::checks
