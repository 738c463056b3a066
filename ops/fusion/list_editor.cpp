#include "ops/fusion/list_editor.h"

#include <ranges>

#include "array/array_access.h"
#include "ndops/ops/registry.h"
#include "ops/extents.h"
#include "ops/op_rules.h"
#include "ops/primitives.h"

namespace ndops::fusion {
namespace {

/// No look back goes further than these, so that a pass takes linear time.
constexpr std::size_t kMostViews = 8;
constexpr std::size_t kLargestPattern = 48;

constexpr int kAbsent = CallList::kAbsent;

/// A constant's shape, with 1 for each axis along which it repeats.
Dims stored_shape(const NDArray& constant) {
  Dims shape = constant.shape();
  for (int axis = 0; axis < constant.rank(); ++axis) {
    if (constant.strides()[axis] == 0) shape[axis] = std::min<int64_t>(shape[axis], 1);
  }
  return shape;
}

}  // namespace

const KnownOps& known() {
  const auto op = [](const char* name) { return &find_op(name); };
  static const KnownOps ops = {.add = op("add"),
                               .subtract = op("subtract"),
                               .multiply = op("multiply"),
                               .divide = op("divide"),
                               .maximum = op("maximum"),
                               .minimum = op("minimum"),
                               .pow = op("Pow"),
                               .sqrt = op("sqrt"),
                               .exp = op("exp"),
                               .erf = op("erf"),
                               .tanh = op("tanh"),
                               .sigmoid = op("sigmoid"),
                               .silu = op("silu"),
                               .gelu_erf = op("gelu_erf"),
                               .gelu_tanh = op("gelu_tanh"),
                               .less = op("less"),
                               .not_equals = op("not_equals"),
                               .blend = op("blend"),
                               .reduce = op("reduce"),
                               .permute = op("permute"),
                               .reshape = op("reshape_c"),
                               .broadcast = op("broadcast_to"),
                               .product = op("matrix_product"),
                               .convolution = op("convolution"),
                               .cast = op("cast"),
                               .softmax = op("softmax"),
                               .layer_norm = op("layer_norm"),
                               .batchnorm = op("batchnorm")};
  return ops;
}

Dims permutation_of(const Step& permute) {
  const int rank = static_cast<int>(permute.specs[0].shape.size());
  const IntSpan given = permute.args[0].as_ints();
  Dims axes;
  for (int k = 0; k < rank; ++k) axes.push_back(given.empty() ? rank - 1 - k : normalize_axis(given[k], rank));
  return axes;
}

// ---- Editing

ListEditor::ListEditor(CallList& list, const FusionOptions& options)
    : list_(list), options_(options), values_(list.slots.size()) {
  for (std::size_t slot = 0; slot < values_.size(); ++slot) {
    values_[slot].is_fixed =
        slot < options.is_weight.size() ? options.is_weight[slot] : list.slots[slot].constant.defined();
  }
  for (Step& step : list.steps) enter(step);
  for (const int slot : list.results) ++values_[slot].readers;
}

void ListEditor::enter(Step& step) {
  bool is_fixed = !step.op->rules().stateful;
  for (const int slot : step.inputs) {
    if (slot == kAbsent) continue;
    ++values_[slot].readers;
    is_fixed = is_fixed && values_[slot].is_fixed;
  }
  for (std::size_t k = 0; k < step.specs.size(); ++k)
    values_[step.first_output + k] = {.maker = &step, .is_fixed = is_fixed};
  order_.push_back(&step);
}

void ListEditor::follow_replacement(int& slot) const {
  if (slot != kAbsent && values_[slot].replacement != kAbsent) slot = values_[slot].replacement;
}

void ListEditor::rewrite(std::initializer_list<Rule> rules) {
  const Scope scope(this);
  for (Step* const step : std::exchange(order_, {})) {
    if (maker(step->first_output) == nullptr) continue;
    for (int& slot : step->inputs) follow_replacement(slot);
    const ArraySpec& result = step->specs[0];
    const bool is_candidate = step->specs.size() == 1 && is_floating(result.dtype) && !is_fixed(step->first_output) &&
                              element_count(result.shape) > 0;
    if (!is_candidate || std::ranges::none_of(rules, [&](Rule rule) { return try_rule(rule, *step); })) {
      order_.push_back(step);
    }
  }
  for (int& slot : list_.results) follow_replacement(slot);
}

bool ListEditor::try_rule(Rule rule, const Step& root) {
  root_ = &root;
  const std::size_t first_new = new_steps_.size();
  const NDArray result = rule(*this, root);
  if (result.defined()) {
    const int slot = slot_of(result);
    Value& old = values_[root.first_output];
    values_[slot].readers += std::exchange(old.readers, 0);
    old.replacement = slot;
    drop_if_unread(root.first_output);
    is_changed_ = true;
  }
  for (std::size_t k = first_new; k < new_steps_.size(); ++k) drop_if_unread(new_steps_[k].first_output);
  return result.defined();
}

void ListEditor::drop_if_unread(int slot) {
  for (Slots pending = {slot}; !pending.empty();) {
    const Step* const step = maker(pending.back());
    pending.pop_back();
    if (step == nullptr) continue;
    const auto outputs = std::span(values_).subspan(step->first_output, step->specs.size());
    if (std::ranges::any_of(outputs, [](const Value& value) { return value.readers > 0; })) continue;
    for (Value& value : outputs) value.maker = nullptr;
    for (const int input : step->inputs) {
      if (input != kAbsent && --values_[input].readers == 0) pending.push_back(input);
    }
  }
}

void ListEditor::finish() {
  if (!is_changed_) return;
  std::vector<Step> steps;
  steps.reserve(order_.size());
  for (Step* const step : order_) {
    if (maker(step->first_output) != nullptr) steps.push_back(std::move(*step));
  }
  list_.steps = std::move(steps);
  std::ranges::move(new_slots_, std::back_inserter(list_.slots));
}

// ---- Looking back

const CallList::Slot& ListEditor::entry(int slot) const {
  return slot < std::ssize(list_.slots) ? list_.slots[slot] : new_slots_[slot - list_.slots.size()];
}

const Step* ListEditor::maker(int slot, const DeclarableOp* op) const {
  const Step* const step = maker(slot);
  return step != nullptr && step->op == op ? step : nullptr;
}

const Step* ListEditor::reduction(int slot, ReduceMode mode) const {
  const Step* const step = maker(slot, known().reduce);
  const bool fits =
      step != nullptr && static_cast<ReduceMode>(step->args[0].as_int()) == mode && step->args[2].as_bool();
  return fits ? step : nullptr;
}

int ListEditor::behind_broadcasts(int slot) const {
  for (std::size_t k = 0; k < kMostViews && maker(slot, known().broadcast) != nullptr; ++k)
    slot = maker(slot)->inputs[0];
  return slot;
}

Viewed ListEditor::behind_views(int slot) const {
  Viewed viewed{slot};
  while (viewed.views.size() < kMostViews) {
    const Step* const step = maker(viewed.source);
    if (step == nullptr || (step->op != known().permute && step->op != known().reshape)) break;
    viewed.views.insert_at(0, step);
    viewed.source = step->inputs[0];
  }
  return viewed;
}

std::optional<double> ListEditor::number(int slot) const {
  const NDArray& array = constant(behind_broadcasts(slot));
  if (!array.defined() || !array.device().is_cpu() || element_count(stored_shape(array)) != 1) return std::nullopt;
  return array.at<double>(Dims::filled(array.rank()));
}

std::optional<WithNumber> ListEditor::with_number(int slot, const DeclarableOp* op) const {
  const Step* const step = maker(slot, op);
  if (step == nullptr) return std::nullopt;
  const KnownOps& ops = known();
  const bool commutes = op == ops.add || op == ops.multiply || op == ops.maximum || op == ops.minimum;
  for (int side = 0; side < (commutes ? 2 : 1); ++side) {
    const std::optional<double> value = number(step->inputs[1 - side]);
    if (value && spec(step->inputs[side]) == spec(slot)) return WithNumber{step->inputs[side], *value};
  }
  return std::nullopt;
}

std::optional<WithNumber> ListEditor::scaled(int slot) const {
  const std::optional<WithNumber> quotient = with_number(slot, known().divide);
  return quotient ? WithNumber{quotient->slot, 1 / quotient->number} : with_number(slot, known().multiply);
}

bool ListEditor::is_private(const Step& root, const Slots& leaves) const {
  Slots inner;
  Slots reads;
  for (std::size_t next = 0; next <= inner.size(); ++next) {
    const Step* const step = next == 0 ? &root : maker(inner[next - 1]);
    if (step == nullptr || next > kLargestPattern) return false;
    for (const int slot : step->inputs) {
      if (slot == kAbsent || is_fixed(slot) || std::ranges::count(leaves, slot) > 0) continue;
      reads.push_back(slot);
      if (std::ranges::count(inner, slot) == 0) inner.push_back(slot);
    }
  }
  return std::ranges::all_of(inner, [&](int slot) { return std::ranges::count(reads, slot) == reader_count(slot); });
}

// ---- New steps

NDArray ListEditor::array(int slot) const {
  return slot == kAbsent ? NDArray() : detail::ArrayAccess::traced(serial(), slot, spec(slot));
}

NDArray ListEditor::apply(const Viewed& viewed, NDArray source) {
  for (const Step* const view : viewed.views)
    source = add_step(*view->op, {&source, 1}, view->args, view->specs, *view)[0];
  return source;
}

NDArray ListEditor::undo(const Viewed& viewed, NDArray result) const {
  for (const Step* const view : std::views::reverse(viewed.views)) {
    if (view->op == known().reshape) {
      result = reshaped(result, spec(view->inputs[0]).shape);
      continue;
    }
    result = permuted(result, inverse_order(permutation_of(*view)));
  }
  return result;
}

NDArray ListEditor::as_vector(int slot, int later_axes, int64_t extent) const {
  slot = behind_broadcasts(slot);
  const Dims& shape = spec(slot).shape;
  const Dims stored = constant(slot).defined() ? stored_shape(constant(slot)) : shape;
  const int64_t count = element_count(stored);
  const int64_t axis = std::ssize(shape) - 1 - later_axes;
  if (count != 1 && (count != extent || later_axes < 0 || axis < 0 || stored[axis] != count)) return {};
  NDArray x = array(slot);
  if (stored != shape) x = subarray(x, Dims::filled(shape.size()), stored, Dims::filled(shape.size(), 1));
  return broadcast(reshaped(x, {count}), {extent});
}

NDArray ListEditor::try_kernel(const DeclarableOp& op, ArraySpan inputs, const Args& args, const ArraySpec& spec,
                               const Step& origin) {
  const Kernel* const kernel = op.rules().kernel(options_.device.kind);
  if (kernel == nullptr || (kernel->accepts && !kernel->accepts(inputs, args))) return {};
  return add_step(op, inputs, args, {spec}, origin)[0];
}

Arrays ListEditor::record(const DeclarableOp& op, ArraySpan inputs, const Args& args) {
  return op.rules().body ? run_body(op, inputs, args) : add_step(op, inputs, args, infer(op, inputs, args), *root_);
}

int ListEditor::add_slot(const ArraySpec& spec, const NDArray& constant) {
  new_slots_.push_back({spec, constant});
  values_.push_back({.is_fixed = constant.defined()});
  return static_cast<int>(values_.size()) - 1;
}

int ListEditor::slot_of(const NDArray& array) {
  if (!array.defined()) return kAbsent;
  return array.is_traced() ? value_of(array) : add_slot(array.spec(), array);
}

Arrays ListEditor::add_step(const DeclarableOp& op, ArraySpan inputs, const Args& args, const ArraySpecs& specs,
                            const Step& origin) {
  Step& step = new_steps_.emplace_back(Step{.op = &op,
                                            .part_of = origin.part_of,
                                            .args = args,
                                            .inputs = {},
                                            .specs = specs,
                                            .last_uses = {},
                                            .part = origin.part});
  for (const NDArray& input : inputs) step.inputs.push_back(slot_of(input));
  step.first_output = static_cast<int>(values_.size());
  Arrays results;
  for (const ArraySpec& spec : specs) results.push_back(array(add_slot(spec, {})));
  enter(step);
  return results;
}

}  // namespace ndops::fusion
