// The layers as a table, for callers that have names and keywords in place of C++ functions.

#include "ndops/train/layers.h"
#include "ops/binding.h"

namespace ndops {
namespace {

/// One use of a layer, with every input and argument filled in.
struct Use {
  const ArgValue& arg(std::string_view key) const { return named_arg(schema, call.args, key); }
  int64_t integer(std::string_view key) const { return arg(key).as_int(); }
  double real(std::string_view key) const { return arg(key).as_float(); }
  bool flag(std::string_view key) const { return arg(key).as_bool(); }
  IntSpan integers(std::string_view key) const { return arg(key).as_ints(); }
  DataFormat data_format() const { return static_cast<DataFormat>(integer("data_format")); }
  std::optional<Initializer> initializer(std::string_view key = "initializer") const {
    return arg(key).has_value() ? std::optional(Initializer::parse(arg(key).as_string())) : std::nullopt;
  }
  const NDArray& operator[](std::size_t position) const { return call.inputs[position]; }

  Layers& layers;
  const std::string& name;
  const OpSchema& schema;
  BoundCall call;
};

struct Kind {
  const char* name;
  const char* doc;
  std::vector<InputSchema> inputs;
  std::vector<ArgSchema> args;
  Arrays (*run)(const Use&);
  std::vector<std::string> outputs = {"result"};

