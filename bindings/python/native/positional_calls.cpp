// Calls in libnd4j's form: arrays, then lists of floats, integers, booleans, types and strings.
#include "inputs.h"
#include "schemas.h"

namespace ndops_python {
namespace {

using Args = Owned<ndops_args, ndops_args_release>;

struct Lists {
  Lists(nb::handle t, nb::handle i, nb::handle b, nb::handle d, nb::handle s)
      : reals(to_reals(t, "each of t")), integers(to_integers(i, "each of i")), string_objects(items_of(s)) {
    for (const int64_t flag : to_integers(b, "each of b")) flags.push_back(flag != 0 ? 1 : 0);
    for (const nb::handle dtype : items_of(d)) dtypes.push_back(to_dtype(dtype));
    for (const nb::handle text : string_objects) strings.push_back(to_text(text, "each of s"));
  }

  /// Needs no GIL.
  ndops_status add_to(ndops_args* args) const {
    ndops_status status = ndops_args_add_t(args, reals.data(), reals.size());
    if (status == NDOPS_OK) status = ndops_args_add_i(args, integers.data(), integers.size());
    if (status == NDOPS_OK) status = ndops_args_add_b(args, flags.data(), flags.size());
    if (status == NDOPS_OK) status = ndops_args_add_d(args, dtypes.data(), dtypes.size());
    if (status == NDOPS_OK) status = ndops_args_add_s(args, strings.data(), strings.size());
    return status;
  }

  std::vector<double> reals;
  std::vector<int64_t> integers;
  std::vector<uint8_t> flags;
  std::vector<ndops_dtype> dtypes;
  nb::tuple string_objects;
  std::vector<const char*> strings;
};

template <auto Run>
nb::list call(nb::handle name, nb::handle arrays, nb::handle t, nb::handle i, nb::handle b, nb::handle d,
              nb::handle s) {
  const ndops_op* const op = find_op(name);
  Inputs inputs(std::pmr::get_default_resource());
  for (const nb::handle array : items_of(arrays)) inputs.add(array, nullptr);
  inputs.give_numbers_types();
  const Lists lists(t, i, b, d, s);
  // Here an array may hold a shape, so tiny inputs don't mean little work.
  return inputs.results_of(false, [&](ndops_list** results) {
    ndops_args* created = nullptr;
    ndops_status status = ndops_args_create(&created);
    const Args args(created);
    if (status == NDOPS_OK) status = ndops_args_add_inputs(args.get(), inputs.data(), inputs.size());
    if (status == NDOPS_OK) status = lists.add_to(args.get());
    return status == NDOPS_OK ? Run(op, args.get(), results) : status;
  });
}

template <auto Run>
void define(nb::module_& module, const char* name) {
  using nb::arg;
  module.def(name, call<Run>, arg("name").none(), arg("inputs").none(), arg("t").none(), arg("i").none(),
             arg("b").none(), arg("d").none(), arg("s").none());
}

}  // namespace

void define_positional_calls(nb::module_& module) {
  define<ndops_op_evaluate>(module, "evaluate");
  define<ndops_op_infer>(module, "infer");
}

}  // namespace ndops_python
