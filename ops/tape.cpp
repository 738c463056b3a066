#include "ops/tape.h"

#include "array/pool.h"
#include "ops/derived_ops.h"
#include "ops/dispatch.h"
#include "ops/gradient_sums.h"
#include "ops/op_rules.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

using detail::ArrayAccess;
using detail::Origin;

std::uint64_t current_tracer_serial() { return Tracer::current() != nullptr ? Tracer::current()->serial() : 0; }

/// The same array with the tape marks that `edit` leaves.
template <class Edit>
NDArray with_marks(NDArray array, const Edit& edit) {
  const Origin* const before = ArrayAccess::origin(array);
  Origin origin = before != nullptr ? *before : Origin{};
  edit(origin.tapes);
  const bool is_plain = origin.tapes.empty() && origin.tracer == 0;
  ArrayAccess::set_origin(array, is_plain ? nullptr : make_pooled<Origin>(std::move(origin)));
  return array;
}

NDArray without_marks(const NDArray& array) {
  return Tape::has_marks(array) ? with_marks(array, [](auto& marks) { marks.clear(); }) : array;
}

bool is_stored(const NDArray& array) { return array.defined() && !array.is_traced(); }

}  // namespace

Tape::Tape() : tracer_(current_tracer_serial()) {}

ScopedTape::ScopedTape() : tape_(make_pooled<Tape>()) {}

void Tape::close() {
  SmallVector<Entry, 1> released;  // after the lock, since an array's deleter may wait for the recording thread
  const std::lock_guard lock(closing_);
  open = false;
  released = std::move(entries_);
}

bool Tape::is_recording() const {
  if (!open) return false;
  require(thread_ == std::this_thread::get_id(), "an array is followed by a gradient tape of another thread");
  require(tracer_ == current_tracer_serial(), "a trace or a composite's body uses an array that an outer gradient ",
          "tape follows, which would get no gradient; pass it as an input, or use the array that it was watched from");
  return true;
}

int Tape::value_of(const NDArray& array) const {
  if (!has_marks(array)) return kUnknown;
  for (const Origin::TapeMark& mark : ArrayAccess::origin(array)->tapes) {
    if (mark.tape.get() == this) return mark.value;
  }
  return kUnknown;
}

NDArray Tape::marked(const NDArray& array) {
  return with_marks(array, [&](auto& marks) { marks.push_back({shared_from_this(), value_count_++}); });
}

NDArray Tape::unmarked(const NDArray& array) const {
  if (!has_marks(array)) return array;
  return with_marks(array, [&](auto& marks) {
    for (std::size_t k = marks.size(); k-- > 0;) {
      if (marks[k].tape.get() == this || !marks[k].tape->open) marks.erase_at(k);
    }
  });
}

NDArray Tape::watch(const NDArray& array) {
  require(is_floating(array.dtype()), "only a floating array has a gradient, not one of ", array.dtype());
  require(tracer_ == current_tracer_serial() && is_recording(),
          "a tape can't watch an array inside a trace that started after the tape");
  return follows(array) ? array : marked(unmarked(array));
}

Tape::Saved Tape::save(const NDArray& array) const {
  Saved saved{unmarked(array), value_of(array)};
  if (!is_stored(array)) return saved;
  if (array.is_volatile() && tracer_ == 0) {
    const NDArray copy = without_marks(array).dup();
    saved.array = with_marks(copy, [&](auto& marks) {
      if (has_marks(saved.array)) marks = ArrayAccess::origin(saved.array)->tapes;
    });
  }
  saved.version = saved.array.version();
  return saved;
}

Arrays Tape::call(const DeclarableOp& op, ArraySpan inputs, const Args& args, ArraySpan outputs) {
  SmallVector<Tape*, 2> tapes;
  Arrays plain;
  for (const NDArray& input : inputs) {
    plain.push_back(without_marks(input));
    if (!has_marks(input)) continue;
    for (const Origin::TapeMark& mark : ArrayAccess::origin(input)->tapes) {
      auto* const tape = static_cast<Tape*>(mark.tape.get());
      if (tape->is_recording() && std::find(tapes.begin(), tapes.end(), tape) == tapes.end()) tapes.push_back(tape);
    }
  }
  require(tapes.empty() || outputs.empty(), "can't write in place or into given outputs while a gradient tape ",
          "follows an input");
  Arrays results = dispatch(op, plain, args, outputs);
  const auto has_gradient = [](const NDArray& result) { return is_floating(result.dtype()); };
  if (op.rules().constant_results || std::none_of(results.begin(), results.end(), has_gradient)) return results;

  // Every tape marks the results before any saves them, so each one's backward pass is seen by all the others.
  for (Tape* const tape : tapes) {
    for (NDArray& result : results) {
      if (has_gradient(result)) result = tape->marked(result);
    }
  }
  for (Tape* const tape : tapes) {
    Entry entry{&op, args, {}, inputs.size()};
    for (const NDArray& input : inputs) entry.arrays.push_back(tape->save(input));
    for (const NDArray& result : results) entry.arrays.push_back(tape->save(result));
    const std::lock_guard lock(tape->closing_);
    if (tape->open) tape->entries_.push_back(std::move(entry));
  }
  return results;
}

