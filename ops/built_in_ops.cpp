#include "ops/built_in_ops.h"

namespace ndops {
namespace {

/// It is written only while the library is being loaded, so it needs no lock.
std::vector<std::string_view>& names() {
  static auto* const instance = new std::vector<std::string_view>;  // never destroyed: other statics may load models
  return *instance;
}

}  // namespace

bool is_built_in(const DeclarableOp& op) { return std::ranges::find(names(), op.getOpName()) != names().end(); }

std::string_view note_built_in(std::string_view name) { return names().emplace_back(name); }

}  // namespace ndops
