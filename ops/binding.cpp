#include "ops/binding.h"

#include <cmath>

#include "array/unknown_values.h"
#include "ops/dispatch.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

bool is_whole(double value) { return std::trunc(value) == value && std::abs(value) < 0x1p63; }

/// The value as an integer, if it stands for one.
std::optional<int64_t> integer_value(const ArgSchema& arg, const ArgValue& value) {
  switch (value.kind()) {
    case ArgKind::kInt:
      return value.as_int();
    case ArgKind::kBool:
      return value.as_bool() ? 1 : 0;
    case ArgKind::kFloat:
      return is_whole(value.as_float()) ? std::optional(static_cast<int64_t>(value.as_float())) : std::nullopt;
    case ArgKind::kInts:
      return value.as_ints().size() == 1 ? std::optional(value.as_ints()[0]) : std::nullopt;
    case ArgKind::kString: {
      const auto found = std::find(arg.choices.begin(), arg.choices.end(), value.as_string());
      return found != arg.choices.end() ? std::optional(found - arg.choices.begin()) : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

std::string choices_of(const ArgSchema& arg) {
  std::string result;
  for (std::size_t k = 0; k < arg.choices.size(); ++k) result += text(k > 0 ? ", " : "", k, " (", arg.choices[k], ")");
  return result;
}

ArgValue converted(const ArgSchema& arg, const ArgValue& value) {
  if (arg.kind == ArgKind::kDataType && value.kind() == ArgKind::kString) return parse_data_type(value.as_string());
  if (arg.kind == ArgKind::kFloats && value.kind() == ArgKind::kFloat) return Floats{value.as_float()};
  if (arg.kind == ArgKind::kFloats && value.kind() == ArgKind::kInts) return Floats(value.as_ints());
  if (const std::optional<int64_t> integer = integer_value(arg, value)) {
    if (arg.kind == ArgKind::kBool) return *integer != 0;
    if (arg.kind == ArgKind::kInt) return *integer;
    if (arg.kind == ArgKind::kFloat) return static_cast<double>(*integer);
    if (arg.kind == ArgKind::kDataType) return data_type_from_code(*integer);
    if (arg.kind == ArgKind::kInts) return Dims{*integer};
  }
  if (!arg.choices.empty()) fail("argument '", arg.name, "' must be one of ", choices_of(arg), ", not ", value);
  fail("argument '", arg.name, "' must be of kind ", arg.kind, ", not ", value);
}

void check_bounds(const ArgSchema& arg, int64_t value) {
  if (value >= arg.least && value <= arg.most) return;
  if (!arg.choices.empty()) fail("argument '", arg.name, "' must be one of ", choices_of(arg), ", not ", value);
  if (value < arg.least) fail("argument '", arg.name, "' must be at least ", arg.least, ", not ", value);
  fail("argument '", arg.name, "' must be at most ", arg.most, ", not ", value);
}

void complete(const ArgSchema& arg, ArgValue& value) {
  if (!value.has_value()) {
    if (!arg.fallback.has_value() && !arg.optional) {
      fail("argument '", arg.name, "'", arg.list == ArgList::kNone ? "" : text(" (", arg.list, "[", arg.position, "])"),
           " is missing");
    }
    value = arg.fallback;
    return;
  }
  if (value.kind() != arg.kind) value = converted(arg, value);
  if (arg.kind == ArgKind::kDataType) data_type_from_code(static_cast<int64_t>(value.as_data_type()));
  if (arg.kind == ArgKind::kInt) check_bounds(arg, value.as_int());
  if (arg.kind == ArgKind::kInts) {
    for (const int64_t item : value.as_ints()) check_bounds(arg, item);
  }
}

NDArray operand_array(const ArgSchema& arg, ArgValue value) {
  complete(arg, value);
  return arg.kind == ArgKind::kInt ? NDArray::scalar(value.as_int()) : NDArray::scalar(value.as_float());
}

/// Hands out the values of an OpArgsHolder's lists to the arguments, which ask in the order of their positions.
class ListReader {
 public:
  ListReader(const OpSchema& schema, const OpArgsHolder& holder) : schema_(schema), holder_(holder) {}

  ArgValue read(const ArgSchema& arg) {
    const auto list = static_cast<std::size_t>(arg.list);
    const std::size_t at = arg.position + extra_[list];
    const std::size_t size = size_of_list(arg.list);
    if (at >= size) return {};
    if (arg.kind != ArgKind::kInts && arg.kind != ArgKind::kFloats) return item(arg.list, at);
    std::size_t first = at;
    std::size_t count = size - at;
    if (!is_last(arg)) {
      const std::optional<int64_t> length = integer_value(arg, item(arg.list, at));
      require(length && *length >= 0 && static_cast<std::size_t>(*length) < count, "argument '", arg.name,
              "' starts with its length, ", item(arg.list, at), ", but ", count - 1, " values follow");
      ++first;
      count = *length;
      extra_[list] += count;
    }
    if (arg.list == ArgList::kI) return IntSpan(holder_.getIArgs().data() + first, count);
    return Floats(std::span(holder_.getTArgs().data() + first, count));
  }

 private:
  bool is_last(const ArgSchema& arg) const {
    return std::none_of(schema_.args.begin(), schema_.args.end(), [&](const ArgSchema& other) {
      return other.list == arg.list && other.position > arg.position;
    });
  }
  std::size_t size_of_list(ArgList list) const {
    return std::array<int, 6>{0,
                              holder_.getNumTArgs(),
                              holder_.getNumIArgs(),
                              holder_.getNumBArgs(),
                              holder_.getNumDArgs(),
                              holder_.getNumSArgs()}[static_cast<std::size_t>(list)];
  }
  ArgValue item(ArgList list, std::size_t at) const {
    if (list == ArgList::kT) return holder_.getTArgs()[at];
    if (list == ArgList::kI) return holder_.getIArgs()[at];
    if (list == ArgList::kB) return holder_.getBArgs()[at];
    if (list == ArgList::kD) return holder_.getDArgs()[at];
    return holder_.getSArgs()[at];
  }

  const OpSchema& schema_;
  const OpArgsHolder& holder_;
  std::array<std::size_t, 6> extra_{};  // the values of the lists of numbers that have been read
};

ArgValue argument_from_array(const ArgSchema& arg, const NDArray& array) {
  if (arg.kind != ArgKind::kFloat && arg.kind != ArgKind::kFloats) return integers_in(array, arg.name);
  if (arg.kind == ArgKind::kFloat) return array.item<double>();
  return Floats(array.to_vector<double>());
}

BoundCall bind_lists(const OpSchema& schema, const OpArgsHolder& holder) {
  BoundCall call;
  ListReader reader(schema, holder);
  for (const InputSchema& input : schema.inputs) {
    const ArgValue value = input.as_argument ? reader.read(*input.as_argument) : ArgValue();
    call.inputs.push_back(value.has_value() ? operand_array(*input.as_argument, value) : NDArray());
  }
  for (const ArgSchema& arg : schema.args) call.args.push_back(reader.read(arg));

  const Arrays& arrays = holder.getInArrs();
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    if (k >= schema.array_roles.size()) {
      require(has_many_inputs(schema), "got ", arrays.size(), " input arrays but takes at most ",
              schema.array_roles.size());
      call.inputs.push_back(arrays[k]);
    } else if (const ArrayRole role = schema.array_roles[k]; arrays[k].defined() && role.is_argument) {
      call.args[role.index] = argument_from_array(schema.args[role.index], arrays[k]);
    } else if (arrays[k].defined()) {
      call.inputs[role.index] = arrays[k];
    }
  }
  if (lacks_inputs(schema, call.inputs)) call.inputs = complete_inputs(schema, call.inputs);
  complete_args(schema, call.args);
  return call;
}

std::size_t count_gradients(const detail::OpRules& rules, const OpArgsHolder& holder) {
  if (rules.gradient_count != detail::OpRules::kOnePerResult) return rules.gradient_count;
  if (holder.isForBP()) return holder.getNumGradients();
  const std::size_t total = holder.getInArrs().size();
  return total - count_before_gradients(*rules.forward, total, [&](std::size_t count) {
           OpArgsHolder forward = holder;
           forward.getInArrs().resize(count);
           const BoundCall bound = bind_positional(*rules.forward, forward);
           return infer(*rules.forward, bound.inputs, bound.args).size();
         });
}

}  // namespace

bool has_many_inputs(const OpSchema& schema) {
  return std::any_of(schema.inputs.begin(), schema.inputs.end(),
                     [](const InputSchema& input) { return input.arity == Arity::kMany; });
}

std::size_t count_before_gradients(const DeclarableOp& forward, std::size_t total,
                                   const std::function<std::size_t(std::size_t)>& count_results) {
  const OpSchema& schema = forward.schema();
  const std::size_t most = has_many_inputs(schema) ? total : schema.array_roles.size() + 1;
  std::string cause;
  for (std::size_t count = 1; count < total && count <= most; ++count) {
    try {
      if (count_results(count) == total - count) return count;
    } catch (const UnknownValues&) {
      throw;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kInvalidArgument) throw;
      if (count <= schema.inputs.size()) cause = text("; with ", count, " input(s): ", error.cause());
    }
  }
  fail("takes the inputs of ", schema.name, " and then a gradient for each result, which its ", total,
       " array(s) are not", cause);
}

