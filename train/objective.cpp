#include "train/objective.h"

#include "graph/interpreter.h"
#include "graph/prune.h"
#include "graph/requests.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/reductions.h"
#include "ops/extents.h"

namespace ndops {
namespace {

/// The shape of one row of an input, if the model fixes it.
std::optional<Dims> row_shape_of(const ValueInfo& input) {
  if (!input.shape.has_rank() || input.shape.rank() == 0) return std::nullopt;
  const PartialShape row(std::vector(input.shape.extents().begin() + 1, input.shape.extents().end()));
  return row.is_known() ? std::optional(row.to_shape()) : std::nullopt;
}

int64_t values_in(const Slot& slot, const Reader& reader) {
  if (!slot.columns.empty()) return std::ssize(slot.columns);
  if (slot.source == Slot::Source::kDatum) return element_count(reader.sample_spec().shape);
  if (slot.source == Slot::Source::kResponse) return element_count(reader.response_shape().value_or(Dims{}));
  return slot.source == Slot::Source::kOneHotLabel ? reader.class_count() : 1;
}

/// The data's own shape stays where it doesn't fit, so that the error shows it.
void follow_input(Slot& slot, const ValueInfo& input, const Reader& reader) {
  if (!slot.dtype) slot.dtype = input.dtype;
  const std::optional<Dims> row = row_shape_of(input);
  if (slot.shape || !row || element_count(*row) != values_in(slot, reader)) return;
  // Reading [28,28,3] as [3,28,28] would scramble an image.
  const Dims own = slot.source == Slot::Source::kDatum && slot.columns.empty()
                       ? without_unit_axes(reader.sample_spec().shape)
                       : Dims{};
  if (own.size() <= 1 || without_unit_axes(*row).size() <= 1 || own == without_unit_axes(*row)) slot.shape = row;
}

}  // namespace

Objective::Objective(const Program& model, const TrainOptions& options) : options_(options) {
  choose_values(model);
  assign_slots(model);
}

void Objective::choose_values(const Program& model) {
  const int prediction = options_.output.empty() ? model.output_values[0] : value_named(model, options_.output);
  const bool is_models = model.named_values.contains(options_.loss);
  if (!is_models) named_loss_ = find_loss(options_.loss);
  is_attached_ = options_.loss_function || named_loss_ != nullptr;
  std::vector<int> values = {prediction};
  if (is_attached_) {
    program_ = pruned(model, values);
    return;
  }
  require(is_models || options_.loss.empty(), "the loss '", options_.loss, "' is no value of the model, nor one of ",
          loss_names());
  for (const std::string& name : is_models ? std::vector{options_.loss} : model.loss_names)
    values.push_back(value_named(model, name));
  require(values.size() > 1, "the model has no loss of its own; set 'loss' to one of its values, or to one of ",
          loss_names());
  program_ = pruned(model, values);
  // The prediction serves only for the accuracy, which isn't worth a further input.
  values[0] = Program::kAbsent;
  Program without_prediction = pruned(model, values);
  for (int k = 0; k < std::ssize(model.inputs); ++k) {
    if (program_.uses(k) == without_prediction.uses(k)) continue;
    program_ = std::move(without_prediction);
    return;
  }
}

int Objective::input_named(const std::string& name) const {
  if (name.empty()) return kNone;
  const auto found = std::ranges::find(program_.inputs, name, &ValueInfo::name);
  if (found == program_.inputs.end()) fail_with(ErrorCode::kNotFound, "the model has no input '", name, "'");
  return static_cast<int>(found - program_.inputs.begin());
}

void Objective::assign_slots(const Program& model) {
  input_ = input_named(options_.input);
  decoder_ = input_named(options_.decoder_input);
  target_ = is_attached_ ? attached_target() : input_named(options_.target_input);
  std::vector<int> open;
  for (int k = 0; k < std::ssize(program_.inputs); ++k) {
    if (program_.uses(k) && !program_.defaults.contains(k) && k != input_ && k != decoder_ && k != target_)
      open.push_back(k);
  }
  const auto take = [&](int& slot, std::vector<int>::iterator chosen) {
    slot = *chosen;
    open.erase(chosen);
  };
  if (target_ == kNone && std::ssize(open) > (input_ == kNone ? 1 : 0)) {
    // The target is what the prediction doesn't need, or else the last.
    const Program prediction = pruned(model, {program_.output_values[0]});
    const auto unneeded = std::ranges::find_if(open.rbegin(), open.rend(), [&](int k) { return !prediction.uses(k); });
    take(target_, (unneeded != open.rend() ? unneeded.base() : open.end()) - 1);
  }
  if (input_ == kNone && !open.empty()) take(input_, open.begin());
  if (decoder_ == kNone && !open.empty()) take(decoder_, open.begin());
}

Arrays Objective::batch_from(const NamedArrays& named) const {
  if (!is_attached_) return inputs_in_order(program_, named);
  const std::string name = options_.target_input.empty() ? "target" : options_.target_input;
  NamedArrays inputs = named;
  const auto target = inputs.extract(name);
  require(!target.empty() && target.mapped().defined(), "the batch has no '", name, "' for the loss to compare with");
  const auto same = std::ranges::find(program_.inputs, name, &ValueInfo::name);
  if (same != program_.inputs.end()) inputs.emplace(name, target.mapped());
  Arrays batch = inputs_in_order(program_, inputs);
  batch.push_back(target.mapped());
  return batch;
}

Arrays Objective::batch_from(const NDArray& input, const NDArray& decoder, const NDArray& target) const {
  Arrays arrays = Arrays::filled(program_.inputs.size() + (is_attached_ ? 1 : 0));
  if (input_ != kNone) arrays[input_] = input;
  if (decoder_ != kNone) arrays[decoder_] = decoder;
  if (target_ != kNone) arrays[target_] = target;
  return arrays;
}

int64_t Objective::rows_in(ArraySpan batch) const {
  return input_ != kNone && batch[input_].defined() && batch[input_].rank() > 0 ? batch[input_].extent(0) : 1;
}

Slot::Source Objective::target_source(const Reader& reader) const {
  const bool has_labels = reader.class_count() > 0;
  const bool has_responses = reader.response_shape().has_value();
  require(has_labels || has_responses, "the loss needs a target, but the reader has neither labels nor responses");
  const bool wants_numbers = named_loss_ != nullptr && named_loss_->accuracy == nullptr;
  if (!has_labels || (has_responses && wants_numbers)) return Slot::Source::kResponse;
  if (is_attached_) return Slot::Source::kLabel;
  const ValueInfo& input = program_.inputs[target_];
  const std::optional<Dims> row = row_shape_of(input);
  return !is_floating(input.dtype) || (row && element_count(*row) == 1) ? Slot::Source::kLabel
                                                                        : Slot::Source::kOneHotLabel;
}

BatchLayout Objective::completed(BatchLayout layout, const Reader& reader) const {
  require(input_ != kNone, "the model has no input for the samples");
  follow_input(layout.input, program_.inputs[input_], reader);
  if (layout.decoder.source != Slot::Source::kNone) {
    require(decoder_ != kNone, "the batches have a decoder slot, but the model has no input for it");
    follow_input(layout.decoder, program_.inputs[decoder_], reader);
  }
  if (target_ == kNone) {
    require(layout.target.source == Slot::Source::kNone,
            "the batches have a target, but the model has no input for it");
    return layout;
  }
  if (layout.target.source == Slot::Source::kNone) layout.target.source = target_source(reader);
  if (!is_attached_) follow_input(layout.target, program_.inputs[target_], reader);
  return layout;
}

Objective::Measures Objective::measure(ArraySpan batch, ArraySpan weights, bool has_classes) const {
  Arrays sources(batch.first(program_.inputs.size()));
  for (std::size_t k = 0; k < sources.size(); ++k) {
    const DataType wanted = program_.inputs[k].dtype;
    if (sources[k].defined() && promote(sources[k].dtype(), wanted) == wanted) sources[k] = sources[k].as_type(wanted);
    if (sources[k].defined() && is_floating(sources[k].dtype()) && is_floating(wanted))
      sources[k] = sources[k].as_type(wanted);
  }
  if (std::optional<Arrays> with_defaults = checked_inputs(program_, sources)) sources = std::move(*with_defaults);
  sources.append(weights);
  Arrays values;
  try {
    values = interpret(program_, sources);
  } catch (Error& error) {
    note_unusual_shapes(program_, ArraySpan(sources).first(program_.inputs.size()), error);
    throw;
  }

  const NDArray output = is_half(values[0].dtype()) ? values[0].as_type(kFloat32) : values[0];
  const NDArray target = target_ != kNone ? batch[target_] : NDArray();
  Measures measures;
  if (options_.loss_function) {
    measures.loss = reduce_mean(options_.loss_function(output, target));
  } else if (is_attached_) {
    require(is_floating(output.dtype()), "the loss needs an output of real numbers, not of ", output.dtype(),
            "; set 'output' to one");
    measures.loss = named_loss_->function(output, target);
    if (named_loss_->accuracy != nullptr) measures.accuracy = named_loss_->accuracy(output, target);
    return measures;
  }
  for (const NDArray& value : std::span(values).subspan(1)) {
    const NDArray term = options_.loss.empty() ? reduce_sum(value) : reduce_mean(value);  // SameDiff sums its losses
    measures.loss = measures.loss.defined() ? measures.loss + term : term;
  }
  if (target.defined() && (has_classes || !is_floating(target.dtype())))
    measures.accuracy = class_accuracy(output, target);
  return measures;
}

}  // namespace ndops
