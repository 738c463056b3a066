// Sequences, which are lists, and optional values. One that is present is the value itself.

#include "graph/onnx/operator.h"
#include "ndops/ops/lists.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/shapes.h"
#include "ops/array_list.h"

namespace ndops::onnx {
namespace {

NDArray constructed(const Node& node) {
  Arrays elements;
  for (std::size_t k = 0; k < node.inputs().size(); ++k) elements.push_back(node[k]);
  return make_list(elements);
}

/// Only the elements after the new one move, so appending shares all the others with the old list.
NDArray inserted(const Node& node) {
  const ArrayList& source = ArrayList::of(node[0]);
  const int64_t size = source.size();
  const int64_t asked = node.has_input(2) ? node[2].item<int64_t>() : size;
  const int64_t position = asked == size ? size : source.position_of(asked);
  ArrayList result = source;
  for (int64_t k = position; k < size; ++k) result.set(k + 1, source.at(k));
  result.set(position, is_list(node[1]) ? node[1] : node[1].dup());  // `set` refuses a list
  return result.to_array();
}

NDArray erased(const Node& node) {
  return call_op("delete_list", {node[0]}, {{"index", node.has_input(1) ? node[1].item<int64_t>() : -1}})[0];
}

NDArray list_of(ArraySpan elements) {
  ArrayList list;
  for (const NDArray& element : elements) list.set(list.size(), element);
  return list.to_array();
}

NDArray split_to_sequence(const Node& node) {
  const NDArray x = node[0].dup();  // the list keeps views of it
  const int64_t axis = node.integer("axis", 0);
  const int64_t extent = x.extent(axis);
  if (node.has_input(1) && node[1].rank() > 0) {
    const Dims sizes = node.ints_in(1);
    if (sizes.empty() && extent == 0) return make_list({});
    require(!sizes.empty() && std::ranges::min(sizes) >= 0, "needs sizes of 0 or more, but got ", IntSpan(sizes));
    return list_of(split_v(x, sizes, axis));
  }
  const int64_t size = node.has_input(1) ? node[1].item<int64_t>() : 1;
  require(size > 0, "the size of the parts must be positive, not ", size);
  if (extent == 0) return make_list({});
  // ONNX says that keepdims doesn't count beside a size, but PyTorch exports `unbind` with a size of 1 and relies on
  // it.
  if (size == 1 && !node.flag("keepdims", true)) return list_of(unstack(x, axis));
  const int64_t rest = extent % size;
  if (rest == 0) return list_of(split(x, extent / size, axis));
  if (rest == extent) return list_of({x});
  const Arrays whole_and_rest = split_v(x, {extent - rest, rest}, axis);
  Arrays parts = split(whole_and_rest[0], extent / size, axis);
  parts.push_back(whole_and_rest[1]);
  return list_of(parts);
}

NDArray joined(const Node& node) {
  const ArrayList& list = ArrayList::of(node[0]);
  require(list.size() > 0, "the sequence is empty, so the result's shape isn't known");
  Arrays elements;
  for (int64_t k = 0; k < list.size(); ++k) elements.push_back(list.at(k));
  return node.flag("new_axis") ? stack(elements, node.integer("axis")) : concat(elements, node.integer("axis"));
}

/// An optional value that is absent is a list whose one place hasn't been written, as no sequence's is.
NDArray optional_of(const Node& node) { return node.has_input(0) ? node[0] : ArrayList(1).to_array(); }

bool has_element(const Node& node) {
  if (!node.has_input(0)) return false;
  if (!is_list(node[0]) || ArrayList::of(node[0]).size() != 1) return true;
  bool is_written = false;
  ArrayList::of(node[0]).for_each([&](int64_t /*position*/, const NDArray& /*element*/) { is_written = true; });
  return is_written;
}

NDArray element_of(const Node& node) {
  require(has_element(node), "the optional value is empty");
  return node[0];
}

const bool kDeclared = declare({
    {"SequenceEmpty", 11, "dtype:d", [](const Node&) { return make_list({}); }, true},
    {"SequenceConstruct", 11, "", &constructed, true},
    {"SequenceInsert", 11, "", &inserted, true},
    {"SequenceErase", 11, "", &erased, true},
    {"SequenceAt", 11, "", [](const Node& node) { return ArrayList::of(node[0]).at(node[1].item<int64_t>()).dup(); },
     true},
    {"SequenceLength", 11, "", [](const Node& node) { return NDArray::scalar(ArrayList::of(node[0]).size()); }, true},
    {"SplitToSequence", 11, "axis:i keepdims:i", &split_to_sequence, true},
    {"ConcatFromSequence", 11, "axis:i new_axis:i", &joined, true},
    {"Optional", 15, "type:y", &optional_of},
    {"OptionalGetElement", 15, "", &element_of},
    {"OptionalHasElement", 15, "", [](const Node& node) { return NDArray::scalar(has_element(node)); }},
});

}  // namespace
}  // namespace ndops::onnx
