#include "ndops/train/layers.h"

#include "bindings/c/training.h"

using namespace ndops;
using namespace ndops::c;

struct ndops_layers : Handle<Tag::kLayers> {  // NOLINT(readability-identifier-naming)
  explicit ndops_layers(std::uint64_t seed) : layers(seed) {}

  Layers layers;
  Turn::Flag is_in_use;
};

ndops_status ndops_layers_create(uint64_t seed, ndops_layers** result) {
  return guarded([&] {
    ndops_layers*& out = given(result, "result");
    out = new ndops_layers(seed);
  });
}

ndops_status ndops_layers_apply(ndops_layers* layers, const char* kind, const char* name,
                                const ndops_array* const* inputs, size_t input_count, const ndops_keyword* keywords,
                                size_t keyword_count, ndops_list** results) {
  return make_list(results, [&] {
    const Turn turn(checked(layers, "layers").is_in_use, "set of layers");
    std::vector<Keyword> named;
    for (const ndops_keyword& keyword : given_items(keywords, keyword_count, "keywords"))
      named.push_back({given_text(keyword.name, "a keyword's name"), argument_of(keyword.value)});
    return layers->layers.apply(given_text(kind, "kind"), std::string(given_text(name, "name")),
                                arrays_of(inputs, input_count, "inputs", true), named);
  });
}

void ndops_layers_release(ndops_layers* layers) { release(layers); }
