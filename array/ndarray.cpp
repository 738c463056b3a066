#include "ndops/array/ndarray.h"

#include "array/array_access.h"
#include "array/pool.h"
#include "array/unknown_values.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

std::shared_ptr<DataBuffer> borrow(const void* data, const ShapeInfo& layout, bool read_only,
                                   std::function<void()> deleter) {
  const int width = size_of(layout.dtype());
  require(data != nullptr || layout.size() == 0, "can't wrap a null pointer as ", layout.spec());
  require(reinterpret_cast<std::uintptr_t>(data) % width == 0, "memory for ", layout.dtype(), " must be aligned to ",
          width, " bytes");
  const auto [low, high] = layout.reach();
  auto* const first = static_cast<std::byte*>(const_cast<void*>(data));
  return make_pooled<DataBuffer>(first + (low * width), static_cast<std::size_t>((high - low) * width), read_only,
                                 std::move(deleter));
}

int64_t offset_of_first(const ShapeInfo& layout) { return -layout.reach().low * size_of(layout.dtype()); }

}  // namespace

NDArray::NDArray() = default;
NDArray::NDArray(const NDArray&) = default;
NDArray::~NDArray() = default;
NDArray& NDArray::operator=(const NDArray&) & = default;

NDArray::NDArray(NDArray&& other) noexcept
    : buffer_(std::move(other.buffer_)),
      origin_(std::move(other.origin_)),
      offset_(other.offset_),
      info_(std::move(other.info_)),
      state_(std::exchange(other.state_, State::kUndefined)) {}

NDArray& NDArray::operator=(NDArray&& other) & noexcept {
  if (this == &other) return *this;
  buffer_ = std::move(other.buffer_);
  origin_ = std::move(other.origin_);
  offset_ = other.offset_;
  info_ = std::move(other.info_);
  state_ = std::exchange(other.state_, State::kUndefined);
  return *this;
}

NDArray::NDArray(std::shared_ptr<DataBuffer> buffer, int64_t offset, ShapeInfo&& info)
    : buffer_(std::move(buffer)), offset_(offset), info_(std::move(info)), state_(State::kStored) {}

NDArray NDArray::empty(IntSpan shape, DataType dtype, Order order, Device device) {
  return ArrayAccess::allocate(ShapeInfo(dtype, shape, order), device);
}

NDArray NDArray::empty_pinned(IntSpan shape, DataType dtype, Device accelerator) {
  const ShapeInfo layout(dtype, shape);
  CachingAllocator& allocator = accelerator.is_cpu() ? host_allocator() : backend_of(accelerator).pinned_allocator();
  const auto bytes = static_cast<std::size_t>(layout.byte_size());
  void* const memory = allocator.allocate(bytes);
  NDArray result;
  try {
    result = wrap(memory, layout, [&allocator, memory, bytes] { allocator.release(memory, bytes); });
  } catch (...) {
    allocator.release(memory, bytes);
    throw;
  }
  result.freeze();
  return result;
}

NDArray NDArray::wrap(void* data, const ShapeInfo& layout, std::function<void()> deleter) {
  ShapeInfo info = layout;  // first, because the deleter mustn't run if this throws
  return {borrow(data, layout, false, std::move(deleter)), offset_of_first(layout), std::move(info)};
}

NDArray NDArray::wrap_read_only(const void* data, const ShapeInfo& layout, std::function<void()> deleter) {
  ShapeInfo info = layout;
  return {borrow(data, layout, true, std::move(deleter)), offset_of_first(layout), std::move(info)};
}

void NDArray::fail_unknown_shape() const {
  require(defined(), "the array is undefined");
  fail("the shape ", origin_->shape, " of a traced array isn't known until the graph runs; use -1 in reshape, or ",
       "ops such as size_at and flatten_2d");
}

DataBuffer& NDArray::storage() const {
  if (state_ != State::kStored) [[unlikely]] {
    require(defined(), "the array is undefined");
    throw UnknownValues("a traced array has no elements until the graph runs");
  }
  return *buffer_;
}

