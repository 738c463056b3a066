#pragma once

#include "array/data_buffer.h"
#include "ndops/array/ndarray.h"

namespace ndops::detail {

/// What every tape's state starts with, so that this layer can tell whether a mark still counts.
struct TapeStatus {
  std::atomic<bool> open{true};
};

/// Where an array came from, if a tracer or a gradient tape is following it. The array layer only carries it.
struct Origin {
  struct TapeMark {
    std::shared_ptr<TapeStatus> tape;
    int value;
  };

  SmallVector<TapeMark, 2> tapes;
  std::uint64_t tracer = 0;  ///< The serial number of the tracer that made the array, or 0.
  int value = -1;            ///< The array's number in that tracer.
  PartialShape shape;        ///< Set if the traced shape is only partly known.
  /// Set if the array stands for a list of arrays.
  std::shared_ptr<const void> list = nullptr;
};

/// The library's own door to an NDArray's parts.
struct ArrayAccess {
  /// A new buffer for a dense layout.
  static NDArray allocate(ShapeInfo layout, Device device);
  /// The same for a row-major array on the host, with its layout built in place.
  static NDArray allocate_on_host(DataType dtype, IntSpan shape);
  /// Another layout over the same buffer, starting `elements` from the base's first element. No tape follows it.
  static NDArray view(const NDArray& base, ShapeInfo layout, int64_t elements = 0);
  /// An array without elements, to ask rules about a layout.
  static NDArray layout_only(ShapeInfo layout) {
    NDArray result(nullptr, 0, std::move(layout));
    result.state_ = NDArray::State::kTraced;
    return result;
  }
  /// An array without elements that stands for a tracer's value.
  static NDArray traced(std::uint64_t tracer, int value, const ArraySpec& spec);
  static NDArray traced(std::uint64_t tracer, int value, DataType dtype, const PartialShape& shape);

  /// The first element on that device. Unlike the public accessors, this doesn't make the buffer volatile.
  static std::byte* acquire(const NDArray& array, Device device, Access access) {
    DataBuffer& buffer = array.storage();
    if (access == Access::kWrite && fills_buffer(array)) access = Access::kOverwrite;
    return buffer.acquire(device, access) + array.offset_;
  }
  /// Whether the array has elements that were never on a device, and no tape has marked it. They are then at
  /// `plain_data`.
  static bool is_plain_on_host(const NDArray& array) {
    return array.state_ == NDArray::State::kStored && !array.origin_ && !array.buffer_->has_device_copy();
  }
  static std::byte* plain_data(const NDArray& array) {
    return array.buffer_->acquire(Device{}, Access::kRead) + array.offset_;
  }
  static bool fills_buffer(const NDArray& array) {
    return static_cast<std::size_t>(array.info_.byte_size()) == array.storage().bytes() && array.info_.is_dense();
  }

  /// Throws for an undefined or traced array.
  static DataBuffer& buffer(const NDArray& array) { return array.storage(); }
  static bool is_only_handle(const NDArray& array) { return array.buffer_.use_count() == 1; }
  static int64_t byte_offset(const NDArray& array) { return array.offset_; }
  static const Origin* origin(const NDArray& array) { return array.origin_.get(); }
  static void set_origin(NDArray& array, std::shared_ptr<const Origin> origin) { array.origin_ = std::move(origin); }
};

/// Throws if the array can't be written to: it is traced, followed by a tape, read-only or a broadcast view.
void check_writable(const NDArray& array);

bool is_on_open_tape(const NDArray& array);

}  // namespace ndops::detail
