#include "graph/onnx/tensors.h"

#include <bit>
#include <charconv>
#include <cstring>

#include "array/array_access.h"
#include "graph/formats.h"

namespace ndops::onnx {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");

struct ElementType {
  const char* name;
  std::optional<DataType> dtype = std::nullopt;
};

/// By ONNX's number.
constexpr ElementType kElementTypes[] = {{"undefined"},
                                         {"float", kFloat32},
                                         {"uint8", kUInt8},
                                         {"int8", kInt8},
                                         {"uint16", kUInt16},
                                         {"int16", kInt16},
                                         {"int32", kInt32},
                                         {"int64", kInt64},
                                         {"string"},
                                         {"bool", kBool},
                                         {"float16", kFloat16},
                                         {"double", kFloat64},
                                         {"uint32", kUInt32},
                                         {"uint64", kUInt64},
                                         {"complex64"},
                                         {"complex128"},
                                         {"bfloat16", kBFloat16},
                                         {"float8e4m3fn"},
                                         {"float8e4m3fnuz"},
                                         {"float8e5m2"},
                                         {"float8e5m2fnuz"},
                                         {"uint4"},
                                         {"int4"},
                                         {"float4e2m1"},
                                         {"float8e8m0"},
                                         {"uint2"},
                                         {"int2"}};

bool is_listed(int64_t number) { return number >= 0 && number < std::ssize(kElementTypes); }

std::byte* elements_of(const NDArray& array) { return detail::ArrayAccess::acquire(array, Device{}, Access::kWrite); }

NDArray from_bytes(Bytes bytes, DataType dtype, IntSpan shape) {
  NDArray array = detail::ArrayAccess::allocate_on_host(dtype, shape);
  if (dtype == kBool) {
    std::ranges::transform(bytes, elements_of(array), [](std::byte byte) { return std::byte{byte != std::byte{0}}; });
  } else if (!bytes.empty()) {
    std::memcpy(elements_of(array), bytes.data(), bytes.size());
  }
  return array;
}

/// A narrow type is kept in a wider field, and a half as its bits.
template <class Stored>
NDArray from_field(const google::protobuf::RepeatedField<Stored>& field, DataType dtype, IntSpan shape) {
  require(field.size() == element_count(shape), "it holds ", field.size(), " elements, but its shape is ", shape);
  const std::size_t width = size_of(dtype);
  if (width == sizeof(Stored)) return from_bytes(std::as_bytes(std::span(field.data(), field.size())), dtype, shape);
  NDArray array = detail::ArrayAccess::allocate_on_host(dtype, shape);
  std::byte* place = elements_of(array);
  for (Stored value : field) {
    if (dtype == kBool) value = value != 0 ? 1 : 0;
    std::memcpy(place, &value, std::min(width, sizeof(value)));
    place += width;
  }
  return array;
}

int64_t parse_size(const std::string& key, const std::string& digits) {
  int64_t size = -1;
  const char* const end = digits.data() + digits.size();
  require(std::from_chars(digits.data(), end, size).ptr == end && size >= 0, "its external data's ", key,
          " must be a number of bytes, not '", digits, "'");
  return size;
}

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path result = fs::canonical(path, error);
  if (error) fail("can't read '", path.string(), "': ", error.message());
  return result;
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

}  // namespace

std::optional<DataType> element_type(int64_t number) {
  return is_listed(number) ? kElementTypes[number].dtype : std::nullopt;
}

std::string element_type_name(int64_t number) {
  return is_listed(number) ? kElementTypes[number].name : text("number ", number);
}

NDArray TensorReader::read(const TensorProto& tensor) {
  const std::optional<DataType> known = element_type(tensor.data_type());
  require(known.has_value(), "it can't have elements of type ", element_type_name(tensor.data_type()));
  require(!tensor.has_segment(), "it is only a segment of a tensor");
  const DataType dtype = *known;
  const IntSpan shape(tensor.dims().data(), tensor.dims().size());
  const int64_t byte_size = checked_multiply(element_count(shape), size_of(dtype));

  if (tensor.data_location() == TensorProto::EXTERNAL) return read_external(tensor, dtype, shape, byte_size);
  if (const Bytes raw = model_.raw_data(tensor); !raw.empty()) {
    require(std::ssize(raw) == byte_size, "it holds ", raw.size(), " bytes, but ", dtype, shape, " takes ", byte_size);
    return from_bytes(raw, dtype, shape);
  }
  if (dtype == kFloat32) return from_field(tensor.float_data(), dtype, shape);
  if (dtype == kFloat64) return from_field(tensor.double_data(), dtype, shape);
  if (dtype == kInt64) return from_field(tensor.int64_data(), dtype, shape);
  if (dtype == kUInt32 || dtype == kUInt64) return from_field(tensor.uint64_data(), dtype, shape);
  return from_field(tensor.int32_data(), dtype, shape);
}

