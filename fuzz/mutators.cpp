#include "fuzz/mutators.h"

#define ZLIB_CONST
#include <ndg_generated.h>
#include <xxhash.h>
#include <zip.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "graph/ndg_format.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace ndops::fuzz {
namespace {

constexpr std::size_t kLargestUnpacked = std::size_t{1} << 16U;

bool one_in(unsigned count, Random& random) { return random() % count == 0; }
std::uint8_t* start_of(std::string& bytes) { return reinterpret_cast<std::uint8_t*>(bytes.data()); }

/// A small number, or one near a power of two at which some type ends.
int64_t telling_number(Random& random) {
  if (one_in(2, random)) return static_cast<int64_t>(random() % 12) - 3;
  constexpr unsigned kPowers[] = {7, 8, 15, 16, 20, 30, 31, 32, 40, 61, 62, 63};
  const std::uint64_t power = std::uint64_t{1} << kPowers[random() % std::size(kPowers)];
  const std::uint64_t number = power + (random() % 3) - 1;
  return static_cast<int64_t>(one_in(4, random) ? -number : number);
}

/// Leaves the length alone, which the offsets in a FlatBuffer rely on.
void mutate_in_place(std::span<std::uint8_t> bytes, Random& random) {
  const std::size_t width = one_in(2, random) ? 4 : 8;
  if (bytes.size() < width) return;
  const std::span<std::uint8_t> rest = bytes.subspan(random() % (bytes.size() / width) * width);
  if (one_in(2, random)) {
    const int64_t number = telling_number(random);
    std::memcpy(rest.data(), &number, width);
  } else {
    std::string piece(rest.begin(), rest.begin() + std::min<std::size_t>(rest.size(), 32));
    LLVMFuzzerMutate(start_of(piece), piece.size(), piece.size());
    std::ranges::copy(piece, rest.begin());
  }
}

void mutate_binary(std::string& bytes, Random& random) {
  if (one_in(4, random)) {
    mutate_bytes(bytes, random);
  } else {
    mutate_in_place({start_of(bytes), bytes.size()}, random);
  }
}

void mutate_text(std::string& bytes, Random& random) {
  constexpr std::string_view kDigits = "0123456789";
  const std::size_t first = bytes.find_first_of(kDigits, random() % (bytes.size() + 1));
  if (first == std::string::npos || !one_in(3, random)) {
    mutate_bytes(bytes, random);
  } else {
    bytes.replace(first, bytes.find_first_not_of(kDigits, first) - first, std::to_string(telling_number(random)));
  }
}

void mend_ndg_checksums(std::string& bytes) {
  ndg::Trailer trailer{};
  if (bytes.size() < sizeof(trailer)) return;
  const std::size_t body = bytes.size() - sizeof(trailer);
  std::memcpy(&trailer, &bytes[body], sizeof(trailer));
  if (trailer.description_bytes > body || ndg::aligned(trailer.description_bytes) > body) return;
  const std::size_t padded = ndg::aligned(trailer.description_bytes);

  flatbuffers::Verifier verifier(start_of(bytes), trailer.description_bytes, 16, bytes.size());
  if (ndg::VerifyGraphBuffer(verifier)) {
    // They are written afterwards, because one may lie where another table does.
    std::vector<std::pair<std::ptrdiff_t, std::uint64_t>> checksums;
    const auto& weights = *ndg::GetGraph(bytes.data())->weights();
    for (flatbuffers::uoffset_t k = 0; k < weights.size(); ++k) {
      const std::uint64_t first = weights[k]->offset();
      const std::uint64_t end = k + 1 < weights.size() ? weights[k + 1]->offset() : body - padded;
      const auto* field =
          reinterpret_cast<const flatbuffers::Table*>(weights[k])->GetAddressOf(ndg::Weight::VT_CHECKSUM);
      if (field == nullptr || first > end || end > body - padded) continue;
      checksums.emplace_back(field - start_of(bytes), XXH3_64bits(&bytes[padded + first], end - first));
    }
    for (const auto& [place, checksum] : checksums) std::memcpy(&bytes[place], &checksum, sizeof(checksum));
  }
  trailer.checksum = XXH3_64bits_withSeed(bytes.data(), padded, trailer.description_bytes);
  std::memcpy(&bytes[body], &trailer, sizeof(trailer));
}

/// False, with nothing changed, if the bytes are no zip archive that can be rewritten.
bool mutate_zip_member(std::string& bytes, Random& random, Mutator mutate) {
  void* const copy = std::memcpy(std::malloc(bytes.size()), bytes.data(), bytes.size());  // libzip frees it
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> source(
      zip_source_buffer_create(copy, bytes.size(), 1, nullptr), zip_source_free);
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open_from_source(source.get(), 0, nullptr), zip_discard);
  if (!archive) return false;
  zip_source_keep(source.get());
  const zip_int64_t count = zip_get_num_entries(archive.get(), 0);
  const zip_uint64_t index = random() % std::max<zip_int64_t>(count, 1);
  zip_file_t* const file = zip_fopen_index(archive.get(), index, 0);
  if (file == nullptr) return false;
  std::string member(kLargestUnpacked, '\0');
  member.resize(std::max<zip_int64_t>(zip_fread(file, member.data(), member.size()), 0));
  zip_fclose(file);

