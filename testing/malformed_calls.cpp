// Makes a call with several faults, and judges the answer.

#include "ndops/testing/malformed_calls.h"

#include "faults.h"
#include "ndops/ops/autodiff.h"
#include "ndops/ops/lists.h"
#include "ndops/ops/registry.h"
#include "trial.h"

namespace ndops::checks {
namespace {

using Announce = std::function<void(const std::string&)>;

bool ran_out_of_memory(const Outcome& outcome) {
  return outcome.error && outcome.error->code() == ErrorCode::kOutOfMemory;
}

/// The bytes of each array that is small enough to look at.
std::vector<std::vector<std::byte>> contents_of(ArraySpan arrays) {
  std::vector<std::vector<std::byte>> contents;
  for (const NDArray& array : arrays) contents.push_back(is_plain(array) ? bytes_of(array) : std::vector<std::byte>());
  return contents;
}

/// Reads every result, so that a sanitizer sees a view that reaches beyond its buffer.
void read_results(ArraySpan results) {
  for (const NDArray& result : results) expect(result.defined(), "it gave an undefined array");
  contents_of(results);
}

/// One that starts some elements after another's first, in a block that holds both.
std::pair<NDArray, NDArray> overlapping(const ArraySpec& first, const ArraySpec& second, int64_t shift) {
  const ShapeInfo lower(first.dtype, first.shape);
  const ShapeInfo upper(second.dtype, second.shape);
  const int64_t offset = shift * size_of(first.dtype) / size_of(second.dtype) * size_of(second.dtype);
  const auto block = std::make_shared<std::vector<std::byte>>(lower.byte_size() + upper.byte_size() + 1);
  return {NDArray::wrap(block->data(), lower, [block] {}), NDArray::wrap(block->data() + offset, upper, [block] {})};
}

class MalformedCall {
 public:
  MalformedCall(const DeclarableOp& op, OpArgsHolder valid, std::uint64_t seed, const Announce& announce)
      : op_(&op), call_(std::move(valid)), dice_(seed), announce_(announce) {
    for (NDArray& array : call_.getInArrs()) {
      if (is_plain(array)) array = copy_of(array);
    }
    const bool is_derived = dice_.one_in(3);
    for (int64_t faults = dice_.pick({1, 2, 2, 2, 3, 3, 4, 6}) - (is_derived ? 1 : 0); faults > 0; --faults) {
      add_fault(call_, dice_);
    }
    if (!is_derived) return;
    derive();
    for (int64_t faults = dice_.pick({0, 0, 1, 2}); faults > 0; --faults) add_fault(call_, dice_);
  }

  /// Whether the op refused it.
  bool make() {
    const int64_t way = dice_.below(16);
    if (way < 2) return with_keywords();
    if (way < 4) return under_a_tape();
    const Outcome evaluated = evaluate();
    if (way < 10 || op_->schema().uses_lists) return evaluated.error.has_value();
    return way < 11 ? in_place(evaluated) : into_outputs(evaluated);
  }

 private:
  void announce(const std::string& way) const { announce_(text(op_->getOpName(), " \"", describe(call_), "\" ", way)); }

  Outcome attempt(const std::function<Arrays()>& run) const {
    restart_random_stream();
    return attempt_call(*op_, run);
  }

  std::optional<ArraySpecs> inferred_specs() const {
    ArraySpecs specs;
    const auto infer = [&] {
      specs = op_->calculateOutputShape(call_);
      return Arrays();
    };
    return attempt(infer).error ? std::nullopt : std::optional(specs);
  }

  /// Goes on to the op's `_grad` or `_bp`, with gradients that fit the spoiled call where any can.
  void derive() {
    const DeclarableOp* const grad = OpRegistrator::getInstance().getOperation(op_->getOpName() + "_grad");
    if (grad != nullptr && grad->schema().derived_from == op_->getOpName() && dice_.one_in(2)) {
      op_ = grad;
      return;
    }
    const DeclarableOp* const bp = OpRegistrator::getInstance().getOperation(op_->getOpName() + "_bp");
    if (bp == nullptr) return;
    announce("for its shapes");
    Arrays gradients;
    for (const ArraySpec& spec : inferred_specs().value_or(ArraySpecs{{kFloat32, {2, 3}}})) {
      // An array for each of thousands of results would itself pass the cap on memory.
      const bool repeats = gradients.size() >= 1024 && gradients.back().spec() == spec;
      gradients.push_back(repeats ? gradients.back()
                                  : stretched(random_array({spec.dtype, {4}}, 1), spec.shape, dice_));
    }
    if (dice_.one_in(2)) {
      call_ = call_.createArgsHolderForBP(gradients);
    } else {
      call_.getInArrs().append(gradients);
    }
    op_ = bp;
  }