BoundCall bind_positional(const DeclarableOp& op, const OpArgsHolder& holder) {
  const detail::OpRules& rules = op.rules();
  if (rules.forward == nullptr && !rules.adapter) return bind_lists(op.schema(), holder);
  OpArgsHolder adapted = holder;
  if (rules.adapter) rules.adapter(adapted);
  if (rules.forward == nullptr) return bind_lists(op.schema(), adapted);

  const std::size_t gradient_count = count_gradients(rules, adapted);
  Arrays& arrays = adapted.getInArrs();
  require(arrays.size() > gradient_count, "takes the inputs of ", rules.forward->getOpName(), " and then ",
          gradient_count, " gradient(s), but got ", arrays.size(), " array(s)");
  const Arrays gradients(ArraySpan(arrays).last(gradient_count));
  arrays.resize(arrays.size() - gradient_count);
  BoundCall call = bind_positional(*rules.forward, adapted);
  call.inputs.append(gradients);
  return call;
}

BoundCall bind_keywords(const OpSchema& schema, ArraySpan inputs, std::span<const Keyword> keywords) {
  BoundCall call{Arrays(inputs), Args::filled(schema.args.size())};
  for (const Keyword& keyword : keywords) {
    const auto named = [&](const auto& item) { return item.name == keyword.name; };
    if (const auto arg = std::find_if(schema.args.begin(), schema.args.end(), named); arg != schema.args.end()) {
      call.args[arg - schema.args.begin()] = keyword.value;
      continue;
    }
    const auto input = std::find_if(schema.inputs.begin(), schema.inputs.end(), named);
    if (input == schema.inputs.end() || !input->as_argument.has_value()) {
      std::string known;
      for (const InputSchema& other : schema.inputs) known += other.as_argument ? text(" ", other.name) : "";
      for (const ArgSchema& other : schema.args) known += text(" ", other.name);
      fail("has no argument '", keyword.name, "'; it has", known.empty() ? " none" : known);
    }
    const std::size_t position = input - schema.inputs.begin();
    call.inputs.resize(std::max(call.inputs.size(), position + 1));
    call.inputs[position] = operand_array(*input->as_argument, keyword.value);
  }
  return call;
}

