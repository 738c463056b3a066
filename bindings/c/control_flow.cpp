#include "ndops/graph/control_flow.h"

#include "bindings/c/graphs.h"

using namespace ndops;
using namespace ndops::c;

namespace {

ArrayFunction function_of(ndops_function function, void* context, const char* name) {
  require(function != nullptr, "'", name, "' is null");
  return [function, context](ArraySpan arrays) {
    const ndops_list inputs{Arrays(arrays)};
    ndops_list outputs;
    call_back([&] { return function(context, &inputs, &outputs); });
    return std::move(outputs.arrays);
  };
}

}  // namespace

ndops_status ndops_cond(const ndops_array* predicate, ndops_function if_true, ndops_function if_false, void* context,
                        const ndops_list* operands, ndops_list** results) {
  return make_list(results, [&] {
    return cond(array_of(predicate, "predicate"), function_of(if_true, context, "if_true"),
                function_of(if_false, context, "if_false"),
                operands != nullptr ? checked(operands, "operands").arrays : Arrays());
  });
}

ndops_status ndops_while_loop(ndops_function condition, ndops_function body, void* context, const ndops_list* state,
                              ndops_list** results) {
  return make_list(results, [&] {
    const auto holds = [test = function_of(condition, context, "condition")](ArraySpan arrays) {
      const Arrays verdict = test(arrays);
      require(verdict.size() == 1, "while_loop: the condition must give one array, not ", verdict.size());
      return verdict[0];
    };
    // A copy, in case a callback changes the list.
    return while_loop(holds, function_of(body, context, "body"), Arrays(checked(state, "state").arrays));
  });
}
