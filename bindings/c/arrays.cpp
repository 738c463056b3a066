// Making arrays, describing them, and their views.

#include "array/array_access.h"
#include "array/per_thread.h"
#include "bindings/c/values.h"
#include "ndops/ops/registry.h"
#include "ops/rearranging.h"

using namespace ndops;
using namespace ndops::c;

void ndops_array::note_traced_shape() {
  const PartialShape shape = value.partial_shape();
  // Of an unknown rank, there is nothing to note; describing it then fails with the reason.
  if (shape.has_rank() && !shape.is_known()) partial_shape = std::make_unique<Dims>(extents_of(shape));
}

namespace {

std::uint32_t flags_of(const NDArray& array) {
  const bool is_taped = detail::is_on_open_tape(array);
  const std::uint32_t flags = is_taped ? NDOPS_ARRAY_TAPED : 0;
  if (array.is_traced()) return flags | NDOPS_ARRAY_TRACED;
  const DataBuffer& buffer = detail::ArrayAccess::buffer(array);
  const bool is_writable = !is_taped && !buffer.is_read_only() && !array.shape_info().may_overlap_itself();
  return flags | (array.is_contiguous() ? NDOPS_ARRAY_CONTIGUOUS : 0) | (is_writable ? NDOPS_ARRAY_WRITABLE : 0) |
         (buffer.is_volatile() ? NDOPS_ARRAY_VOLATILE : 0);
}

NDArray indexed(const NDArray& array, std::span<const ndops_index> indices) {
  constexpr std::size_t kMostIndices = 62;  // each has a bit in strided_slice's masks
  require(indices.size() <= kMostIndices, "got ", indices.size(), " indices");
  std::array<int64_t, 4> kind_masks{};
  int64_t begin_mask = 0;
  int64_t end_mask = 0;
  Dims begin;
  Dims end;
  Dims steps;
  for (const ndops_index& index : indices) {
    require(index.kind >= 0 && index.kind < std::ssize(kind_masks), index.kind, " is not a kind of index");
    const int64_t bit = int64_t{1} << begin.size();
    const bool is_slice = index.kind == NDOPS_INDEX_SLICE;
    const bool has_start = is_slice ? index.start != NDOPS_OMITTED : index.kind == NDOPS_INDEX_POSITION;
    const bool has_stop = is_slice && index.stop != NDOPS_OMITTED;
    kind_masks[index.kind] |= bit;
    begin_mask |= has_start ? 0 : bit;
    end_mask |= has_stop ? 0 : bit;
    begin.push_back(has_start ? index.start : 0);
    end.push_back(has_stop ? index.stop : 0);
    steps.push_back(is_slice && index.step != NDOPS_OMITTED ? index.step : 1);
  }
  return strided_slice(array, begin_mask, kind_masks[NDOPS_INDEX_ELLIPSIS], end_mask, kind_masks[NDOPS_INDEX_NEW_AXIS],
                       kind_masks[NDOPS_INDEX_POSITION], begin, end, steps);
}

}  // namespace

ndops_status ndops_array_create(ndops_dtype dtype, const int64_t* shape, size_t rank, const ndops_value* fill,
                                ndops_array** result) {
  return make_array(result, [&] {
    const DataType type = data_type_from_code(dtype);
    const IntSpan extents = given_dims(shape, rank, "shape");
    if (fill != nullptr) return NDArray::full(extents, number_of(*fill), type);
    // Reading a bool that is neither 0 nor 1 is undefined.
    return type == kBool ? NDArray::zeros(extents, type) : NDArray::empty(extents, type);
  });
}

ndops_status ndops_array_from_data(ndops_dtype dtype, const int64_t* shape, size_t rank, const void* data, size_t bytes,
                                   ndops_array** result) {
  return make_array(result, [&] {
    const ShapeInfo layout(data_type_from_code(dtype), given_dims(shape, rank, "shape"));
    require(bytes == static_cast<size_t>(layout.byte_size()), "an array of ", layout.spec(), " holds ",
            layout.byte_size(), " bytes, not ", bytes);
    NDArray array = detail::ArrayAccess::allocate(layout, Device{});
    array.write(data, bytes);
    return array;
  });
}

