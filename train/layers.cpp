#include "ndops/train/layers.h"

#include <cmath>

#include "graph/trace.h"
#include "graph/training_mode.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/layers.h"
#include "ndops/ops/random.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/shapes.h"
#include "ops/inlined_ops.h"

namespace ndops {
namespace {

NDArray dropout_body(const NDArray& x, double rate) {
  require(rate >= 0 && rate < 1, "the rate must be at least 0 and below 1, not ", rate);
  return TrainingMode::is_in_step() && rate > 0 ? dropout(x, 1 - rate) : x;
}

NDArray batch_norm_body(const NDArray& x, const NDArray& gain, const NDArray& bias, const NDArray& running_mean,
                        const NDArray& running_variance, int64_t axis, double momentum, double epsilon) {
  require(momentum >= 0 && momentum <= 1, "the momentum must be from 0 to 1, not ", momentum);
  require(x.defined() && running_mean.defined() && running_variance.defined(), "needs x and both running statistics");
  const NDArray y = TrainingMode::normalized_in_step(x, normalize_axis(axis, x.rank()),
                                                     {gain, bias, running_mean, running_variance, momentum, epsilon});
  return y.defined() ? y : batchnorm(x, running_mean, running_variance, gain, bias, axis, epsilon).as_type(x.dtype());
}

/// An op of its own, since a traced reshape can't keep both the batch and the steps unknown.
NDArray heads_body(const NDArray& query, const NDArray& key, const NDArray& value, const NDArray& mask, int64_t heads,
                   bool is_causal) {
  const auto split = [&](const NDArray& x) {
    require(x.defined() && x.rank() == 3 && heads > 0 && x.extent(2) % heads == 0,
            "needs three arrays of [batch, steps, features], whose features ", heads, " heads can share");
    return x.reshape({x.extent(0), x.extent(1), heads, x.extent(2) / heads}).permute({0, 2, 1, 3});
  };
  const NDArray mixed =
      scaled_dot_product_attention(split(query), split(key), split(value), {.mask = mask, .is_causal = is_causal});
  return mixed.permute({0, 2, 1, 3}).reshape({mixed.extent(0), mixed.extent(2), value.extent(2)});
}

const DeclarableOp& heads_op = declare_inlined_op(
    "layers.attention", {{.name = "heads", .kind = ArgKind::kInt}, {.name = "is_causal", .kind = ArgKind::kBool}},
    &heads_body);
const DeclarableOp& dropout_op =
    declare_inlined_op("layers.dropout", {{.name = "rate", .kind = ArgKind::kFloat}}, &dropout_body);
const DeclarableOp& batch_norm_op = declare_inlined_op("layers.batch_norm",
                                                       {{.name = "axis", .kind = ArgKind::kInt},
                                                        {.name = "momentum", .kind = ArgKind::kFloat},
                                                        {.name = "epsilon", .kind = ArgKind::kFloat}},
                                                       &batch_norm_body);

template <class Body>
auto naming_layer(const std::string& name, const Body& body) {
  require(!name.empty(), "a layer needs a name");
  try {
    return body();
  } catch (Error& error) {
    error.add_note(text(", at layer '", name, "'"));
    throw;
  }
}

NDArray floating(const NDArray& x) {
  require(x.defined(), "the input is undefined");
  return is_floating(x.dtype()) ? x : x.as_type(kFloat32);
}

/// The extent of x that the weights' shapes follow.
int64_t features_of(const NDArray& x, int64_t axis = -1) {
  const PartialShape shape = x.partial_shape();
  const Extent extent = shape.extents()[normalize_axis(axis, shape.rank())];
  require(extent.is_known() && extent.least() > 0, "axis ", axis, " of the input must have a known extent of at ",
          "least 1 to size the weights, but its shape is ", shape);
  return extent.least();
}

int64_t channel_axis(const NDArray& x, DataFormat format) {
  require(x.rank() >= 2, "the input needs a batch axis and a channel axis, but has shape ", x.partial_shape());
  return format == DataFormat::kNCHW ? 1 : -1;
}

void require_positive(std::string_view what, int64_t count) {
  require(count > 0, "'", what, "' must be at least 1, not ", count);
}

void require_sequences(const NDArray& x) {
  require(x.rank() == 3, "the input must be [batch, steps, features], not ", x.partial_shape());
}

Dims for_each_axis(std::string_view what, IntSpan numbers, int axes) {
  require(numbers.size() == 1 || std::ssize(numbers) == axes, "'", what, "' needs one number, or one for each of the ",
          axes, " spatial axes, not ", numbers);
  return numbers.size() == 1 ? Dims::filled(axes, numbers[0]) : Dims(numbers);
}

Initializer within(double bound) { return Initializer::uniform(-bound, bound); }
Initializer by_fan_in(int64_t fan_in) { return within(1 / std::sqrt(static_cast<double>(fan_in))); }

}  // namespace

struct Layers::State {
  NDArray weight(const std::string& name, IntSpan shape, const Initializer& initializer, DataType dtype,
                 WeightRole role = WeightRole::kParameter) {
    auto found = weights.find(name);
    if (found == weights.end()) found = weights.emplace(name, initializer.make(shape, dtype, seed, name)).first;
    const NDArray& array = found->second;
    require(array.shape() == shape && array.dtype() == dtype, "'", name, "' was made as ", array.spec(),
            " and can't be shared as ", dtype, shape, "; use another name");
    if (Tracer::is_making_a_graph()) GraphTracer::active().describe_weight(array, name, role);
    return array;
  }

