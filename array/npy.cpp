#include "ndops/array/npy.h"

#include <bit>
#include <charconv>
#include <cstring>

#include "array/array_access.h"
#include "array/atomic_file.h"
#include "array/file_error.h"
#include "array/npy_format.h"
#include "array/open_file.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

constexpr std::string_view kMagic = "\x93NUMPY";
/// A header for kMaxRank extents takes under 1 KiB; the rest allows for padding.
constexpr std::size_t kLongestHeader = std::size_t{1} << 20U;
constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';

/// NumPy's kind and width, as in "f4".
std::string type_code(DataType type) {
  if (type == kBool) return "b1";
  if (is_floating(type)) return text("f", size_of(type));
  return text(is_unsigned(type) ? "u" : "i", size_of(type));
}

/// A piece of a file that is safe to put in a message.
std::string excerpt(std::string_view bytes) {
  std::string shown(bytes.substr(0, 24));
  std::replace_if(shown.begin(), shown.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return text("'", shown, "'");
}

struct Header {
  DataType dtype = kFloat32;
  bool is_swapped = false;
  Order order = Order::kC;
  Dims shape;
};

/// Parses the Python literal `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view literal) : rest_(literal) {}

  Header parse() {
    std::vector<std::string_view> missing = {"descr", "fortran_order", "shape"};
    need("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      expect(std::erase(missing, key) == 1, "the header has an unknown or repeated key ", excerpt(key));
      need(":");
      if (key == "descr") parse_type();
      if (key == "fortran_order") parse_order();
      if (key == "shape") parse_shape();
      if (!next_is("}")) need(",");
    }
    skip_spaces();
    if (!rest_.empty()) fail_at("its end");
    if (!missing.empty()) expect(false, "the header has no '", missing.front(), "'");
    return header_;
  }

 private:
  [[noreturn]] void fail_at(const std::string& wanted) const {
    fail_with(ErrorCode::kFile, "the header is malformed: expected ", wanted, " at ", excerpt(rest_));
  }
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  bool next_is(std::string_view token) {
    skip_spaces();
    return rest_.starts_with(token);
  }
  bool take(std::string_view token) {
    if (!next_is(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void need(std::string_view token) {
    if (!take(token)) fail_at(text("'", token, "'"));
  }

  std::string_view quoted() {
    const std::size_t end = next_is("'") || next_is("\"") ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) fail_at("a string");
    const std::string_view contents = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return contents;
  }

  void parse_type() {
    expect(!next_is("[") && !next_is("(") && !next_is("{"), "structured types are not supported");
    const std::string_view name = quoted();
    std::string_view code = name;
    if (code.find_first_of("<>=|") == 0) {
      header_.is_swapped = (code[0] == '<' || code[0] == '>') && code[0] != kNativeOrder;
      code.remove_prefix(1);
    }
    expect(!code.starts_with('O'), "arrays of Python objects are not supported");
    for (const DataType type : kAllDataTypes) {
      if (type == kBFloat16 || type_code(type) != (code == "?" ? "b1" : code)) continue;
      header_.dtype = type;
      return;
    }
    expect(false, "the type ", excerpt(name), " is not supported");
  }

  void parse_order() {
    if (take("True")) {
      header_.order = Order::kF;
    } else if (!take("False")) {
      fail_at("True or False");
    }
  }

  void parse_shape() {
    need("(");
    while (!take(")")) {
      expect(header_.shape.size() < kMaxRank, "the rank is above the limit of ", kMaxRank);
      int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc()) fail_at("a 64-bit extent");
      rest_.remove_prefix(end - rest_.data());
      take("L");  // Python 2's long integers
      header_.shape.push_back(extent);
      if (!next_is(")")) need(",");
    }
  }

  std::string_view rest_;
  Header header_;
};

/// Takes the header's bytes off `available`.
Header read_header(std::uint64_t& available, const ReadBytes& read) {
  const auto next = [&](std::size_t count) {
    expect(count <= available, "it ends inside the header");
    std::string bytes(count, '\0');
    read(bytes.data(), count);
    available -= count;
    return bytes;
  };
  expect(available > 0, "it is empty");
  const std::string magic = next(std::min<std::uint64_t>(kMagic.size(), available));
  expect(!magic.starts_with("PK"), "it is a zip archive, as .npz files are, and not in .npy format");
  expect(kMagic.starts_with(magic), "it is not in .npy format");
  const std::string version = next(2);
  const int major = static_cast<unsigned char>(version[0]);
  const int minor = static_cast<unsigned char>(version[1]);
  expect(major >= 1 && major <= 3 && minor == 0, "format version ", major, ".", minor, " is not supported");
  const std::string digits = next(major == 1 ? 2 : 4);
  std::size_t length = 0;
  for (std::size_t k = digits.size(); k > 0; --k) length = (length << 8U) | static_cast<unsigned char>(digits[k - 1]);
  expect(length <= kLongestHeader, "the header claims to be ", length, " bytes long");
  return HeaderParser(next(length)).parse();
}

ShapeInfo layout_of(const Header& header) {
  try {
    return {header.dtype, header.shape, header.order};
  } catch (const Error& error) {
    throw Error(ErrorCode::kFile, error.cause());
  }
}

template <std::size_t kWidth>
void swap_bytes(std::span<std::byte> data) {
  for (std::size_t k = 0; k < data.size(); k += kWidth) std::reverse(&data[k], &data[k] + kWidth);
}

std::string header_for(const NDArray& array, bool fortran_order) {
  std::string extents;
  for (const int64_t extent : array.shape()) extents += text(extents.empty() ? "" : ", ", extent);
  if (array.rank() == 1) extents += ',';
  const std::string byte_order(1, size_of(array.dtype()) == 1 ? '|' : kNativeOrder);
  std::string literal = text("{'descr': '", byte_order, type_code(array.dtype()),
                             "', 'fortran_order': ", fortran_order ? "True" : "False", ", 'shape': (", extents, "), }");
  // The format wants the data to start at a multiple of 64 bytes. Version 1's 16-bit length is enough for any rank.
  const std::size_t unpadded = kMagic.size() + 4 + literal.size() + 1;
  literal.append((64 - (unpadded % 64)) % 64, ' ');
  literal += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(literal.size() & 0xffU),
                                          static_cast<char>(literal.size() >> 8U)};
  return text(kMagic, version_and_length, literal);
}

}  // namespace

