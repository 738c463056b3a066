#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "commands.h"
#include "ndops/ops/registry.h"

namespace ndops::cli {
namespace {

using Json = nlohmann::ordered_json;

Json default_of(const ArgValue& value) {
  switch (value.kind()) {
    case ArgKind::kBool:
      return value.as_bool();
    case ArgKind::kInt:
      return value.as_int();
    case ArgKind::kFloat:
      return value.as_float();
    case ArgKind::kDataType:
      return to_string(value.as_data_type());
    case ArgKind::kString:
      return value.as_string();
    case ArgKind::kInts:
    case ArgKind::kFloats:
      return Json::array();
    case ArgKind::kNone:
    case ArgKind::kSubgraph:
      break;
  }
  return nullptr;
}

std::string place_of(const ArgSchema& arg) {
  if (arg.list == ArgList::kNone) return "array";
  const bool is_list = arg.kind == ArgKind::kInts || arg.kind == ArgKind::kFloats;
  return text(arg.list, "[", arg.position, is_list ? "...]" : "]");
}

/// Numbers that may be given as arguments or as arrays come first, as they do in the lists.
std::vector<ArgSchema> arguments_of(const OpSchema& schema) {
  std::vector<ArgSchema> args;
  for (const InputSchema& input : schema.inputs) {
    if (input.as_argument) args.push_back(*input.as_argument);
  }
  args.insert(args.end(), schema.args.begin(), schema.args.end());
  return args;
}

/// An OpArgsHolder's arrays in order, with arguments that may be given as arrays among them.
std::vector<InputSchema> arrays_of(const OpSchema& schema) {
  std::vector<InputSchema> arrays;
  for (const ArrayRole role : schema.array_roles) {
    if (role.is_argument) {
      const ArgSchema& arg = schema.args[role.index];
      arrays.push_back({arg.name, kNumeric, Arity::kOptional});
    } else {
      arrays.push_back(schema.inputs[role.index]);
      if (arrays.back().as_argument) arrays.back().arity = Arity::kOptional;
    }
  }
  return arrays;
}

const char* arity_of(const InputSchema& input) {
  return std::array{"one", "optional", "many"}.at(static_cast<std::size_t>(input.arity));
}

Json json_of(const DeclarableOp& op) {
  const OpSchema& schema = op.schema();
  Json entry = {{"name", schema.name},
                {"aliases", schema.aliases},
                {"tier", to_string(schema.tier)},
                {"differentiable", schema.differentiable},
                {"cpu", to_string(op.support(DeviceKind::kCpu))},
                {"cuda", to_string(op.support(DeviceKind::kCuda))},
                {"hash", op.getOpHash()},
                {"doc", schema.doc},
                {"inputs", Json::array()},
                {"args", Json::array()},
                {"outputs", schema.outputs},
                {"many_outputs", schema.has_many_outputs},
                {"reads_values", schema.reads_values},
                {"derived_from", schema.derived_from}};
  for (const InputSchema& input : arrays_of(schema)) {
    entry["inputs"].push_back({{"name", input.name}, {"types", to_string(input.types)}, {"count", arity_of(input)}});
  }
  for (const ArgSchema& arg : arguments_of(schema)) {
    entry["args"].push_back({{"name", arg.name},
                             {"kind", to_string(arg.kind)},
                             {"place", place_of(arg)},
                             {"required", !arg.optional && !arg.fallback.has_value()},
                             {"default", default_of(arg.fallback)},
                             {"choices", arg.choices}});
  }
  return entry;
}

void describe(const DeclarableOp& op) {
  const OpSchema& schema = op.schema();
  fmt::print("{}\n  {}\n\n", schema.name, schema.doc);
  if (!schema.aliases.empty()) fmt::print("Aliases: {}\n", fmt::join(schema.aliases, ", "));
  fmt::print("Tier: {}{}\n", to_string(schema.tier), schema.differentiable ? ", differentiable" : "");
  fmt::print("Runs as: cpu {}, cuda {}\n", to_string(op.support(DeviceKind::kCpu)),
             to_string(op.support(DeviceKind::kCuda)));
  if (!schema.array_roles.empty()) fmt::print("Inputs:\n");
  for (const InputSchema& input : arrays_of(schema)) {
    fmt::print("  {:<20} {}{}\n", input.name, to_string(input.types),
               input.arity == Arity::kOne ? "" : text(", ", arity_of(input)));
  }
  const std::vector<ArgSchema> args = arguments_of(schema);
  if (!args.empty()) fmt::print("Arguments:\n");
  for (const ArgSchema& arg : args) {
    std::string note = arg.optional ? "optional" : "required";
    if (arg.fallback.has_value()) note = text("default ", arg.fallback);
    for (std::size_t k = 0; k < arg.choices.size(); ++k) note += text(k == 0 ? "; " : ", ", k, " ", arg.choices[k]);
    fmt::print("  {:<20} {:<8} {:<7} {}\n", arg.name, place_of(arg), to_string(arg.kind), note);
  }
  fmt::print("Outputs: {}\n", fmt::join(schema.outputs, ", "));
}

}  // namespace

void show_ops(const std::string& name, bool as_json) {
  const std::vector<const DeclarableOp*> ops =
      name.empty() ? OpRegistrator::getInstance().getAllOperations() : std::vector{&find_op(name)};
  if (as_json) {
    Json list = Json::array();
    for (const DeclarableOp* const op : ops) list.push_back(json_of(*op));
    fmt::print("{}\n", list.dump(2));
  } else if (!name.empty()) {
    describe(*ops[0]);
  } else {
    for (const DeclarableOp* const op : ops) {
      const std::string& doc = op->schema().doc;
      const std::size_t end = doc.find(". ");
      fmt::print("{:<28} {:<10} {}\n", op->getOpName(), to_string(op->schema().tier),
                 end == std::string::npos ? doc : doc.substr(0, end + 1));
    }
  }
}

}  // namespace ndops::cli