ndops_status ndops_array_borrow(ndops_dtype dtype, const int64_t* shape, const int64_t* strides, size_t rank,
                                void* data, uint32_t flags, ndops_deleter deleter, void* context,
                                ndops_array** result) {
  // The handle's memory is allocated first, so nothing can fail once the array has the deleter.
  return make_array(result, [&] {
    require((flags & ~std::uint32_t{NDOPS_BORROW_READ_ONLY}) == 0, "the flags ", flags, " aren't known");
    const DataType type = data_type_from_code(dtype);
    const IntSpan extents = given_dims(shape, rank, "shape");
    const ShapeInfo layout = strides != nullptr ? ShapeInfo(type, extents, {strides, rank}) : ShapeInfo(type, extents);
    std::function<void()> let_go;
    if (deleter != nullptr) let_go = [deleter, context] { deleter(context); };
    if (flags == NDOPS_BORROW_READ_ONLY) return NDArray::wrap_read_only(data, layout, std::move(let_go));
    return NDArray::wrap(data, layout, std::move(let_go));
  });
}

ndops_status ndops_array_placeholder(ndops_dtype dtype, const int64_t* shape, size_t rank, ndops_array** result) {
  return make_array(result, [&] { return placeholder(data_type_from_code(dtype), given_dims(shape, rank, "shape")); });
}

ndops_status ndops_array_share(const ndops_array* array, ndops_array** result) {
  return make_array(result, [&] { return array_of(array); });
}

void ndops_array_release(ndops_array* array) { release(array); }

ndops_status ndops_array_describe(const ndops_array* array, ndops_array_info* info) {
  return guarded([&] {
    const NDArray& value = array_of(array);
    const bool is_known = array->partial_shape == nullptr;
    const IntSpan shape = is_known ? value.shape() : IntSpan(*array->partial_shape);
    given(info, "info") = {.dtype = static_cast<ndops_dtype>(value.dtype()),
                           .flags = flags_of(value),
                           .rank = shape.size(),
                           .shape = shape.data(),
                           .strides = is_known ? value.strides().data() : nullptr,
                           .size = is_known ? value.size() : -1,
                           .device = to_c(value.device())};
  });
}

ndops_status ndops_array_shape_info(const ndops_array* array, const int64_t** words, size_t* count) {
  return guarded([&] {
    const IntSpan buffer = array_of(array).shape_info().buffer();
    std::tie(given(words, "words"), given(count, "count")) = std::pair(buffer.data(), buffer.size());
  });
}

ndops_status ndops_array_format(const ndops_array* array, const char** text) {
  return guarded([&] {
    const char*& out = given(text, "text");
    auto& formatted = per_thread<std::string, struct FormattedArray>();
    formatted = to_string(array_of(array));
    out = formatted.c_str();
  });
}

ndops_status ndops_array_reshape(const ndops_array* array, const int64_t* shape, size_t rank, ndops_array** result) {
  return make_array(result, [&] { return array_of(array).reshape(given_dims(shape, rank, "shape")); });
}

ndops_status ndops_array_permute(const ndops_array* array, const int64_t* axes, size_t count, ndops_array** view) {
  return make_array(view, [&] {
    return count == 0 ? array_of(array).transpose() : array_of(array).permute(given_dims(axes, count, "axes"));
  });
}

ndops_status ndops_array_broadcast_to(const ndops_array* array, const int64_t* shape, size_t rank, ndops_array** view) {
  return make_array(view, [&] { return array_of(array).broadcast_to(given_dims(shape, rank, "shape")); });
}

ndops_status ndops_array_index(const ndops_array* array, const ndops_index* indices, size_t count, ndops_array** view) {
  return make_array(view, [&] { return indexed(array_of(array), given_items(indices, count, "indices")); });
}

ndops_status ndops_array_copy(const ndops_array* array, ndops_dtype dtype, ndops_array** result) {
  return make_array(result, [&] {
    const NDArray& source = array_of(array);
    const DataType type = data_type_from_code(dtype);
    if (type == source.dtype()) return source.dup();
    return source.is_traced() ? cast(source, type) : cast(source, type).contiguous();
  });
}

ndops_status ndops_array_to_device(const ndops_array* array, ndops_device device, ndops_array** result) {
  return make_array(result, [&] { return array_of(array).to(device_from(device)); });
}
