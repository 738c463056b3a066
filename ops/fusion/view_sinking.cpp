// g(view(f(x)), y) becomes view(g(f(x), inverse_view(y))), so that f and g can be one chain. That is right for any
// layouts. Whether it is free depends on them, so they are foreseen here, for inputs in C order.

#include "ndops/ops/registry.h"
#include "ops/execution.h"
#include "ops/fusion/chains.h"
#include "ops/op_rules.h"

namespace ndops::chains {
namespace {

constexpr std::size_t kMostViews = 4;

struct View {
  const DeclarableOp* op;
  Dims argument;
};
using Views = SmallVector<View, 2>;

/// Nothing if one of the views needs a copy.
std::optional<ShapeInfo> seen_through(ShapeInfo layout, std::span<const View> views) {
  for (const View& view : views) {
    std::optional<ViewLayout> next = view_layout(*view.op, layout, {view.argument});
    if (!next) return std::nullopt;
    layout = std::move(next->info);
  }
  return layout;
}

bool lie_alike(const ShapeInfo& a, const ShapeInfo& b) {
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape()[axis] != 1 && a.strides()[axis] != b.strides()[axis]) return false;
  }
  return true;
}

class Sinker {
 public:
  explicit Sinker(CallList& list) : list_(list), values_(list.slots.size()) {
    for (int slot = 0; slot < std::ssize(values_); ++slot) {
      const auto& [spec, constant] = list.slots[slot];
      values_[slot].layout = constant.defined() ? constant.shape_info() : ShapeInfo(spec.dtype, spec.shape);
    }
  }

  bool run(std::span<const Role> roles) {
    std::vector<CallList::Step> steps = std::exchange(list_.steps, {});
    bool has_changed = false;
    for (std::size_t k = 0; k < steps.size(); ++k) {
      const bool is_map = roles[k] == Role::kMap;
      for (int& slot : steps[k].inputs) {
        if (slot == CallList::kAbsent || unviewed(slot) == slot) continue;
        slot = unviewed(slot);
        has_changed = true;
      }
      if (is_map && std::ranges::any_of(steps[k].inputs, [&](int slot) { return try_to_sink(steps[k], slot); })) {
        has_changed = true;
      } else {
        append(std::move(steps[k]), is_map);
      }
    }
    return has_changed;
  }

 private:
  struct Value {
    ShapeInfo layout;
    int base = CallList::kAbsent;  ///< The elementwise result that this is, or that `views` make it of.
    Views views;
  };

  /// Views may undo each other.
  int unviewed(int slot) const {
    return values_[slot].base != CallList::kAbsent && values_[slot].views.empty() ? values_[slot].base : slot;
  }

  /// The views that lead back from a value to its base, for an operand that broadcasts against the value.
  std::optional<Views> way_back(const Value& value, Dims shape) const {
    Views back;
    if (element_count(shape) == 1) {
      if (!shape.empty()) back.push_back({&reshape_, {}});
      return back;
    }
    if (std::ssize(shape) < value.layout.rank()) {
      shape = join({Dims::filled(value.layout.rank() - shape.size(), 1), shape});
      back.push_back({&reshape_, shape});
    }
    SmallVector<Dims, kMostViews + 1> shapes{list_.slots[value.base].spec.shape};
    for (const View& view : value.views) {
      Dims next = view.argument;
      if (view.op == &permute_) std::ranges::for_each(next, [&](int64_t& axis) { axis = shapes.back()[axis]; });
      shapes.push_back(std::move(next));
    }
    for (std::size_t k = value.views.size(); k-- > 0;) {
      const View& view = value.views[k];
      Dims earlier = shapes[k];
      if (view.op == &permute_) {
        Dims inverse = view.argument;
        for (int axis = 0; axis < std::ssize(shape); ++axis) {
          inverse[view.argument[axis]] = axis;
          earlier[view.argument[axis]] = shape[axis];
        }
        back.push_back({&permute_, inverse});
      } else {
        // No axis may come to be partly repeated and partly not.
        const std::array spread = {View{&broadcast_, shapes[k + 1]}, View{&reshape_, earlier}};
        const std::optional<ShapeInfo> pattern = seen_through({kBool, shape}, spread);
        if (!pattern) return std::nullopt;
        for (int axis = 0; axis < pattern->rank(); ++axis) {
          if (pattern->strides()[axis] == 0) earlier[axis] = 1;
        }
        back.push_back({&reshape_, earlier});
      }
      shape = std::move(earlier);
    }
    return back;
  }

  ShapeInfo layout_of_result(const CallList::Step& step, std::size_t output = 0) const {
    ArrayViews layouts;
    for (const int slot : step.inputs) {
      layouts.push_back({nullptr, slot == CallList::kAbsent ? nullptr : &values_[slot].layout});
    }
    return result_layout(*step.op, step.specs[output], layouts);
  }

