// The registry, as plain Python data for ndops/_schema.py.
#include "schemas.h"

#include <ndops/training.h>

#include <span>

#include "errors.h"
#include "interpreter.h"
#include "values.h"

namespace ndops_python {
namespace {

nb::tuple texts(const char* const* items, size_t count) { return nb::tuple(python_texts({items, count})); }

template <class Number>
nb::tuple numbers(const ndops_value& value) {
  nb::list result;
  for (const Number item : std::span(static_cast<const Number*>(value.data), value.integer)) result.append(item);
  return nb::tuple(result);
}

nb::object python_value(const ndops_value& value) {
  switch (value.kind) {
    case NDOPS_KIND_NONE:
      return nb::none();
    case NDOPS_KIND_DTYPE:
      return dtype_name(static_cast<ndops_dtype>(value.integer));
    case NDOPS_KIND_STRING:
      return python_text(static_cast<const char*>(value.data));
    case NDOPS_KIND_INTS:
      return numbers<int64_t>(value);
    case NDOPS_KIND_FLOATS:
      return numbers<double>(value);
    default:
      return python_number(value);
  }
}

const char* kind_name(ndops_kind kind) {
  constexpr const char* kNames[] = {"none", "bool", "int", "float", "dtype", "string", "ints", "floats"};
  return kind >= 0 && kind < std::ssize(kNames) ? kNames[kind] : "other";
}

nb::dict describe_argument(const ndops_argument_schema& argument) {
  nb::dict result;
  result["name"] = python_text(argument.name);
  result["kind"] = kind_name(argument.kind);
  result["is_required"] = argument.is_required != 0;
  result["default"] = python_value(argument.fallback);
  result["choices"] = texts(argument.choices, argument.choice_count);
  return result;
}

nb::dict describe_input(const ndops_input_schema& input) {
  nb::dict result;
  result["name"] = python_text(input.name);
  result["types"] = input.types;
  result["is_optional"] = is_optional(input);
  result["is_many"] = input.arity == NDOPS_ARITY_MANY;
  result["is_argument"] = input.argument != nullptr;
  return result;
}

nb::dict describe_schema(const ndops_schema& schema) {
  nb::list inputs;
  for (const auto* const input : std::span(schema.inputs, schema.input_count)) inputs.append(describe_input(*input));
  nb::list arguments;
  for (const auto* const argument : std::span(schema.arguments, schema.argument_count)) {
    arguments.append(describe_argument(*argument));
  }
  nb::dict result;
  result["name"] = python_text(schema.name);
  result["doc"] = python_text(schema.doc);
  result["aliases"] = texts(schema.aliases, schema.alias_count);
  result["inputs"] = inputs;
  result["arguments"] = arguments;
  result["outputs"] = texts(schema.outputs, schema.output_count);
  result["has_many_outputs"] = schema.has_many_outputs != 0;
  result["returns_view"] = schema.returns_view != 0;
  return result;
}

nb::dict describe(nb::handle name) { return describe_schema(schema_of(find_op(name))); }

nb::list layer_kinds() {
  const ndops_schema* const* kinds = nullptr;
  size_t count = 0;
  check(ndops_layer_kinds(&kinds, &count));
  nb::list result;
  for (const ndops_schema* const kind : std::span(kinds, count)) result.append(describe_schema(*kind));
  return result;
}

nb::dict aliases_by_name() {
  const ndops_op* const* ops = nullptr;
  size_t count = 0;
  check(ndops_op_list(&ops, &count));
  nb::dict result;
  for (const ndops_op* const op : std::span(ops, count)) {
    const ndops_schema& schema = schema_of(op);
    const nb::str name = python_text(schema.name);
    result[name] = texts(schema.aliases, schema.alias_count);
  }
  return result;
}

void load_ops_library(nb::handle path) {
  const std::string file = to_path(path);
  check(without_gil([&] { return ndops_load_ops_library(file.c_str()); }));
}

}  // namespace

const ndops_op* find_op(nb::handle name) {
  const ndops_op* op = nullptr;
  check(ndops_op_find(to_text(name, "an op's name"), &op));
  return op;
}

const ndops_schema& schema_of(const ndops_op* op) {
  const ndops_schema* schema = nullptr;
  check(ndops_op_schema(op, &schema));
  return *schema;
}

void define_schemas(nb::module_& module) {
  module.def("describe_op", describe, nb::arg("name"));
  module.def("layer_kinds", layer_kinds);
  module.def("aliases_by_name", aliases_by_name);
  module.def("load_ops_library", load_ops_library, nb::arg("path"));
}

}  // namespace ndops_python
