#include "ndops/ops/lists.h"

#include <numeric>

#include "array/memory_ceiling.h"
#include "ndops/ops/rearrange.h"
#include "ndops/ops/shapes.h"
#include "ops/array_list.h"
#include "ops/built_in_ops.h"

namespace ndops {
namespace {

/// TensorFlow's forms end with a "flow" array that only orders accesses to a mutable list.
template <std::size_t kArrays>
void drop_flow(OpArgsHolder& call) {
  if (call.getInArrs().size() == kArrays + 1) call.getInArrs().pop_back();
}

/// Like drop_flow, where the last array stands for the integer argument. Beside that argument it is only a flow.
template <std::size_t kArrays>
void integer_wins(OpArgsHolder& call) {
  drop_flow<kArrays>(call);
  if (call.getNumIArgs() > 0) drop_flow<kArrays - 1>(call);
}

/// For an op that may be given a list to add to, or start one.
void list_may_be_left_out(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  if (!arrays.empty() && arrays[0].defined() && !is_list(arrays[0])) arrays.insert_at(0, {});
}

void takes_a_list(OpBuilder& op) { op.uses_lists().input("list"); }

/// A copy that nobody else can write to. A list is passed on, to be refused as an element.
NDArray own_copy(const NDArray& x) { return is_list(x) ? x : x.dup(); }

NDArray with_elements(const NDArray& list, IntSpan indices, ArraySpan elements) {
  ArrayList result = list.defined() ? ArrayList::of(list) : ArrayList();
  for (std::size_t k = 0; k < elements.size(); ++k) result.set(indices[k], elements[k]);
  return result.to_array();
}

/// One op for all the slices, so that their gradient is one array and not one for each.
Arrays slices_of(const NDArray& x, int64_t axis) {
  if (x.extent(axis) == 0) return {};
  return unstack(own_copy(x), axis);
}

NDArray stacked(const ArrayList& list, IntSpan indices) {
  require_host_memory(static_cast<double>(indices.size()) * sizeof(NDArray));  // a handle is far larger than an index
  Arrays elements;
  for (const int64_t index : indices) elements.push_back(list.at(index));
  require(!elements.empty(), "there are no elements to stack, so their type and shape aren't known");
  return stack(elements);
}

NDArray all_stacked(const NDArray& list) {
  const ArrayList& source = ArrayList::of(list);
  Dims written;
  source.for_each([&](int64_t position, const NDArray& /*element*/) { written.push_back(position); });
  require(std::ssize(written) == source.size(), "only ", written.size(), " of the list's ", source.size(),
          " elements have been written");
  return stacked(source, written);
}

NDOPS_OP(create_list)
    .doc(
        "A list of `size` places that haven't been written, and the number of those that have, 0. Every list grows "
        "when it is written past its end.")
    .aliases({"TensorArrayCreateV3", "TensorArrayV3", "tensorarraycreatev3", "tensorarrayv3"})
    .uses_lists()
    .int_arg("size", 0)
    .or_input()
    .adapter(integer_wins<1>)  // libnd4j's second array is a shape, which it ignores
    .outputs({"list", "count"})
    .composite([](int64_t size) { return Arrays{ArrayList(size).to_array(), NDArray::scalar(0)}; })
    .sample("i=3");

NDOPS_OP(clone_list)
    .doc("The same list. Lists never change, so nothing is copied.")
    .aliases({"TensorArrayIdentityV3", "tensorarrayidentityv3"})
    .with(takes_a_list)
    .composite([](const NDArray& list) { return ArrayList::of(list).to_array(); })
    .sample("{[2];[3]}");

NDOPS_OP(size_list)
    .doc("The list's length, as an int32.")
    .aliases({"TensorArraySizeV3", "tensorarraysizev3"})
    .with(takes_a_list)
    .adapter(drop_flow<1>)
    .composite([](const NDArray& list) { return NDArray::scalar(ArrayList::of(list).size(), kInt32); })
    .sample("{[2];[3]}");

NDOPS_OP(write_list)
    .doc("The list with x at `index`.")
    .aliases({"TensorArrayWriteV3", "tensorarraywritev3"})
    .with(takes_a_list)
    .input("x")
    .int_arg("index")
    .or_input()
    .adapter([](OpArgsHolder& call) {
      if (call.getNumInArrs() == 4) call.getInArrs().erase_at(1);  // here libnd4j has the flow second
    })
    .composite([](const NDArray& list, const NDArray& x, int64_t index) {
      return with_elements(list, {index}, {own_copy(x)});
    })
    .sample("{[2];[3]} [2,2] i=1")
    .sample("{} [2] int32[]=20");

NDOPS_OP(read_list)
    .doc("A copy of the element at `index`.")
    .aliases({"TensorArrayReadV3", "tensorarrayreadv3"})
    .with(takes_a_list)
    .int_arg("index")
    .or_input()
    .adapter(integer_wins<2>)
    .composite([](const NDArray& list, int64_t index) { return ArrayList::of(list).at(index).dup(); })
    .sample("{[2];[3]} i=1");

NDOPS_OP(delete_list)
    .doc("The list without the element at `index`; those after it move up.")
    .with(takes_a_list)
    .int_arg("index", -1)
    .or_input()
    .composite([](const NDArray& list, int64_t index) {
      const ArrayList& source = ArrayList::of(list);
      const int64_t gone = source.position_of(index);
      ArrayList result(source.size() - 1);
      source.for_each([&](int64_t position, const NDArray& element) {
        if (position != gone) result.set(position < gone ? position : position - 1, element);
      });
      return result.to_array();
    })
    .sample("{[2];[3];[]} i=1");

NDOPS_OP(stack_list)
    .doc("All the elements, which must be of one shape, along a new first axis.")
    .aliases({"TensorArrayConcatV3", "tensorarrayconcatv3"})
    .with(takes_a_list)
    .adapter(drop_flow<1>)
    .composite(&all_stacked)
    .sample("{[2];[2]}");

NDOPS_OP(gather_list)
    .doc("The elements at the indices, along a new first axis. The one index -1 stands for all, as in SameDiff.")
    .aliases({"TensorArrayGatherV3", "tensorarraygatherv3"})
    .with(takes_a_list)
    .ints_arg("indices")
    .or_input()
    .adapter(drop_flow<2>)
    .composite([](const NDArray& list, IntSpan indices) {
      return indices == IntSpan{-1} ? all_stacked(list) : stacked(ArrayList::of(list), indices);
    })
    .sample("{[2];[2];[3]} int32[3]=1,0,1");

NDOPS_OP(pick_list)
    .doc("The elements at the indices, along a new first axis.")
    .with(takes_a_list)
    .ints_arg("indices")
    .or_input()
    .composite([](const NDArray& list, IntSpan indices) { return stacked(ArrayList::of(list), indices); })
    .sample("{[2];[2];[3]} i=1,0");

NDOPS_OP(scatter_list)
    .doc("The list with x[k] at indices[k], for each k in order.")
    .aliases({"TensorArrayScatterV3", "tensorarrayscatterv3"})
    .with(takes_a_list)
    .ints_arg("indices")
    .or_input()
    .input("x")
    .adapter(drop_flow<3>)
    .composite([](const NDArray& list, const NDArray& x, IntSpan indices) {
      require(x.extent(0) == std::ssize(indices), "got ", indices.size(), " indices for the rows of shape ", x.shape());
      return with_elements(list, indices, slices_of(x, 0));
    })
    .sample("{[2]} int32[2]=2,1 [2,3]");

NDOPS_OP(unstack_list)
    .doc("A list whose elements are x's slices along `axis`. If a list is given, they replace its first elements.")
    .uses_lists()
    .optional_input("list")
    .input("x")
    .int_arg("axis", 0)
    .adapter(list_may_be_left_out)
    .composite([](const NDArray& list, const NDArray& x, int64_t axis) {
      const Arrays slices = slices_of(x, axis);
      return with_elements(list, axis_range(0, std::ssize(slices)), slices);
    })
    .sample("[2,3] i=1")
    .sample("{[2]} [2,3]");

NDOPS_OP(split_list)
    .doc("A list whose elements are the next sizes[k] rows of x. If a list is given, they replace its first elements.")
    .aliases({"TensorArraySplitV3", "tensorarraysplitv3"})
    .uses_lists()
    .optional_input("list")
    .input("x")
    .ints_arg("sizes")
    .within(0)
    .or_input()
    .adapter([](OpArgsHolder& call) {
      list_may_be_left_out(call);
      drop_flow<3>(call);
    })
    .composite([](const NDArray& list, const NDArray& x, IntSpan sizes) {
      const int64_t rows = std::accumulate(sizes.begin(), sizes.end(), int64_t{0}, checked_add);
      require(rows <= x.extent(0), "the sizes ", sizes, " take more rows than shape ", x.shape(), " has");
      if (sizes.empty()) return with_elements(list, {}, {});
      const Arrays parts = split_v(own_copy(x(Slice{0, rows})), sizes, 0);
      return with_elements(list, axis_range(0, std::ssize(parts)), parts);
    })
    .sample("[5,2] int32[2]=2,3");

}  // namespace
}  // namespace ndops
