#include "data/stored_samples.h"

#include <algorithm>
#include <cstring>

#include "data/convert.h"

namespace ndops {
namespace {

template <class Word>
Word reversed_bytes(Word word) {
  if constexpr (sizeof(Word) == 2) return __builtin_bswap16(word);
  if constexpr (sizeof(Word) == 4) return __builtin_bswap32(word);
  if constexpr (sizeof(Word) == 8) return __builtin_bswap64(word);
  return word;
}

template <class Word>
void copy_words(const std::byte* from, int64_t stride, bool swaps, std::byte* to, int64_t count) {
  for (int64_t k = 0; k < count; ++k) {
    Word word;
    std::memcpy(&word, from + (k * stride), sizeof(Word));
    if (swaps) word = reversed_bytes(word);
    std::memcpy(to + (k * sizeof(Word)), &word, sizeof(Word));
  }
}

StoredSamples held(std::string name, const NDArray& array) {
  const auto owner = std::make_shared<const NDArray>(array);
  return {std::move(name), owner->shape_info(), owner->strided_data(), false, owner};
}

}  // namespace

StoredSamples::StoredSamples(std::string name, const NDArray& array) : StoredSamples(held(std::move(name), array)) {}

StoredSamples::StoredSamples(std::string name, const ShapeInfo& layout, const void* first, bool is_swapped,
                             std::shared_ptr<const void> owner)
    : name_(std::move(name)),
      owner_(std::move(owner)),
      first_(static_cast<const std::byte*>(first)),
      is_swapped_(is_swapped && size_of(layout.dtype()) > 1) {
  require(layout.rank() > 0, name_, " must have an axis of samples, but the shape is []");
  count_ = layout.shape()[0];
  spec_ = {layout.dtype(), IntSpan(layout.shape().subspan(1))};
  size_ = element_count(spec_.shape);
  const int width = size_of(spec_.dtype);
  if (count_ > 1 && size_ > 0) sample_stride_ = layout.strides()[0] * width;
  for (int axis = 1; axis < layout.rank() && layout.size() > 0; ++axis) {
    const int64_t extent = layout.shape()[axis];
    if (extent == 1) continue;
    const int64_t stride = layout.strides()[axis] * width;
    if (!extents_.empty() && strides_.back() == extent * stride) {
      extents_.back() *= extent;
      strides_.back() = stride;
    } else {
      extents_.push_back(extent);
      strides_.push_back(stride);
    }
  }
  if (extents_.empty()) {
    extents_.push_back(1);
    strides_.push_back(width);
  }
  is_plain_ = extents_.size() == 1 && strides_[0] == width && !is_swapped_ && spec_.dtype != kBool &&
              reinterpret_cast<std::uintptr_t>(first) % width == 0;
}

void StoredSamples::gather(const std::byte* sample, int64_t first, int64_t length, std::byte* tile) const {
  const int width = size_of(spec_.dtype);
  const auto copy = width == 1   ? copy_words<std::uint8_t>
                    : width == 2 ? copy_words<std::uint16_t>
                    : width == 4 ? copy_words<std::uint32_t>
                                 : copy_words<std::uint64_t>;
  for (int64_t done = 0; done < length;) {
    int64_t rest = first + done;
    const int64_t run = std::min(length - done, extents_.back() - (rest % extents_.back()));
    int64_t offset = 0;
    for (std::size_t axis = extents_.size(); axis-- > 0; rest /= extents_[axis])
      offset += (rest % extents_[axis]) * strides_[axis];
    copy(sample + offset, strides_.back(), is_swapped_, tile + (done * width), run);
    done += run;
  }
  if (spec_.dtype == kBool) {
    for (std::byte& value : std::span(tile, length)) value = value == std::byte{0} ? std::byte{0} : std::byte{1};
  }
}

void StoredSamples::fetch(int64_t index, DataType dtype, void* destination, double scale) const {
  const std::byte* const sample = first_ + (index * sample_stride_);
  if (is_plain_ && scale == 1) {
    convert_elements(spec_.dtype, sample, dtype, destination, size_);
    return;
  }
  alignas(double) std::byte tile[kConversionTile * sizeof(double)];
  double scaled[kConversionTile];
  for (int64_t done = 0; done < size_; done += kConversionTile) {
    const int64_t length = std::min(kConversionTile, size_ - done);
    if (!is_plain_) gather(sample, done, length, tile);
    const std::byte* const from = is_plain_ ? sample + (done * size_of(spec_.dtype)) : tile;
    std::byte* const to = static_cast<std::byte*>(destination) + (done * size_of(dtype));
    if (scale == 1) {
      convert_elements(spec_.dtype, from, dtype, to, length);
      continue;
    }
    convert_elements(spec_.dtype, from, kFloat64, scaled, length);
    for (int64_t k = 0; k < length; ++k) scaled[k] *= scale;
    store_computed(scaled, computed_type(spec_.dtype), dtype, to, length);
  }
}

}  // namespace ndops