  OpSchema schema() const {
    OpSchema result;
    result.name = name;
    result.doc = doc;
    result.differentiable = true;
    result.inputs = inputs;
    result.args = args;
    result.outputs = outputs;
    return result;
  }
};

Arrays parameter(const Use& use) {
  const Initializer initializer = Initializer::parse(use.arg("initializer").as_string());
  return {use.layers.parameter(use.name, use.integers("shape"), initializer, use.arg("dtype").as_data_type())};
}

Arrays dense(const Use& use) {
  return {use.layers.dense(use.name, use[0], use.integer("outputs"),
                           {use.flag("bias"), use.initializer(), use.initializer("bias_initializer")})};
}

Arrays conv(const Use& use) {
  return {use.layers.conv(use.name, use[0], use.integer("outputs"), use.integers("window"),
                          {Dims(use.integers("stride")), Dims(use.integers("pad")), Dims(use.integers("dilation")),
                           static_cast<Padding>(use.integer("padding")), use.data_format(), use.flag("bias"),
                           use.initializer(), use.initializer("bias_initializer")})};
}

Arrays embedding(const Use& use) {
  return {use.layers.embedding(use.name, use[0], use.integer("count"), use.integer("features"),
                               {use.arg("dtype").as_data_type(), use.initializer()})};
}

Arrays lstm(const Use& use) {
  const auto [sequence, h, c] =
      use.layers.lstm(use.name, use[0], use.integer("units"),
                      {use[1], use[2], use[3], use.flag("bidirectional"), use.initializer(),
                       use.initializer("recurrent_initializer"), use.initializer("bias_initializer")});
  return {sequence, h, c};
}

Arrays attention(const Use& use) {
  return {use.layers.attention(use.name, use[0], use[1].defined() ? use[1] : use[0], use.integer("heads"),
                               {use[2], use.flag("is_causal"), use.flag("bias"), use.initializer()})};
}

Arrays layer_norm(const Use& use) { return {use.layers.layer_norm(use.name, use[0], use.real("epsilon"))}; }
Arrays rms_norm(const Use& use) { return {use.layers.rms_norm(use.name, use[0], use.real("epsilon"))}; }

Arrays group_norm(const Use& use) {
  return {use.layers.group_norm(use.name, use[0], use.integer("groups"), use.real("epsilon"), use.data_format())};
}

Arrays batch_norm(const Use& use) {
  return {use.layers.batch_norm(use.name, use[0], {use.real("momentum"), use.real("epsilon"), use.data_format()})};
}

Arrays dropout(const Use& use) { return {Layers::dropout(use[0], use.real("rate"))}; }

InputSchema optional_input(const char* name) { return {.name = name, .arity = Arity::kOptional}; }
ArgSchema required(const char* name, ArgKind kind = ArgKind::kInt) { return {.name = name, .kind = kind}; }
ArgSchema initializer(const char* name) { return {.name = name, .kind = ArgKind::kString, .optional = true}; }

ArgSchema with_default(const char* name, const ArgValue& value) {
  return {.name = name, .kind = value.kind(), .fallback = value};
}

ArgSchema choice(const char* name, std::vector<std::string> choices) {
  const int64_t most = std::ssize(choices) - 1;
  return {.name = name, .kind = ArgKind::kInt, .fallback = 0, .least = 0, .most = most, .choices = std::move(choices)};
}

std::vector<Kind> make_table() {
  const InputSchema x = {"x"};
  const ArgSchema bias = with_default("bias", true);
  const ArgSchema dtype = with_default("dtype", kFloat32);
  const ArgSchema epsilon = with_default("epsilon", 1e-5);
  const ArgSchema data_format = choice("data_format", {"NCHW", "NHWC"});
  const ArgSchema start = initializer("initializer");
  const ArgSchema bias_start = initializer("bias_initializer");
  return {
      {"parameter",
       "A weight for a layer of one's own.",
       {},
       {required("shape", ArgKind::kInts), required("initializer", ArgKind::kString), dtype},
       parameter},
      {"dense", "x @ weight + bias, along the last axis.", {x}, {required("outputs"), bias, start, bias_start}, dense},
      {"conv",
       "A convolution along one, two or three axes. Each list has a number for each of them, or one for all.",
       {x},
       {required("outputs"), required("window", ArgKind::kInts), with_default("stride", Dims{1}),
        with_default("pad", Dims{0}), with_default("dilation", Dims{1}), choice("padding", {"valid", "same", "causal"}),
        data_format, bias, start, bias_start},
       conv},
      {"embedding",
       "The rows of a table of count by features that the ids name.",
       {{"ids"}},
       {required("count"), required("features"), dtype, start},
       embedding},
      {"lstm",
       "An LSTM over x [batch, steps, features], from the states h and c. It gives all of h, and the last states.",
       {x, optional_input("lengths"), optional_input("h"), optional_input("c")},
       {required("units"), with_default("bidirectional", false), start, initializer("recurrent_initializer"),
        bias_start},
       lstm,
       {"sequence", "h", "c"}},
      {"attention",
       "Multi-head attention of x [batch, steps, features] to the context, or else to itself.",
       {x, optional_input("context"), optional_input("mask")},
       {required("heads"), with_default("is_causal", false), bias, start},
       attention},
      {"layer_norm", "Mean 0 and variance 1 along the last axis, then a gain and a bias.", {x}, {epsilon}, layer_norm},
      {"rms_norm",
       "A mean square of 1 along the last axis, then a gain.",
       {x},
       {with_default("epsilon", 1e-6)},
       rms_norm},
      {"group_norm",
       "Mean 0 and variance 1 in each of a sample's groups of channels, then a gain and a bias.",
       {x},
       {required("groups"), epsilon, data_format},
       group_norm},
      {"batch_norm",
       "Normalises each channel, by the batch's statistics in a training step and by running ones at other times.",
       {x},
       {with_default("momentum", 0.1), epsilon, data_format},
       batch_norm},
      {"dropout",
       "In a training step, zeroes that share of the elements and scales the rest up. It needs no name.",
       {x},
       {required("rate", ArgKind::kFloat)},
       dropout}};
}

const std::vector<Kind>& table() {
  static const auto& kinds = *new auto(make_table());
  return kinds;
}

BoundCall bound(const OpSchema& schema, ArraySpan inputs, std::span<const Keyword> keywords) {
  try {
    BoundCall call = bind_keywords(schema, inputs, keywords);
    complete_args(schema, call.args);
    call.inputs = complete_inputs(schema, call.inputs);
    check_inputs(schema, call.inputs);
    return call;
  } catch (Error& error) {
    error.leave_op(schema.name);
    throw;
  }
}

}  // namespace

Arrays Layers::apply(std::string_view kind, const std::string& name, ArraySpan inputs,
                     std::span<const Keyword> keywords) {
  std::string known;
  for (const Kind& entry : table()) {
    known += text(" ", entry.name);
    if (entry.name != kind) continue;
    const OpSchema schema = entry.schema();
    return entry.run({*this, name, schema, bound(schema, inputs, keywords)});
  }
  fail_with(ErrorCode::kNotFound, "there is no layer '", kind, "'; there are", known);
}

std::vector<OpSchema> Layers::kinds() {
  std::vector<OpSchema> schemas;
  for (const Kind& entry : table()) schemas.push_back(entry.schema());
  return schemas;
}

}  // namespace ndops
