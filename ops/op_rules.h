#pragma once

#include <atomic>
#include <mutex>

#include "ndops/ops/declare.h"

namespace ndops::detail {

using KernelSlots = std::array<std::atomic<const Kernel*>, kDeviceKindCount>;

/// The part of a declaration that only the library reads.
struct OpRules {
  Rule<Arrays> body;
  Rule<ArraySpecs> shapes;
  Rule<std::optional<ViewLayout>> view;
  Rule<Arrays> derivative;
  Adapter adapter;
  Adapter bp_adapter;
  std::vector<std::string> bp_aliases;
  std::vector<std::string> loss_grad_inputs;

  bool elementwise = false;
  /// Set while the shape rule is the one that `elementwise` gives.
  std::optional<ResultType> broadcast_result;
  bool in_float32 = false;
  bool stateful = false;
  bool on_host = false;
  bool constant_results = false;
  /// Whether results may be broadcast views, or share buffers. Only the tape, which copies at the end, sees them.
  bool loose_results = false;
  /// Whether the body runs in the caller's place, so that tapes and expansions see only the ops that it calls. A graph
  /// keeps such a call as one node, and going backwards through that node runs the body again.
  bool is_inlined = false;
  /// For a derived op, the op whose positional form it shares, and how many gradients follow that op's arrays.
  static constexpr std::size_t kOnePerResult = -1;
  const DeclarableOp* forward = nullptr;
  std::size_t gradient_count = 0;
  /// What is wrong with the declaration, if anything.
  std::string fault;

  const KernelSlots* kernels = nullptr;
  const Kernel* kernel(DeviceKind kind) const {
    return (*kernels)[static_cast<std::size_t>(kind)].load(std::memory_order_acquire);
  }

  mutable std::once_flag vjp_is_made;
  mutable const DeclarableOp* vjp = nullptr;
  mutable std::once_flag positional_is_made;
  mutable const DeclarableOp* positional = nullptr;
};

/// The type of an elementwise result, from its inputs' common type.
constexpr DataType result_type(ResultType rule, DataType common) {
  if (rule == ResultType::kBool) return kBool;
  return rule == ResultType::kReal && !is_floating(common) ? kFloat32 : common;
}

/// Makes an op that lives as long as the process, without listing it under its name.
const DeclarableOp& make_op(OpSchema schema, std::unique_ptr<OpRules> rules);
/// Lists an op under its name, aliases and hash.
void list_op(const DeclarableOp& op);
/// While it lives, this thread's faulty or clashing declarations are reported here and not listed.
struct DeclarationFaults {
  DeclarationFaults();
  DeclarationFaults(const DeclarationFaults&) = delete;
  DeclarationFaults& operator=(const DeclarationFaults&) = delete;
  ~DeclarationFaults();

  std::vector<std::string> messages;
  DeclarationFaults* outer;
};
/// Rises whenever a kernel is registered, which outdates cached call lists.
std::uint64_t kernel_generation();

}  // namespace ndops::detail