  mutate(member, random);
  zip_source_t* const replacement = zip_source_buffer(archive.get(), member.data(), member.size(), 0);
  if (zip_file_replace(archive.get(), index, replacement, 0) != 0) zip_source_free(replacement);
  zip_set_file_compression(archive.get(), index, one_in(4, random) ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 1);
  zip_file_set_dostime(archive.get(), index, 0, 0, 0);  // or the clock would make runs differ
  if (zip_close(archive.get()) != 0) return false;
  [[maybe_unused]] const zip_t* const freed_by_closing = archive.release();

  std::string rewritten(2 * kLargestUnpacked, '\0');
  if (zip_source_open(source.get()) != 0) return false;
  rewritten.resize(std::max<zip_int64_t>(zip_source_read(source.get(), rewritten.data(), rewritten.size()), 0));
  zip_source_close(source.get());
  bytes = std::move(rewritten);
  return true;
}

void mutate_maybe_zipped(std::string& bytes, Random& random, Mutator mutate) {
  if (!bytes.starts_with("PK")) {
    mutate(bytes, random);
  } else if (one_in(2, random) || !mutate_zip_member(bytes, random, mutate)) {
    mutate_binary(bytes, random);
  }
}

/// Keeps the header's length right, in format version 1.
void mutate_npy(std::string& bytes, Random& random) {
  constexpr std::size_t kHeaderStart = 10;
  if (bytes.size() <= kHeaderStart || one_in(3, random)) {
    mutate_bytes(bytes, random);
    return;
  }
  std::uint16_t length = 0;
  std::memcpy(&length, &bytes[kHeaderStart - sizeof(length)], sizeof(length));
  std::string header = bytes.substr(kHeaderStart, length);
  mutate_text(header, random);
  bytes.replace(kHeaderStart, length, header);
  length = header.size();
  std::memcpy(&bytes[kHeaderStart - sizeof(length)], &length, sizeof(length));
}