NDArray TensorReader::positions(const SparseTensorProto& tensor) {
  const IntSpan shape(tensor.dims().data(), tensor.dims().size());
  const int64_t size = element_count(shape);
  require(tensor.values().dims_size() == 1, "a sparse tensor's values must be a vector");
  const int64_t count = tensor.values().dims(0);
  if (count == 0) return NDArray::empty({0}, kInt64);

  const NDArray indices = read(tensor.indices());
  const Dims extents = indices.rank() == 1 ? Dims{size} : Dims(shape);
  require(is_integer(indices.dtype()) && !extents.empty() &&
              (indices.shape() == IntSpan{count} || indices.shape() == IntSpan{count, std::ssize(shape)}),
          "its indices are ", indices.dtype(), indices.shape(), ", for ", count, " values in the shape ", shape);
  const std::vector<int64_t> numbers = indices.to_vector<int64_t>();
  std::vector<int64_t> places(count);
  auto next = numbers.begin();
  for (int64_t& place : places) {
    for (const int64_t extent : extents) {
      require(*next >= 0 && *next < extent, "its index ", *next, " is out of range for the shape ", shape);
      place = (place * extent) + *next++;
    }
  }
  return NDArray::vector(places);
}

NDArray TensorReader::read_external(const TensorProto& tensor, DataType dtype, IntSpan shape, int64_t byte_size) {
  std::string location;
  int64_t offset = 0;
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_size(entry.key(), entry.value());
    if (entry.key() == "length") {
      require(parse_size(entry.key(), entry.value()) == byte_size, "its external data has ", entry.value(),
              " bytes, but ", dtype, shape, " takes ", byte_size);
    }
  }
  DataFile& file = open(location);
  const int64_t file_size = std::ssize(file.contents->bytes());
  require(offset <= file_size && byte_size <= file_size - offset, "it takes ", byte_size, " bytes from offset ", offset,
          " of '", location, "', which has only ", file_size);
  const Bytes bytes = file.contents->bytes().subspan(offset, byte_size);

  if (offset % size_of(dtype) == 0 && dtype != kBool && byte_size > 0) {
    NDArray array = NDArray::wrap_read_only(bytes.data(), ShapeInfo(dtype, shape), [owner = file.contents] {});
    array.freeze();
    return array;
  }
  NDArray& copy = file.copies[{offset, byte_size, dtype}];
  if (!copy.defined()) {
    // Or else a small file could fill any amount of memory.
    file.copied_bytes += byte_size;
    require(file.copied_bytes <= file_size, "it overlaps other tensors in '", location, "'");
    copy = from_bytes(bytes, dtype, shape);
  }
  return detail::ArrayAccess::view(copy, ShapeInfo(dtype, shape));
}

TensorReader::DataFile& TensorReader::open(const std::string& location) {
  require(!location.empty() && location.find('\0') == std::string::npos, "its external data has no valid location");
  require(!path_.empty(), "its external data is in '", location,
          "', but a model from memory can't refer to other files; open it by its path");
  const fs::path relative = fs::path(location).lexically_normal();
  const auto require_inside = [&](bool holds) {
    require(holds, "its external data, '", location, "', lies outside the model's folder");
  };
  require_inside(relative.is_relative() && *relative.begin() != "..");

  const fs::path folder = resolved(path_.has_parent_path() ? path_.parent_path() : ".");
  const fs::path target = resolved(folder / relative);
  // A download cache links the model and its data alike into one other folder.
  require_inside(is_inside(target, folder) || target.parent_path() == resolved(path_).parent_path());

  DataFile& file = files_[target];
  if (!file.contents) file.contents = std::make_shared<MappedFile>(target, kLargestCopiedModel);
  return file;
}

}  // namespace ndops::onnx
