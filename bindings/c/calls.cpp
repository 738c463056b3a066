// Calling ops: by the schema with keywords, and in libnd4j's positional form.

#include "bindings/c/values.h"
#include "ops/dispatch.h"

using namespace ndops;
using namespace ndops::c;

struct ndops_args : Handle<Tag::kArgs> {  // NOLINT(readability-identifier-naming)
  explicit ndops_args(OpArgsHolder call) : holder(std::move(call)) {}

  OpArgsHolder holder;
};

namespace {

Arrays call_with_keywords(const DeclarableOp& op, const ndops_array* const* inputs, size_t input_count,
                          const ndops_keyword* keywords, size_t keyword_count, ArraySpan outputs = {}) {
  SmallVector<Keyword, 4> named;
  const Arrays arrays = naming_errors(op, [&] {
    for (const ndops_keyword& keyword : given_items(keywords, keyword_count, "keywords")) {
      named.push_back({given_text(keyword.name, "a keyword's name"), argument_of(keyword.value)});
    }
    return arrays_of(inputs, input_count, "inputs", true);
  });
  return op.call_with(arrays, named, outputs);
}

/// Converts all the values first, so that a bad one leaves the list as it was.
template <class List, class T, class Convert>
void append_to(List& list, const T* values, size_t count, const Convert& convert) {
  List longer = list;
  for (const T& value : given_items(values, count, "values")) longer.push_back(convert(value));
  list = std::move(longer);
}

OpArgsHolder& holder_of(ndops_args* args) { return checked(args, "args").holder; }
const OpArgsHolder& holder_of(const ndops_args* args) { return checked(args, "args").holder; }

}  // namespace

ndops_status ndops_op_call(const ndops_op* op, const ndops_array* const* inputs, size_t input_count,
                           const ndops_keyword* keywords, size_t keyword_count, ndops_list** results) {
  return make_list(results,
                   [&] { return call_with_keywords(op_of(op), inputs, input_count, keywords, keyword_count); });
}

ndops_status ndops_op_call_single(const ndops_op* op, const ndops_array* const* inputs, size_t input_count,
                                  const ndops_keyword* keywords, size_t keyword_count, ndops_array** result) {
  return make_array(result, [&] {
    Arrays results = call_with_keywords(op_of(op), inputs, input_count, keywords, keyword_count);
    require(results.size() == 1, op_of(op).getOpName(), ": has ", results.size(), " results, not one");
    return std::move(results.front());
  });
}

ndops_status ndops_op_call_into(const ndops_op* op, const ndops_array* const* inputs, size_t input_count,
                                const ndops_keyword* keywords, size_t keyword_count, const ndops_array* const* outputs,
                                size_t output_count) {
  return guarded([&] {
    const DeclarableOp& callee = op_of(op);
    require(output_count > 0, callee.getOpName(), ": got no outputs to write to");
    call_with_keywords(callee, inputs, input_count, keywords, keyword_count,
                       arrays_of(outputs, output_count, "outputs"));
  });
}

ndops_status ndops_args_create(ndops_args** result) {
  return guarded([&] {
    ndops_args*& out = given(result, "result");
    out = new ndops_args({});
  });
}

void ndops_args_release(ndops_args* args) { release(args); }

ndops_status ndops_args_add_inputs(ndops_args* args, const ndops_array* const* arrays, size_t count) {
  return guarded([&] { holder_of(args).getInArrs().append(arrays_of(arrays, count, "arrays", true)); });
}

ndops_status ndops_args_add_t(ndops_args* args, const double* values, size_t count) {
  return guarded([&] { holder_of(args).getTArgs().append(given_items(values, count, "values")); });
}

ndops_status ndops_args_add_i(ndops_args* args, const int64_t* values, size_t count) {
  return guarded([&] { holder_of(args).getIArgs().append(given_items(values, count, "values")); });
}

ndops_status ndops_args_add_b(ndops_args* args, const uint8_t* values, size_t count) {
  return guarded([&] { holder_of(args).getBArgs().append(given_items(values, count, "values")); });
}

ndops_status ndops_args_add_d(ndops_args* args, const ndops_dtype* values, size_t count) {
  return guarded([&] { append_to(holder_of(args).getDArgs(), values, count, data_type_from_code); });
}

ndops_status ndops_args_add_s(ndops_args* args, const char* const* values, size_t count) {
  return guarded([&] {
    append_to(holder_of(args).getSArgs(), values, count,
              [](const char* value) { return std::string(given_text(value, "values")); });
  });
}

ndops_status ndops_args_for_bp(const ndops_args* args, const ndops_array* const* gradients, size_t count,
                               ndops_args** result) {
  return guarded([&] {
    ndops_args*& out = given(result, "result");
    out = new ndops_args(holder_of(args).createArgsHolderForBP(arrays_of(gradients, count, "gradients")));
  });
}

ndops_status ndops_op_evaluate(const ndops_op* op, const ndops_args* args, ndops_list** results) {
  return make_list(results, [&] { return op_of(op).evaluate(holder_of(args)); });
}

ndops_status ndops_op_execute(const ndops_op* op, const ndops_args* args, const ndops_array* const* outputs,
                              size_t output_count) {
  return guarded([&] { op_of(op).execute(holder_of(args), arrays_of(outputs, output_count, "outputs")); });
}

ndops_status ndops_op_infer(const ndops_op* op, const ndops_args* args, ndops_list** results) {
  return make_list(results, [&] {
    Arrays placeholders;
    for (const ArraySpec& spec : op_of(op).calculateOutputShape(holder_of(args))) {
      placeholders.push_back(placeholder(spec.dtype, spec.shape));
    }
    return placeholders;
  });
}