/// What zlib's `inflate` or `deflate` makes of the bytes, as far as it gets.
std::string through_zlib(z_stream& stream, int (*step)(z_streamp, int), std::string_view bytes) {
  std::string result(kLargestUnpacked, '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = start_of(result);
  stream.avail_out = result.size();
  step(&stream, Z_FINISH);
  result.resize(stream.total_out);
  return result;
}

// ---- Protocol buffers, without their schema

struct Field {
  std::uint64_t tag = 0;
  std::uint64_t number = 0;  ///< Of a varint.
  std::string bytes;         ///< Of any other.
};

enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

std::optional<std::vector<Field>> fields_of(std::string_view message) {
  const auto read_varint = [&](std::uint64_t& number) {
    for (unsigned shift = 0; shift < 64 && !message.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(message.front());
      message.remove_prefix(1);
      number |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  };
  std::vector<Field> fields;
  while (!message.empty()) {
    Field& field = fields.emplace_back();
    if (!read_varint(field.tag) || field.tag < 8) return std::nullopt;
    const std::uint64_t type = field.tag % 8;
    std::uint64_t length = type == kFixed64 ? 8 : type == kFixed32 ? 4 : 0;
    const bool is_read = type == kVarint      ? read_varint(field.number)
                         : type == kDelimited ? read_varint(length)
                                              : length > 0;
    if (!is_read || length > message.size()) return std::nullopt;
    field.bytes = message.substr(0, length);
    message.remove_prefix(length);
  }
  return fields;
}

std::string message_of(const std::vector<Field>& fields) {
  std::string message;
  const auto write_varint = [&](std::uint64_t number) {
    for (; number >= 0x80; number >>= 7U) message += static_cast<char>(number | 0x80U);
    message += static_cast<char>(number);
  };
  for (const Field& field : fields) {
    write_varint(field.tag);
    if (field.tag % 8 == kVarint) write_varint(field.number);
    if (field.tag % 8 == kDelimited) write_varint(field.bytes.size());
    message += field.bytes;
  }
  return message;
}

}  // namespace

void mutate_bytes(std::string& bytes, Random& /*random*/) {
  const std::size_t size = bytes.size();
  bytes.resize(size + 64);
  bytes.resize(LLVMFuzzerMutate(start_of(bytes), size, bytes.size()));
}

void mutate_checkpoint(std::string& bytes, Random& random) {
  (bytes.starts_with('{') ? mutate_text : mutate_ndg)(bytes, random);
}

void mutate_idx(std::string& bytes, Random& random) {
  if (!bytes.starts_with("\x1f\x8b") || one_in(2, random)) {
    mutate_bytes(bytes, random);
    return;
  }
  constexpr int kGzip = MAX_WBITS + 16;
  z_stream stream{};
  inflateInit2(&stream, kGzip);
  std::string plain = through_zlib(stream, inflate, bytes);
  inflateEnd(&stream);
  mutate_bytes(plain, random);
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzip, 1, Z_DEFAULT_STRATEGY);
  bytes = through_zlib(stream, deflate, plain);
  deflateEnd(&stream);
}

void mutate_ndg(std::string& bytes, Random& random) {
  mutate_binary(bytes, random);
  if (!one_in(50, random)) mend_ndg_checksums(bytes);
}

void mutate_numpy(std::string& bytes, Random& random) { mutate_maybe_zipped(bytes, random, mutate_npy); }

void mutate_samediff(std::string& bytes, Random& random) { mutate_maybe_zipped(bytes, random, mutate_binary); }

void mutate_protobuf(std::string& bytes, Random& random) {
  std::optional<std::vector<Field>> fields = fields_of(bytes);
  if (!fields || fields->empty() || one_in(30, random)) {
    mutate_binary(bytes, random);
    return;
  }
  // A long field holds more that could be changed.
  std::vector<double> shares;
  for (const Field& field : *fields) shares.push_back(8.0 + static_cast<double>(field.bytes.size()));
  const auto field = fields->begin() + std::discrete_distribution(shares.begin(), shares.end())(random);
  if (one_in(15, random)) {
    fields->erase(field);
  } else if (one_in(15, random)) {
    fields->push_back(Field(*field));
  } else if (field->tag % 8 == kVarint) {
    field->number = one_in(4, random) ? random() % 26 : telling_number(random);  // as types and operator sets are
  } else if (field->tag % 8 == kDelimited) {
    mutate_protobuf(field->bytes, random);
  } else {
    mutate_in_place({start_of(field->bytes), field->bytes.size()}, random);
  }
  bytes = message_of(*fields);
}

}  // namespace ndops::fuzz