  bool try_to_sink(const CallList::Step& step, int slot) {
    if (values_[slot].views.empty() || !(step.specs[0].shape == list_.slots[slot].spec.shape)) return false;
    const Value lead = values_[slot];
    if (!lie_alike(layout_of_result(step), lead.layout)) return false;
    const ArraySpec spec{step.specs[0].dtype, list_.slots[lead.base].spec.shape};
    const auto is_same_view = [](const View& a, const View& b) { return a.op == b.op && a.argument == b.argument; };

    SmallVector<std::pair<int, Views>, 3> operands;
    for (const int input : step.inputs) {
      const Value& value = values_[input];
      if (std::ranges::equal(value.views, lead.views, is_same_view) &&
          list_.slots[value.base].spec.shape == spec.shape) {
        operands.push_back({value.base, {}});
      } else if (std::optional<Views> back = way_back(lead, value.layout.shape())) {
        operands.push_back({input, std::move(*back)});
      } else {
        return false;
      }
      const std::optional<ShapeInfo> moved =
          seen_through(values_[operands.back().first].layout, operands.back().second);
      if (!moved) return false;
      const bool sets_the_order = moved->shape() == spec.shape && !moved->may_overlap_itself();
      if (sets_the_order && !lie_alike(*moved, values_[lead.base].layout)) return false;
    }

    CallList::Step moved = step;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      moved.inputs[k] = append_views(step, operands[k].first, operands[k].second, CallList::kAbsent);
    }
    moved.specs = {spec};
    const int result = moved.first_output = add_slot(spec);
    append(std::move(moved), true);
    append_views(step, result, lead.views, step.first_output);
    return true;
  }

  int add_slot(const ArraySpec& spec) {
    list_.slots.push_back({spec, {}});
    values_.emplace_back();
    return static_cast<int>(values_.size()) - 1;
  }

  /// Returns the last one's slot, which is `target` unless that is absent.
  int append_views(const CallList::Step& cause, int slot, std::span<const View> views, int target) {
    for (const View& view : views) {
      const ArraySpec before = list_.slots[slot].spec;
      const ArraySpec spec = view_layout(*view.op, {before.dtype, before.shape}, {view.argument})->info.spec();
      const int result = &view == &views.back() && target != CallList::kAbsent ? target : add_slot(spec);
      append({view.op, cause.part_of, {view.argument}, {slot}, result, {spec}, {}, cause.part}, false);
      slot = result;
    }
    return unviewed(slot);
  }

  void follow_view(const CallList::Step& step) {
    const Value& source = values_[step.inputs[0]];
    Value& value = values_[step.first_output];
    std::optional<ViewLayout> layout = view_layout(*step.op, source.layout, step.args);
    if (!layout) {
      value.layout = {step.specs[0].dtype, step.specs[0].shape};
      return;
    }
    value.layout = std::move(layout->info);
    const bool can_be_undone = step.op == &reshape_ || step.op == &permute_;
    if (!can_be_undone || source.base == CallList::kAbsent || source.views.size() == kMostViews) return;
    Dims argument = step.args[0].as_ints();
    if (step.op == &permute_) {
      const int rank = value.layout.rank();
      for (int64_t& axis : argument) axis = normalize_axis(axis, rank);
      for (int axis = argument.empty() ? rank : 0; axis-- > 0;) argument.push_back(axis);
    }
    value.base = source.base;
    value.views = source.views;
    value.views.push_back({step.op, std::move(argument)});
    const ArraySpec& base = list_.slots[value.base].spec;
    if (!(base.shape == step.specs[0].shape)) return;
    const std::optional<ShapeInfo> whole = seen_through({base.dtype, base.shape}, value.views);
    if (whole && whole->is_contiguous()) value.views.clear();
  }

  void append(CallList::Step step, bool is_map) {
    if (step.op->rules().view) {
      follow_view(step);
    } else {
      for (std::size_t k = 0; k < step.specs.size(); ++k) {
        values_[step.first_output + k].layout = layout_of_result(step, k);
      }
      if (is_map) values_[step.first_output].base = step.first_output;
    }
    list_.steps.push_back(std::move(step));
  }

  CallList& list_;
  std::vector<Value> values_;
  const DeclarableOp& reshape_ = find_op("reshape_c");
  const DeclarableOp& permute_ = find_op("permute");
  const DeclarableOp& broadcast_ = find_op("broadcast_to");
};

/// Most lists have no elementwise step or reduction that reads a view of an elementwise result.
bool has_view_between_maps(const CallList& list, std::span<const Role> roles) {
  enum Mark : std::uint8_t { kNone, kMapped, kViewed };
  std::vector<Mark> marks(list.slots.size(), kNone);
  for (std::size_t k = 0; k < list.steps.size(); ++k) {
    const CallList::Step& step = list.steps[k];
    if (roles[k] != Role::kOther) {
      if (std::ranges::any_of(step.inputs, [&](int slot) { return marks[slot] == kViewed; })) return true;
      if (roles[k] == Role::kMap) marks[step.first_output] = kMapped;
    } else if (step.op->rules().view && marks[step.inputs[0]] != kNone) {
      marks[step.first_output] = kViewed;
    }
  }
  return false;
}

}  // namespace

bool sink_views(CallList& list, std::span<const Role> roles) {
  return has_view_between_maps(list, roles) && Sinker(list).run(roles);
}

}  // namespace ndops::chains