void Tape::substitute(ArraySpan results, ArraySpan known) {
  auto by_value = SmallVector<const NDArray*, 64>::filled(value_count_, nullptr);
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (const int value = value_of(results[k]); value != kUnknown) by_value[value] = &known[k];
  }
  for (Entry& entry : entries_) {
    for (Saved& saved : entry.arrays) {
      const NDArray* const array = saved.value != kUnknown ? by_value[saved.value] : nullptr;
      if (array != nullptr) saved = {*array, saved.value, is_stored(*array) ? array->version() : 0};
    }
  }
}

void Tape::propagate(const Entry& entry, std::span<const bool> is_needed, GradientSums& gradients) const {
  const auto inputs = std::span(entry.arrays).first(entry.input_count);
  const auto outputs = std::span(entry.arrays).subspan(entry.input_count);
  const auto has_gradient = [&](const Saved& out) { return out.value != kUnknown && gradients.has(out.value); };
  Dims wanted;
  for (const Saved& input : inputs) wanted.push_back(input.value != kUnknown && is_needed[input.value] ? 1 : 0);
  if (std::none_of(outputs.begin(), outputs.end(), has_gradient) || std::count(wanted.begin(), wanted.end(), 1) == 0) {
    return;
  }

  Arrays arrays;
  arrays.reserve(entry.arrays.size() + outputs.size());
  for (const Saved& saved : entry.arrays) {
    require(!is_stored(saved.array) || saved.array.version() == saved.version, "an array that ", entry.op->getOpName(),
            " used has been written to since, so its gradient can't be computed");
    arrays.push_back(saved.array);
  }
  for (const Saved& output : outputs)
    arrays.push_back(has_gradient(output) ? gradients.total(output.value) : NDArray());
  const bool wants_only_first = wanted[0] != 0 && std::count(wanted.begin(), wanted.end(), 1) == 1;
  if (tracer_ == 0 && outputs.size() == 1 && wants_only_first &&
      gradients.try_add_part(inputs[0].value, *entry.op, ArraySpan(arrays).first(inputs.size()), entry.args,
                             arrays.back())) {
    return;
  }
  Args args = entry.args;
  args.emplace_back(wanted);
  const Arrays parts = dispatch(vjp_op(*entry.op), arrays, args);
  const NDArray* part = parts.begin();
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (wanted[k] != 0) gradients.add(inputs[k].value, *part++);
  }
}

Arrays Tape::backward(ArraySpan targets, ArraySpan incoming, ArraySpan sources) const {
  require(tracer_ == current_tracer_serial() && is_recording(),
          "a tape can't compute gradients inside a trace that started after the tape");
  auto is_source = SmallVector<bool, 64>::filled(value_count_, false);
  for (const NDArray& source : sources) {
    require(follows(source), "the tape doesn't follow a source; use the array that watch() returned");
    is_source[value_of(source)] = true;
  }
  auto is_needed = is_source;
  for (const Entry& entry : entries_) {
    const auto inputs = std::span(entry.arrays).first(entry.input_count);
    const auto needed = [&](const Saved& saved) { return saved.value != kUnknown && is_needed[saved.value]; };
    if (std::none_of(inputs.begin(), inputs.end(), needed)) continue;
    for (const Saved& output : std::span(entry.arrays).subspan(entry.input_count)) {
      if (output.value != kUnknown) is_needed[output.value] = true;
    }
  }

  GradientSums gradients(value_count_);
  for (std::size_t k = 0; k < targets.size(); ++k) {
    if (!follows(targets[k]) || !incoming[k].defined()) continue;
    gradients.add(value_of(targets[k]), conform_gradient(unmarked(incoming[k]), without_marks(targets[k])));
  }
  for (std::size_t k = entries_.size(); k-- > 0;) {
    const Entry& entry = entries_[k];
    propagate(entry, is_needed, gradients);
    for (const Saved& output : std::span(entry.arrays).subspan(entry.input_count)) {
      if (output.value != kUnknown && !is_source[output.value]) gradients.forget(output.value);
    }
  }

  Arrays results;
  for (const NDArray& source : sources) results.push_back(gradients.total(value_of(source)));
  return results;
}

}  // namespace ndops
