// IDX, the format of MNIST: two zero bytes, a type code, the rank, 32-bit extents and the elements, all big-endian.

#include "data/idx_file.h"

#define ZLIB_CONST
#include <zlib.h>

#include <bit>
#include <cstring>

#include "array/array_access.h"
#include "array/deflate.h"
#include "array/file_error.h"
#include "array/npy_format.h"

namespace ndops {
namespace {

using Bytes = std::span<const std::byte>;

constexpr bool kIsSwapped = std::endian::native != std::endian::big;

bool is_gzip(Bytes bytes) { return bytes.size() >= 2 && bytes[0] == std::byte{0x1f} && bytes[1] == std::byte{0x8b}; }

/// Unpacks no more than it is asked for.
class Gunzip {
 public:
  explicit Gunzip(Bytes packed) : rest_(packed) {
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipOnly) != Z_OK) fail_with(ErrorCode::kOutOfMemory, "zlib can't start");
  }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() { inflateEnd(&stream_); }

  /// Gives fewer bytes only at the end, once the checksum has been tested.
  std::size_t read(void* destination, std::size_t bytes) {
    constexpr std::size_t kLongestCall = std::size_t{1} << 30U;  // zlib counts in 32 bits
    std::size_t done = 0;
    while (done < bytes && !has_ended_) {
      const std::size_t offered = std::min(rest_.size(), kLongestCall);
      const std::size_t room = std::min(bytes - done, kLongestCall);
      stream_.next_in = reinterpret_cast<const Bytef*>(rest_.data());
      stream_.avail_in = static_cast<uInt>(offered);
      stream_.next_out = static_cast<Bytef*>(destination) + done;
      stream_.avail_out = static_cast<uInt>(room);
      const int status = inflate(&stream_, Z_NO_FLUSH);
      rest_ = rest_.subspan(offered - stream_.avail_in);
      done += room - stream_.avail_out;
      if (status == Z_STREAM_END) {
        has_ended_ = !is_gzip(rest_);  // a gzip file may be several, end to end
        inflateReset(&stream_);
        continue;
      }
      if (status == Z_MEM_ERROR) throw std::bad_alloc();
      expect(status != Z_BUF_ERROR, "its gzip data are truncated");
      expect(status == Z_OK, "its gzip data are damaged (", stream_.msg != nullptr ? stream_.msg : zError(status), ")");
    }
    return done;
  }

 private:
  z_stream stream_{};
  Bytes rest_;
  bool has_ended_ = false;
};

DataType type_with_code(unsigned code) {
  constexpr std::pair<unsigned, DataType> kTypes[] = {{0x08, kUInt8}, {0x09, kInt8},    {0x0b, kInt16},
                                                      {0x0c, kInt32}, {0x0d, kFloat32}, {0x0e, kFloat64}};
  for (const auto& [known, type] : kTypes) {
    if (known == code) return type;
  }
  fail_with(ErrorCode::kFile, code, " is not the code of an IDX type");
}

ShapeInfo read_header(const ReadBytes& read) {
  unsigned char word[4];
  read(word, sizeof(word));
  expect(word[0] == 0 && word[1] == 0, "it doesn't hold an IDX file");
  const DataType dtype = type_with_code(word[2]);
  const int rank = word[3];
  expect(rank <= kMaxRank, "the rank ", rank, " is above the limit of ", kMaxRank);
  Dims shape = Dims::filled(rank);
  for (int64_t& extent : shape) {
    read(word, sizeof(word));
    for (const unsigned char digit : word) extent = (extent * 256) + digit;
  }
  try {
    return {dtype, shape};
  } catch (const Error& error) {
    throw Error(ErrorCode::kFile, error.cause());
  }
}

void check_length(const ShapeInfo& layout, std::size_t found) {
  expect(found == static_cast<std::size_t>(layout.byte_size()), layout.spec(), " needs ", layout.byte_size(),
         " bytes, but ", found, " follow the header");
}

StoredSamples unpack(std::string name, Bytes packed) {
  Gunzip gunzip(packed);
  const ShapeInfo layout = read_header([&](void* destination, std::size_t bytes) {
    expect(gunzip.read(destination, bytes) == bytes, "it ends inside the header");
  });
  const auto bytes = static_cast<std::size_t>(layout.byte_size());
  expect(bytes / kBestDeflateRatio <= packed.size(), "it claims ", layout.spec(), ", which its ", packed.size(),
         " bytes can't hold");
  const auto array = std::make_shared<const NDArray>(NDArray::empty({layout.byte_size()}, kUInt8));
  std::byte* const first = detail::ArrayAccess::acquire(*array, Device{}, Access::kOverwrite);
  check_length(layout, gunzip.read(first, bytes));
  std::byte surplus{};
  expect(gunzip.read(&surplus, 1) == 0, "it goes on after the ", bytes, " bytes of ", layout.spec());
  return {std::move(name), layout, first, kIsSwapped, array};
}

}  // namespace

bool may_be_idx(Bytes bytes) {
  return is_gzip(bytes) || (bytes.size() >= 2 && bytes[0] == std::byte{0} && bytes[1] == std::byte{0});
}

StoredSamples read_idx(std::string name, const std::shared_ptr<const MappedFile>& file) {
  Bytes rest = file->bytes();
  if (is_gzip(rest)) return unpack(std::move(name), rest);
  const ShapeInfo layout = read_header([&](void* destination, std::size_t bytes) {
    expect(bytes <= rest.size(), "it ends inside the header");
    std::memcpy(destination, rest.data(), bytes);
    rest = rest.subspan(bytes);
  });
  check_length(layout, rest.size());
  return {std::move(name), layout, rest.data(), kIsSwapped, file};
}

}  // namespace ndops