  /// A number for each position along an axis of x.
  NDArray filled(const std::string& name, double value, const NDArray& x, int64_t axis = -1,
                 WeightRole role = WeightRole::kParameter) {
    return weight(name, {features_of(x, axis)}, Initializer::constant(value), x.dtype(), role);
  }

  std::uint64_t seed;
  std::map<std::string, NDArray> weights = {};
};

Layers::Layers(std::uint64_t seed) : state_(std::make_unique<State>(State{seed})) {}
Layers::Layers(Layers&&) noexcept = default;
Layers& Layers::operator=(Layers&&) noexcept = default;
Layers::~Layers() = default;

NDArray Layers::parameter(const std::string& name, IntSpan shape, const Initializer& initializer, DataType dtype) {
  return naming_layer(name, [&] { return state_->weight(name, shape, initializer, dtype); });
}

NDArray Layers::dense(const std::string& name, const NDArray& x, int64_t outputs, const DenseOptions& options) {
  return naming_layer(name, [&] {
    require_positive("outputs", outputs);
    const NDArray input = floating(x);
    const int64_t inputs = features_of(input);
    const Initializer usual = by_fan_in(inputs);
    const NDArray weight =
        state_->weight(name + ".weight", {inputs, outputs}, options.initializer.value_or(usual), input.dtype());
    if (!options.bias) return matmul(input, weight);
    return xw_plus_b(
        input, weight,
        state_->weight(name + ".bias", {outputs}, options.bias_initializer.value_or(usual), input.dtype()));
  });
}

NDArray Layers::conv(const std::string& name, const NDArray& x, int64_t outputs, IntSpan window,
                     const ConvOptions& options) {
  return naming_layer(name, [&] {
    require_positive("outputs", outputs);
    const NDArray input = floating(x);
    const int axes = input.rank() - 2;
    require(axes >= 1 && axes <= 3, "the input needs a batch axis, a channel axis and one to three more, not shape ",
            input.partial_shape());
    Dims shape = for_each_axis("window", window, axes);
    Args args;  // the three ops take theirs in the same order
    for (const int64_t extent : shape) require_positive("window", extent);
    for (const Dims& numbers :
         {shape, for_each_axis("stride", options.stride, axes), for_each_axis("pad", options.pad, axes),
          for_each_axis("dilation", options.dilation, axes)}) {
      for (const int64_t number : numbers) args.emplace_back(number);
    }
    args.emplace_back(options.padding);
    args.emplace_back(options.data_format);

    shape.push_back(features_of(input, channel_axis(input, options.data_format)));
    const Initializer usual = by_fan_in(element_count(shape));
    shape.push_back(outputs);
    Arrays inputs = {input,
                     state_->weight(name + ".weight", shape, options.initializer.value_or(usual), input.dtype())};
    if (options.bias) {
      inputs.push_back(
          state_->weight(name + ".bias", {outputs}, options.bias_initializer.value_or(usual), input.dtype()));
    }
    return find_op(std::array{"conv1d", "conv2d", "conv3dnew"}.at(axes - 1)).call(inputs, std::move(args)).front();
  });
}

NDArray Layers::embedding(const std::string& name, const NDArray& ids, int64_t count, int64_t features,
                          const EmbeddingOptions& options) {
  return naming_layer(name, [&] {
    require_positive("count", count);
    require_positive("features", features);
    const Initializer initializer = options.initializer.value_or(Initializer::normal());
    return gather(state_->weight(name + ".weight", {count, features}, initializer, options.dtype), ids);
  });
}

LstmResult Layers::lstm(const std::string& name, const NDArray& x, int64_t units, const LstmOptions& options) {
  return naming_layer(name, [&] {
    require_positive("units", units);
    const NDArray input = floating(x);
    require_sequences(input);
    const auto weight = [&](const char* part, IntSpan shape, const std::optional<Initializer>& chosen) {
      const auto under = [&](const char* stem) {
        return state_->weight(text(name, stem, part), shape, chosen.value_or(by_fan_in(units)), input.dtype());
      };
      return options.bidirectional ? stack({under("."), under(".backward.")}) : under(".");
    };
    const int64_t gates = element_count({4, units});
    const Arrays results =
        call_op("lstmLayer",
                {input, weight("weight", {features_of(input), gates}, options.initializer),
                 weight("recurrent_weight", {units, gates}, options.recurrent_initializer),
                 weight("bias", {gates}, options.bias_initializer), options.lengths, options.h, options.c},
                {{"data_format", "NTS"},
                 {"direction", options.bidirectional ? "bidirectional_concat" : "forward"},
                 {"return_last_h", true},
                 {"return_last_c", true}});
    return LstmResult{results[0], results[1], results[2]};
  });
}

NDArray Layers::attention(const std::string& name, const NDArray& x, const NDArray& context, int64_t heads,
                          const MultiHeadOptions& options) {
  return naming_layer(name, [&] {
    require_positive("heads", heads);
    const NDArray input = floating(x);
    const NDArray other = floating(context).as_type(input.dtype());
    require_sequences(input);
    require_sequences(other);
    const int64_t features = features_of(input);
    require(features % heads == 0, "the ", features, " features can't be shared evenly among ", heads, " heads");
    const auto projected = [&](const char* part, const NDArray& source, int64_t inputs, const Initializer& usual) {
      const NDArray weight = state_->weight(text(name, part, ".weight"), {inputs, features},
                                            options.initializer.value_or(usual), input.dtype());
      return options.bias ? xw_plus_b(source, weight, state_->filled(text(name, part, ".bias"), 0, input))
                          : matmul(source, weight);
    };
    // PyTorch draws the three projections as one matrix if it can.
    const int64_t others = features_of(other);
    const Initializer usual = Initializer::glorot_uniform(others == features ? std::sqrt(0.5) : 1);
    const Arrays arrays = {projected(".query", input, features, usual), projected(".key", other, others, usual),
                           projected(".value", other, others, usual), options.mask};
    const NDArray mixed = heads_op.call(arrays, {heads, options.is_causal}).front();
    return projected(".output", mixed, features, by_fan_in(features));
  });
}

NDArray Layers::layer_norm(const std::string& name, const NDArray& x, double epsilon) {
  return naming_layer(name, [&] {
    const NDArray input = floating(x);
    return ndops::layer_norm(input, state_->filled(name + ".weight", 1, input),
                             state_->filled(name + ".bias", 0, input), epsilon);
  });
}

NDArray Layers::rms_norm(const std::string& name, const NDArray& x, double epsilon) {
  return naming_layer(name, [&] {
    const NDArray input = floating(x);
    return ndops::rms_norm(input, state_->filled(name + ".weight", 1, input), epsilon);
  });
}

NDArray Layers::group_norm(const std::string& name, const NDArray& x, int64_t groups, double epsilon,
                           DataFormat data_format) {
  return naming_layer(name, [&] {
    const NDArray input = floating(x);
    const int64_t axis = channel_axis(input, data_format);
    return ndops::group_norm(input, groups, state_->filled(name + ".weight", 1, input, axis),
                             state_->filled(name + ".bias", 0, input, axis), epsilon, data_format);
  });
}

NDArray Layers::batch_norm(const std::string& name, const NDArray& x, const BatchNormOptions& options) {
  return naming_layer(name, [&] {
    const NDArray input = floating(x);
    const int64_t axis = channel_axis(input, options.data_format);
    const Arrays inputs = {input, state_->filled(name + ".weight", 1, input, axis),
                           state_->filled(name + ".bias", 0, input, axis),
                           state_->filled(name + ".running_mean", 0, input, axis, WeightRole::kStatistic),
                           state_->filled(name + ".running_var", 1, input, axis, WeightRole::kStatistic)};
    return batch_norm_op.call(inputs, {axis, options.momentum, options.epsilon}).front();
  });
}

NDArray Layers::dropout(const NDArray& x, double rate) { return dropout_op.call({floating(x)}, {rate}).front(); }

Graph build_model(const std::vector<ValueInfo>& inputs, const Graph::Names& output_names,
                  const std::function<Arrays(Layers&, ArraySpan)>& function, std::uint64_t seed) {
  Layers layers(seed);
  return Graph::trace(inputs, output_names, [&](ArraySpan in) { return function(layers, in); });
}

}  // namespace ndops
