#include "graph/deferred_weight.h"

#include <sys/mman.h>
#include <xxhash.h>

#include <mutex>

#include "array/array_access.h"
#include "array/file_error.h"
#include "graph/ndg_format.h"
#include "ndops/array/parallel.h"
#include "ops/expansion.h"

namespace ndops {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::size_t kHugePage = std::size_t{2} << 20U;
/// A smaller weight would waste much of its last page.
constexpr int64_t kSmallestLeftInFile = int64_t{32} << 10U;
/// What has just been read is tested while it is still in the core's own cache.
constexpr int64_t kPiece = int64_t{128} << 10U;

/// Takes a weight's bytes in order, its padding included.
class Test {
 public:
  explicit Test(const WeightRecord& record) : record_(record) {
    if (!state_) fail_with(ErrorCode::kOutOfMemory, "out of memory");
    XXH3_64bits_reset(state_.get());
  }

  void add(Bytes bytes) {
    XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
    if (record_.layout.dtype() != kBool) return;
    has_odd_bool_ = has_odd_bool_ || std::ranges::any_of(bytes, [](std::byte flag) { return flag > std::byte{1}; });
  }

  void finish() const {
    require(XXH3_64bits_digest(state_.get()) == record_.checksum, "it is damaged: the checksum of weight '",
            record_.name, "' doesn't match");
    require(!has_odd_bool_, "weight '", record_.name, "' holds a bool that is neither 0 nor 1");
  }

 private:
  const WeightRecord& record_;
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(), XXH3_freeState};
  bool has_odd_bool_ = false;
};

ModelFile::Piece tested_piece(const ModelFile& file, const WeightRecord& record) {
  ModelFile::Piece piece = file.piece(record.offset, ndg::aligned(record.layout.byte_size()));
  Test test(record);
  test.add(piece.bytes);
  test.finish();
  return piece;
}

template <class Body>
void naming_file(const ModelFile& file, const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kOutOfMemory) throw;
    fail_on_file("load", file.path, error.cause());
  }
}

/// Addresses that can't be read yet, so that a missing `ensure` can't pass for a weight of zeros.
std::shared_ptr<std::byte> reserve(std::size_t bytes) {
  const std::size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* const start = ::mmap(nullptr, bytes + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail_with(ErrorCode::kOutOfMemory, "out of memory: can't reserve ", bytes, " bytes");
  const std::size_t skipped = slack == 0 ? 0 : -reinterpret_cast<std::uintptr_t>(start) % kHugePage;
  return {static_cast<std::byte*>(start) + skipped, [=](std::byte* /*first*/) { ::munmap(start, bytes + slack); }};
}

}  // namespace

const NDArray& Program::Weight::checked() const {
  if (deferred) deferred->ensure();
  return array;
}

void DeferredWeight::attach(Program::Weight& weight, const ModelFile& file, WeightRecord record) {
  const ShapeInfo layout = record.layout;
  const auto wrap = [&](const std::byte* first, std::shared_ptr<const void> owner) {
    weight.array = NDArray::wrap_read_only(first, layout, [kept = std::move(owner)] {});
    weight.array.freeze();
  };
  // Planning alone reads the smallest ones.
  if (file.is_mapped && layout.size() > kLargestFolded) {
    wrap(file.bytes.data() + record.offset, file.owner);
    weight.deferred = std::make_shared<const DeferredWeight>(file, std::move(record));
  } else if (file.unread && layout.byte_size() >= kSmallestLeftInFile) {
    weight.deferred = std::make_shared<const DeferredWeight>(file, std::move(record));
    wrap(weight.deferred->reserved_.get(), weight.deferred->reserved_);
  } else {
    const ModelFile::Piece piece = tested_piece(file, record);
    wrap(piece.bytes.data(), piece.owner);
  }
}

DeferredWeight::DeferredWeight(ModelFile file, WeightRecord record)
    : file_(std::move(file)),
      record_(std::move(record)),
      reserved_(file_.unread ? reserve(record_.layout.byte_size()) : nullptr) {}

void DeferredWeight::read_and_test(std::byte* to) const {
  constexpr int64_t kPiecesPerThread = 16;
  const int64_t size = record_.layout.byte_size();
  const int64_t pieces = (size + kPiece - 1) / kPiece;
  Test test(record_);
  // A checksum is sequential, so only the thread that has the first pieces can test as it reads.
  int64_t tested = 0;
  parallel_for(pieces, kPiecesPerThread, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin * kPiece; at < end * kPiece; at += kPiece) {
      const std::span<std::byte> piece(to + at, std::min(kPiece, size - at));
      file_.unread->read(record_.offset + at, piece);
      if (begin > 0) continue;
      test.add(piece);
      tested += std::ssize(piece);
    }
  });
  test.add(Bytes(to + tested, size - tested));
  std::array<std::byte, kAlignment> room{};
  const std::span<std::byte> padding = std::span(room).first(ndg::aligned(size) - size);
  file_.unread->read(record_.offset + size, padding);
  test.add(padding);
  test.finish();
}

void DeferredWeight::ensure() const {
  if (is_ready()) return;
  const std::lock_guard lock(mutex_);
  if (is_ready()) return;
  if (reserved_) {
    const std::size_t size = record_.layout.byte_size();
    if (::mprotect(reserved_.get(), size, PROT_READ | PROT_WRITE) != 0) {
      fail_with(ErrorCode::kOutOfMemory, "out of memory: can't allocate ", size, " bytes for '", record_.name, "'");
    }
    ::madvise(reserved_.get(), size, MADV_HUGEPAGE);
    naming_file(file_, [&] { read_and_test(reserved_.get()); });
  } else {
    naming_file(file_, [&] { tested_piece(file_, record_); });
  }
  is_ready_.store(true, std::memory_order_release);
}

NDArray DeferredWeight::borrow(const NDArray& array) const {
  if (!reserved_) ensure();
  if (is_ready()) return array;
  NDArray copy = detail::ArrayAccess::allocate(record_.layout, Device{});
  naming_file(file_, [&] { read_and_test(detail::ArrayAccess::acquire(copy, Device{}, Access::kWrite)); });
  return copy;
}

}  // namespace ndops