NpyLayout decode_npy_header(std::uint64_t available, const ReadBytes& read) {
  const Header header = read_header(available, read);
  ShapeInfo layout = layout_of(header);
  const auto bytes = static_cast<std::size_t>(layout.byte_size());
  expect(bytes <= available, "it is truncated: ", layout.spec(), " needs ", bytes, " bytes but only ", available,
         " follow the header");
  return {std::move(layout), header.is_swapped};
}

NDArray decode_npy(std::uint64_t available, const ReadBytes& read) {
  NpyLayout layout = decode_npy_header(available, read);
  NDArray array = ArrayAccess::allocate(std::move(layout.info), Device{});
  const auto bytes = static_cast<std::size_t>(array.byte_size());
  const std::span data(ArrayAccess::acquire(array, Device{}, Access::kOverwrite), bytes);
  if (bytes > 0) read(data.data(), bytes);
  // Kernels rely on a bool being 0 or 1.
  if (array.dtype() == kBool) {
    for (std::byte& value : data) value = value == std::byte{0} ? std::byte{0} : std::byte{1};
  }
  if (layout.is_swapped) visit_type(array.dtype(), [&]<class T>() { swap_bytes<sizeof(T)>(data); });
  return array;
}

EncodedNpy encode_npy(const NDArray& array) {
  require(!array.is_traced(), "a traced array has no elements until the graph runs");
  require(array.dtype() != kBFloat16, "NumPy has no bfloat16; cast the array to float32 first");
  NDArray dense = array;
  if (!array.is_contiguous(Order::kC) && !array.is_contiguous(Order::kF)) {
    dense = NDArray::empty(array.shape(), array.dtype());
    array.read(ArrayAccess::acquire(dense, Device{}, Access::kOverwrite), array.byte_size());
  }
  const std::span data(static_cast<const std::byte*>(dense.strided_data()), dense.byte_size());
  return {header_for(dense, !dense.is_contiguous(Order::kC)), data, dense};
}

NDArray load_npy(const std::filesystem::path& path) {
  const OpenFile file(path);
  std::uint64_t next = 0;
  try {
    return decode_npy(file.size(), [&](void* destination, std::size_t bytes) {
      file.read(std::exchange(next, next + bytes), {static_cast<std::byte*>(destination), bytes});
    });
  } catch (const Error& error) {
    rethrow_on_file("read", path, error);
  }
}

void save_npy(const std::filesystem::path& path, const NDArray& array) {
  EncodedNpy encoded;
  try {
    encoded = encode_npy(array);
  } catch (const Error& error) {
    rethrow_on_file("write", path, error);
  }
  AtomicFile file(path);
  file.write(encoded.header.data(), encoded.header.size());
  file.write(encoded.data.data(), encoded.data.size());
  file.commit();
}

}  // namespace ndops
