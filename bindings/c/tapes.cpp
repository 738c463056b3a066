#include "bindings/c/handles.h"
#include "ndops/ops/autodiff.h"

using namespace ndops;
using namespace ndops::c;

struct ndops_tape : Handle<Tag::kTape> {  // NOLINT(readability-identifier-naming)
  GradientTape tape;
};

ndops_status ndops_tape_create(ndops_tape** result) {
  return guarded([&] {
    ndops_tape*& out = given(result, "result");
    out = new ndops_tape;
  });
}

void ndops_tape_release(ndops_tape* tape) { release(tape); }

ndops_status ndops_tape_watch(ndops_tape* tape, const ndops_array* array, ndops_array** watched) {
  return make_array(watched, [&] { return checked(tape, "tape").tape.watch(array_of(array)); });
}

ndops_status ndops_tape_gradients(ndops_tape* tape, const ndops_array* const* targets,
                                  const ndops_array* const* incoming, size_t target_count,
                                  const ndops_array* const* sources, size_t source_count, ndops_list** gradients) {
  return make_list(gradients, [&] {
    const Arrays results = arrays_of(targets, target_count, "targets");
    Arrays weights;
    if (incoming != nullptr) {
      weights = arrays_of(incoming, target_count, "incoming");
    } else {
      for (const NDArray& result : results) weights.push_back(NDArray::scalar(1, result.dtype()));
    }
    return checked(tape, "tape").tape.gradients(results, arrays_of(sources, source_count, "sources"), weights);
  });
}
