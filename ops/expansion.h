#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ops/call_key.h"
#include "ops/call_list.h"
#include "ops/dispatch.h"

namespace ndops {

/// Calls on constants are computed while expanding, up to this many elements; cached lists keep the results.
inline constexpr int64_t kLargestFolded = 256;

struct ExpansionOptions {
  bool merges_repeats = true;
  bool drops_dead_steps = true;
  /// Rounds the float32 inputs of matrix products and convolutions to bfloat16, and widens their results again.
  bool narrows_products = false;
  /// A call of `checked` outside any composite runs even if nothing reads its elements; it is then a further result.
  bool keeps_checks = false;
};

/// The tracer that turns code made of ops into a CallList.
class Expander final : public Tracer {
 public:
  explicit Expander(Device device, ExpansionOptions options = {}) : device_(device), options_(options) {}

  /// The list's next input, with the example's type and shape. Inputs may be added at any time.
  NDArray add_input(const NDArray& example);
  /// A traced array for a constant, so that calls on it aren't computed now.
  NDArray hide_values(const NDArray& constant);

  /// Labels the steps that follow. `abandon_part` takes them back.
  void begin_part(int part);
  void abandon_part();

  Arrays record(const DeclarableOp& op, ArraySpan inputs, const Args& args) override;
  bool is_in_composite() const override { return depth_ > 0; }

  CallList finish(ArraySpan results);

 private:
  NDArray add_value(const ArraySpec& spec);
  int slot_of(const NDArray& array);
  bool can_fold(const DeclarableOp& op, ArraySpan inputs, const Args& args, const ArraySpecs& specs) const;
  Arrays add_call(const DeclarableOp& op, ArraySpan inputs, const Args& args, const ArraySpecs& specs);
  std::optional<Arrays> narrowed(const DeclarableOp& op, ArraySpan inputs, const Args& args);
  void keep_unread_checks();

  Device device_;
  ExpansionOptions options_;
  int depth_ = 0;
  int part_ = 0;
  int narrowed_count_ = 0;
  std::size_t steps_before_part_ = 0;
  const DeclarableOp* outermost_ = nullptr;
  CallList list_;
  SmallVector<int, 8> input_slots_;
  std::unordered_map<CallKey, int, CallKey::Hash> constants_;
  std::unordered_map<CallKey, Arrays, CallKey::Hash> calls_;
  std::unordered_set<int> check_slots_;
};

}  // namespace ndops