void complete_args(const OpSchema& schema, Args& args) {
  require(args.size() <= schema.args.size(), "got ", args.size(), " arguments but takes ", schema.args.size());
  while (args.size() < schema.args.size()) args.emplace_back();
  for (std::size_t k = 0; k < args.size(); ++k) complete(schema.args[k], args[k]);
}

bool lacks_inputs(const OpSchema& schema, ArraySpan inputs) {
  if (inputs.size() < schema.inputs.size()) return true;
  for (std::size_t k = 0; k < schema.inputs.size(); ++k) {
    if (!inputs[k].defined() && schema.inputs[k].as_argument) return true;
  }
  return false;
}

Arrays complete_inputs(const OpSchema& schema, ArraySpan inputs) {
  Arrays result(inputs);
  result.resize(std::max(inputs.size(), schema.inputs.size()));
  for (std::size_t k = 0; k < schema.inputs.size(); ++k) {
    const std::optional<ArgSchema>& operand = schema.inputs[k].as_argument;
    if (!result[k].defined() && operand) result[k] = operand_array(*operand, {});
  }
  return result;
}

const InputSchema& input_schema(const OpSchema& schema, std::size_t position, std::size_t count) {
  if (count == schema.inputs.size()) return schema.inputs[position];
  std::size_t many = 0;
  while (schema.inputs[many].arity != Arity::kMany) ++many;
  const std::size_t extra = count - schema.inputs.size();
  return schema.inputs[position <= many ? position : std::max(position, many + extra) - extra];
}

void check_inputs(const OpSchema& schema, ArraySpan inputs) {
  if (inputs.size() != schema.inputs.size()) {
    require(inputs.size() > schema.inputs.size() && has_many_inputs(schema), "got ", inputs.size(),
            " inputs but takes ", schema.inputs.size());
  }
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const InputSchema& input = input_schema(schema, k, inputs.size());
    if (!inputs[k].defined()) {
      require(input.arity == Arity::kOptional || (input.arity == Arity::kMany && input.allows_gaps), "input '",
              input.name, "' is missing");
    } else if (!contains(input.types, inputs[k].dtype())) {
      fail("input '", input.name, "' must be of a ", input.types, " type, not ", inputs[k].dtype());
    }
  }
}

const ArgValue& named_arg(const OpSchema& schema, const Args& args, std::string_view name) {
  for (std::size_t k = 0; k < args.size(); ++k) {
    if (schema.args[k].name == name) return args[k];
  }
  fail("declares no argument '", name, "'");
}

Dims integers_in(const NDArray& array, std::string_view what) {
  if (array.is_traced()) {
    throw UnknownValues(text("'", what, "' decides a shape, so it must have values, but it is a traced array"));
  }
  Dims values;
  if (is_floating(array.dtype())) {
    for (const double value : array.to_vector<double>()) {
      require(is_whole(value), "'", what, "' must hold whole numbers, not ", value);
      values.push_back(static_cast<int64_t>(value));
    }
  } else {
    values.append(array.to_vector<int64_t>());
    const bool wrapped =
        array.dtype() == kUInt64 && std::any_of(values.begin(), values.end(), [](auto v) { return v < 0; });
    require(!wrapped, "'", what, "' holds a number beyond int64");
  }
  return values;
}

}  // namespace ndops
