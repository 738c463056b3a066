#pragma once

#include <cstdlib>
#include <string_view>

#include "ndops/ops/registry.h"
#include "registry/cases.h"

namespace ndops::test {

/// Whether the tests that walk the registry take this op. NDOPS_TEST_OP narrows them to the ops that it names, with
/// commas between, and those derived from them.
inline bool is_selected(const DeclarableOp& op) {
  const char* const name = std::getenv("NDOPS_TEST_OP");
  if (name == nullptr || *name == '\0') return true;
  return std::ranges::any_of(split(name, ','), [&](const std::string& word) {
    const std::string& chosen = find_op(word).getOpName();
    return op.getOpName() == chosen || op.schema().derived_from == chosen;
  });
}

inline std::vector<const DeclarableOp*> selected_ops() {
  std::vector<const DeclarableOp*> ops = OpRegistrator::getInstance().getAllOperations();
  std::erase_if(ops, [](const DeclarableOp* op) { return !is_selected(*op); });
  return ops;
}

}  // namespace ndops::test