  Outcome evaluate() {
    announce("evaluated");
    const auto before = contents_of(call_.getInArrs());
    specs_ = inferred_specs();
    Outcome evaluated = attempt([&] { return op_->evaluate(call_); });
    expect(contents_of(call_.getInArrs()) == before, "it changed an input");
    if (evaluated.error) return evaluated;
    expect(specs_.has_value(), "it gave a result, but shape inference threw");
    expect_specs(*specs_, evaluated.results);
    read_results(evaluated.results);
    return evaluated;
  }

  /// With arguments of any kind, by name or in the declaration's order.
  bool with_keywords() {
    const OpSchema& schema = op_->schema();
    std::vector<Keyword> keywords;
    Args args;
    std::string words = "with only the arguments";
    const auto add = [&](std::string_view name, const ArgValue& value) {
      keywords.push_back({name, value});
      args.push_back(value);
      const bool is_type = value.kind() == ArgKind::kDataType;
      words += text(" ", name, "=", is_type ? text("type ", static_cast<int>(value.as_data_type())) : text(value));
    };
    for (const ArgSchema& arg : schema.args) {
      ArgValue value = arg.fallback;
      if (dice_.one_in(schema.args.size()) || (!value.has_value() && !arg.optional)) {
        // Most draws of another kind are refused at once.
        for (int tries = 0; tries == 0 || (tries < 8 && value.kind() != arg.kind); ++tries)
          value = draw_argument(dice_);
      }
      add(arg.name, value);
    }
    if (!schema.inputs.empty() && dice_.one_in(8)) {
      const InputSchema& input = schema.inputs[dice_.below(schema.inputs.size())];
      add(input.name, draw_argument(dice_));
    }
    const bool by_name = dice_.one_in(2);
    announce(text(words, by_name ? " by name" : " in order"));
    const Arrays& inputs = call_.getInArrs();
    const Outcome outcome =
        attempt([&] { return by_name ? op_->call_with(inputs, keywords) : op_->call(inputs, args); });
    read_results(outcome.results);
    return outcome.error.has_value();
  }

  /// An error of the backward pass names the op that it came from, so any will do.
  bool under_a_tape() {
    announce("under a tape");
    GradientTape tape;
    Arrays sources;
    for (NDArray& array : call_.getInArrs()) {
      if (array.defined() && is_floating(array.dtype())) sources.push_back(array = tape.watch(array));
    }
    const Outcome forward = attempt([&] { return op_->evaluate(call_); });
    if (forward.error) return true;
    Arrays targets;
    Arrays incoming;
    for (const NDArray& result : forward.results) {
      if (!is_floating(result.dtype())) continue;
      targets.push_back(result);
      incoming.push_back(NDArray::scalar(1, result.dtype()));
    }
    Arrays gradients;
    try {
      gradients = tape.gradients(targets, sources, incoming);
    } catch (const Error&) {
      return true;
    }
    expect_specs(specs_of(sources), gradients);
    read_results(gradients);
    return false;
  }

  bool in_place(const Outcome& evaluated) {
    announce("in place");
    const Arrays wanted = copies_of(evaluated.results);
    const auto before = contents_of(call_.getInArrs());
    const Outcome outcome = attempt([&] {
      op_->execute_in_place(call_);
      return Arrays(ArraySpan(call_.getInArrs()).first(wanted.size()));
    });
    if (outcome.error) expect(contents_of(call_.getInArrs()) == before, "it changed an input and then threw");
    if (!outcome.error) expect_like(outcome.results, evaluated, wanted);
    return outcome.error.has_value();
  }

  bool into_outputs(const Outcome& evaluated) {
    ArraySpecs specs = specs_.value_or(ArraySpecs{{kFloat32, {2, 3}}});
    for (ArraySpec& spec : specs) {
      if (is_small(spec.shape) && spec.shape.size() <= 8) continue;
      spec.shape = {3};
      outputs_are_bad_ = true;
    }
    const Arrays wanted = copies_of(evaluated.results);
    const GuardedOutputs guarded(specs, dice_.one_in(2) ? Layout::kContiguous : dice_.pick(kAllLayouts));
    Arrays outputs = guarded.arrays();
    const std::string how = dice_.one_in(2) ? alias_an_input(outputs) : spoil(outputs);
    announce(text("into ", describe(outputs), how));

    const auto before = contents_of(outputs);
    const Outcome outcome = attempt([&] {
      op_->execute(call_, outputs);
      return outputs;
    });
    guarded.expect_guards_intact();
    if (!outcome.error) {
      expect(!outputs_are_bad_, "it took outputs that can't hold its results");
      expect_like(outputs, evaluated, wanted);
      return false;
    }
    expect(contents_of(outputs) == before, "it changed an output and then threw");
    const bool has_no_elements = std::ranges::any_of(evaluated.results, &NDArray::is_traced);
    expect(outputs_are_bad_ || evaluated.error || ran_out_of_memory(outcome) || has_no_elements,
           "evaluate gave a result, but execute threw: ", outcome.error->what());
    return true;
  }

