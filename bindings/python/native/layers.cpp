#include "hooks.h"

namespace ndops_python {
namespace {

class Layers {
 public:
  explicit Layers(nb::handle seed) {
    ndops_layers* layers = nullptr;
    check(ndops_layers_create(to_seed(seed), &layers));
    layers_.reset(layers);
  }

  nb::list apply(nb::handle kind, nb::handle name, nb::handle inputs, nb::handle arguments, nb::handle dtype) const {
    const char* const kind_text = to_text(kind, "a layer's kind");
    const char* const name_text = to_text(name, "a layer's name");
    const Handles arrays(inputs, true);
    NamedValues keywords(arguments);
    if (!dtype.is_none()) keywords.add("dtype", {NDOPS_KIND_DTYPE, to_dtype(dtype), 0, nullptr});
    const List results = list_from(false, [&](ndops_list** list) {
      return ndops_layers_apply(layers_.get(), kind_text, name_text, arrays.data(), arrays.size(), keywords.data(),
                                keywords.size(), list);
    });
    return python_list(results.get());
  }

 private:
  Owned<ndops_layers, ndops_layers_release> layers_;
};

}  // namespace

void define_layers(nb::module_& module) {
  using nb::arg;
  nb::class_<Layers>(module, "Layers", nb::is_final())
      .def(nb::init<nb::handle>(), arg("seed").none())
      .def("apply", &Layers::apply, arg("kind"), arg("name").none(), arg("inputs"), arg("arguments"),
           arg("dtype").none());
}

}  // namespace ndops_python
