// The elements of a SameDiff file's arrays.

#include <bit>
#include <cstring>

#include "graph/samediff/source.h"

namespace ndops::samediff {
namespace {

constexpr int64_t kEmptyBit = 8;
constexpr std::size_t kOffsetBytes = 8;
/// Padding strings to one length may multiply their bytes by this.
constexpr int64_t kMostPadding = 256;

Dims dense_strides(IntSpan shape, Order order) {
  Dims strides(shape);
  int64_t stride = 1;
  for (std::size_t k = 0; k < shape.size(); ++k) {
    const std::size_t axis = order == Order::kC ? shape.size() - 1 - k : k;
    strides[axis] = stride;
    stride = checked_multiply(stride, std::max<int64_t>(shape[axis], 1));
  }
  return strides;
}

bool is_row_major(const StoredArray& stored) {
  const Dims dense = dense_strides(stored.shape, Order::kC);
  for (std::size_t axis = 0; axis < dense.size(); ++axis) {
    if (stored.shape[axis] > 1 && stored.strides[axis] != dense[axis]) return false;
  }
  return true;
}

/// Calls `visit` with the place in the buffer of each element, in row-major order. The buffer holds `room` of them.
template <class Visit>
void for_each_place(const StoredArray& stored, int64_t room, const Visit& visit) {
  int64_t last = 0;
  for (std::size_t axis = 0; axis < stored.shape.size(); ++axis) {
    if (stored.shape[axis] == 1) continue;
    require(stored.strides[axis] > 0, "an array has the strides ", IntSpan(stored.strides));
    last = checked_add(last, checked_multiply(stored.strides[axis], stored.shape[axis] - 1));
  }
  require(last < room, "an array of shape ", IntSpan(stored.shape), " and strides ", IntSpan(stored.strides),
          " reaches beyond its ", room, " elements");

  std::vector<int64_t> index(stored.shape.size());
  int64_t place = 0;
  for (int64_t left = element_count(stored.shape); left > 0; --left) {
    visit(place);
    for (std::size_t axis = index.size(); axis-- > 0;) {
      if (++index[axis] < stored.shape[axis]) {
        place += stored.strides[axis];
        break;
      }
      place -= stored.strides[axis] * (index[axis] - 1);
      index[axis] = 0;
    }
  }
}

template <int kWidth>
void reverse_each(std::byte* elements, int64_t count) {
  for (int64_t k = 0; k < count; ++k) std::reverse(elements + (k * kWidth), elements + ((k + 1) * kWidth));
}

NDArray decode_numbers(const StoredArray& stored, DataType dtype, int64_t count) {
  const int width = size_of(dtype);
  const int64_t room = std::ssize(stored.bytes) / width;
  require(count <= room, "an array of type ", dtype, " and shape ", IntSpan(stored.shape), " has only ",
          stored.bytes.size(), " bytes");
  const NDArray array = NDArray::empty(stored.shape, dtype);
  auto* const elements = static_cast<std::byte*>(array.mutable_strided_data());
  if (is_row_major(stored)) {
    std::memcpy(elements, stored.bytes.data(), count * width);
  } else {
    std::byte* next = elements;
    for_each_place(stored, room, [&](int64_t place) { next = std::copy_n(&stored.bytes[place * width], width, next); });
  }

  if (stored.is_big_endian != (std::endian::native == std::endian::big)) {
    if (width == 2) reverse_each<2>(elements, count);
    if (width == 4) reverse_each<4>(elements, count);
    if (width == 8) reverse_each<8>(elements, count);
  }
  if (dtype == kBool) {
    std::replace_if(elements, elements + count, [](std::byte flag) { return flag != std::byte{0}; }, std::byte{1});
  }
  array.freeze();
  return array;
}

/// The buffer has an offset for each string and one for the end, and then the text.
std::vector<Bytes> strings_in(Bytes bytes, int64_t count) {
  const auto require_words = [&](int64_t words) {
    require(words < static_cast<int64_t>(bytes.size() / kOffsetBytes), "an array of ", count, " string(s) has only ",
            bytes.size(), " bytes");
  };
  require_words(count);
  // Until April 2019 the count came first, and all was big-endian.
  const bool is_early = number_in(bytes.first(kOffsetBytes), true) != 0;
  if (is_early) {
    require_words(count + 1);
    bytes = bytes.subspan(kOffsetBytes);
  }
  const Bytes characters = bytes.subspan((count + 1) * kOffsetBytes);
  const auto offset = [&](int64_t k, bool is_big_endian) {
    return number_in(bytes.subspan(k * kOffsetBytes, kOffsetBytes), is_big_endian);
  };
  // Later offsets are in the order of the writer's memory, whatever the array says.
  const bool is_big_endian = is_early || offset(count, false) > characters.size();

  std::vector<Bytes> strings;
  for (int64_t k = 0; k < count; ++k) {
    const std::uint64_t begin = offset(k, is_big_endian);
    const std::uint64_t end = offset(k + 1, is_big_endian);
    require(begin <= end && end <= characters.size(), "a string runs from byte ", begin, " to byte ", end, " of ",
            characters.size());
    strings.push_back(characters.subspan(begin, end - begin));
  }
  return strings;
}

NDArray decode_strings(const StoredArray& stored, int64_t count, Allowance& allowance) {
  const std::vector<Bytes> strings = count == 0 ? std::vector<Bytes>() : strings_in(stored.bytes, count);
  int64_t longest = 0;
  for (const Bytes string : strings) longest = std::max(longest, std::ssize(string));
  allowance.spend(checked_multiply(count, longest) / kMostPadding);

  Dims shape = stored.shape;
  shape.push_back(longest);
  NDArray rows = NDArray::zeros(shape, kUInt8);
  if (longest > 0) {
    auto* next = rows.mutable_data<std::uint8_t>();
    for_each_place(stored, count, [&](int64_t place) {
      std::memcpy(next, strings[place].data(), strings[place].size());
      next += longest;
    });
    rows.freeze();
  }
  return rows;
}

}  // namespace

std::optional<DataType> held_as(int code) {
  if (code == kUtf8) return kUInt8;
  for (const DataType type : kAllDataTypes) {
    if (static_cast<int>(type) == code) return type;
  }
  return std::nullopt;
}

std::uint64_t number_in(Bytes bytes, bool is_big_endian) {
  std::uint64_t number = 0;
  for (std::size_t k = 0; k < bytes.size(); ++k) {
    number = (number << 8U) | std::to_integer<std::uint64_t>(bytes[is_big_endian ? k : bytes.size() - 1 - k]);
  }
  return number;
}

bool is_shape_info(IntSpan numbers) {
  if (numbers.size() < 4 || numbers[0] < 0 || numbers[0] > kMaxRank) return false;
  const bool has_the_length = std::ssize(numbers) == (2 * numbers[0]) + 4 || (numbers[0] == 0 && numbers.size() == 6);
  return has_the_length && (numbers.back() == 'c' || numbers.back() == 'f');
}

void lay_out_by_shape_info(StoredArray& stored, IntSpan info) {
  const auto rank = static_cast<std::size_t>(info[0]);
  stored.shape = Dims(IntSpan(info.subspan(1, rank)));
  stored.strides = Dims(IntSpan(info.subspan(1 + rank, rank)));
  const bool is_empty = (info[info.size() - 3] & kEmptyBit) != 0;
  // An empty array of rank 0 is a list of nothing.
  if (is_empty && std::ranges::count(stored.shape, 0) == 0) lay_out_densely(stored, {0}, Order::kC);
}

void lay_out_densely(StoredArray& stored, IntSpan shape, Order order) {
  require(std::ssize(shape) <= kMaxRank, "an array has ", shape.size(), " axes");
  stored.shape = Dims(shape);
  stored.strides = dense_strides(shape, order);
}

NDArray decode_array(const StoredArray& stored, Allowance& allowance) {
  const std::optional<DataType> dtype = held_as(stored.type);
  if (!dtype) fail("an array has the type ", stored.type);
  require(std::ranges::none_of(stored.shape, [](int64_t extent) { return extent < 0; }), "an array has the shape ",
          IntSpan(stored.shape));
  allowance.spend(stored.bytes.size());
  const int64_t count = element_count(stored.shape);
  if (stored.type == kUtf8) return decode_strings(stored, count, allowance);
  return count == 0 ? NDArray::empty(stored.shape, *dtype) : decode_numbers(stored, *dtype, count);
}

}  // namespace ndops::samediff