  /// That is allowed, whether the two are the same elements or only share some.
  std::string alias_an_input(Arrays& outputs) {
    if (call_.getInArrs().empty()) return "";
    const int64_t which = dice_.below(outputs.size());
    const int64_t position = dice_.below(call_.getNumInArrs());
    NDArray& input = call_.getInArrs()[position];
    if (!is_plain(input) || input.size() == 0) return "";
    const int64_t shift = dice_.one_in(2) ? 0 : dice_.below(input.size());
    const std::vector<std::byte> bytes = bytes_of(input);
    std::tie(input, outputs[which]) = overlapping(input.spec(), outputs[which].spec(), shift);
    input.write(bytes.data(), bytes.size());
    return text(", of which ", which, " starts at element ", shift, " of input ", position);
  }

  std::string spoil(Arrays& outputs) {
    const int64_t which = dice_.below(outputs.size());
    NDArray& output = outputs[which];
    const ArraySpec spec = output.spec();
    NDArray& next = outputs[(which + 1) % outputs.size()];
    if (outputs.size() > 1 && output.size() > 0 && next.size() > 0 && dice_.one_in(2)) {
      outputs_are_bad_ = true;
      const int64_t shift = dice_.below(output.size());
      std::tie(output, next) = overlapping(spec, next.spec(), shift);
      return text(", of which the one after ", which, " starts at its element ", shift);
    }
    const int64_t way = dice_.below(10);
    if (way >= 7 || (way == 6 && output.size() < 2)) return "";
    outputs_are_bad_ = true;
    if (way == 0) outputs.erase_at(which);
    if (way == 1) outputs.push_back(NDArray::zeros(spec.shape, spec.dtype));
    if (way == 2) output = NDArray::zeros(join({spec.shape, {dice_.below(3)}}), spec.dtype);
    if (way == 3) output = NDArray::zeros(spec.shape, spec.dtype == kFloat32 ? kInt32 : kFloat32);
    if (way == 4) output = dice_.one_in(2) ? NDArray() : placeholder(spec.dtype, spec.shape);
    if (way == 5) output = NDArray::wrap_read_only(output.strided_data(), output.shape_info());
    if (way == 6) {
      output = NDArray::wrap(output.mutable_strided_data(), {spec.dtype, spec.shape, Dims::filled(spec.shape.size())});
    }
    return way == 5 ? text(", of which ", which, " is read-only") : "";
  }

  /// A result may be a view of an input that is about to be overwritten.
  static Arrays copies_of(ArraySpan arrays) {
    Arrays copies(arrays);
    for (NDArray& array : copies) {
      if (is_plain(array)) array = copy_of(array);
    }
    return copies;
  }

  void expect_like(ArraySpan written, const Outcome& evaluated, ArraySpan wanted) const {
    if (ran_out_of_memory(evaluated)) return;
    if (evaluated.error) throw Mismatch(text("execute gave a result, but evaluate threw: ", evaluated.error->what()));
    if (!std::ranges::all_of(wanted, is_plain)) return;
    expect_same_results(written, wanted, coarsest_type(call_.getInArrs()));
  }

  const DeclarableOp* op_;
  OpArgsHolder call_;
  Dice dice_;
  const Announce& announce_;
  std::optional<ArraySpecs> specs_;
  bool outputs_are_bad_ = false;
};

}  // namespace

Verdict check_malformed_call(const DeclarableOp& op, const OpArgsHolder& valid, std::uint64_t seed,
                             const Announce& announce) {
  try {
    const LowMemoryLimit limit(std::size_t{4} << 20U);
    return {MalformedCall(op, valid, seed, announce).make(), ""};
  } catch (const Mismatch& mismatch) {
    return {false, mismatch.what()};
  } catch (const Error& error) {
    return {false, text("it threw: ", error.what())};
  } catch (const std::exception& other) {
    return {false, text("it threw something other than an ndops::Error: ", other.what())};
  }
}

}  // namespace ndops::checks