int64_t NDArray::extent(int64_t axis) const {
  const int position = normalize_axis(axis, rank());
  if (state_ != State::kPartlyKnown) return info_.shape()[position];
  const Extent& traced = origin_->shape.extents()[position];
  if (!traced.is_known()) fail_unknown_shape();
  return traced.least();
}

PartialShape NDArray::partial_shape() const {
  return state_ == State::kPartlyKnown ? origin_->shape : PartialShape(shape());
}

Device NDArray::device() const { return is_traced() ? Device{} : storage().home(); }

std::uint64_t NDArray::version() const { return storage().version(); }
bool NDArray::is_stale() const { return storage().is_stale(); }
bool NDArray::is_volatile() const { return storage().is_volatile(); }
bool NDArray::is_read_only() const { return storage().is_read_only(); }
void NDArray::wait_for_read_ready() const { storage().wait(Access::kRead); }
void NDArray::wait_for_write_ready() const { storage().wait(Access::kWrite); }

void NDArray::set_stale(bool stale) const {
  if (stale) {
    storage().mark_changed();
  } else {
    storage().mark_clean();
  }
}

void NDArray::freeze() const {
  if (!is_volatile()) return;
  storage().mark_changed();
  storage().set_volatile(false);
}

NDArray NDArray::to(Device target) const {
  if (storage().home() == target) return *this;
  require(!detail::is_on_open_tape(*this), "an array can't change devices while a gradient tape follows it");
  NDArray moved = empty(shape(), dtype(), Order::kC, target);
  read(moved.fresh_data(), byte_size());
  return moved;
}

namespace detail {

NDArray ArrayAccess::allocate(ShapeInfo layout, Device device) {
  auto buffer = make_pooled<DataBuffer>(static_cast<std::size_t>(layout.byte_size()), device);
  return {std::move(buffer), 0, std::move(layout)};
}

NDArray ArrayAccess::allocate_on_host(DataType dtype, IntSpan shape) {
  NDArray result;
  result.info_.set_dense(dtype, shape, Order::kC);
  result.buffer_ = make_pooled<DataBuffer>(static_cast<std::size_t>(result.info_.byte_size()), Device{});
  result.state_ = NDArray::State::kStored;
  return result;
}

NDArray ArrayAccess::view(const NDArray& base, ShapeInfo layout, int64_t elements) {
  const int64_t offset = base.offset_ + (layout.size() == 0 ? 0 : elements * size_of(layout.dtype()));
  return {base.buffer_, offset, std::move(layout)};
}

NDArray ArrayAccess::traced(std::uint64_t tracer, int value, const ArraySpec& spec) {
  NDArray result(nullptr, 0, ShapeInfo(spec.dtype, spec.shape));
  result.state_ = NDArray::State::kTraced;
  result.origin_ = make_pooled<Origin>(Origin{{}, tracer, value, {}});
  return result;
}

NDArray ArrayAccess::traced(std::uint64_t tracer, int value, DataType dtype, const PartialShape& shape) {
  if (shape.is_known()) return traced(tracer, value, {dtype, shape.to_shape()});
  NDArray result(nullptr, 0, ShapeInfo(dtype, {}));
  result.state_ = NDArray::State::kPartlyKnown;
  result.origin_ = make_pooled<Origin>(Origin{{}, tracer, value, shape});
  return result;
}

bool is_on_open_tape(const NDArray& array) {
  const Origin* const origin = ArrayAccess::origin(array);
  return origin != nullptr && std::any_of(origin->tapes.begin(), origin->tapes.end(),
                                          [](const Origin::TapeMark& mark) { return mark.tape->open.load(); });
}

void check_writable(const NDArray& array) {
  require(!array.is_traced(), "a traced array can't be written to");
  require(!array.is_read_only(), "the array is read-only");
  require(!is_on_open_tape(array), "an array can't be written to while a gradient tape follows it");
  if (array.shape_info().may_overlap_itself()) {
    fail("can't write to a view whose elements overlap (shape ", array.shape(), ", strides ", array.strides(), ")");
  }
}

}  // namespace detail
}  // namespace ndops
