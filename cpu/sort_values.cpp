// The fused kernel for `sort`. Without positions to carry along, it can sort the elements themselves, as integer keys
// in the same order: Highway's quicksort can't take NaN or infinities.

#include <hwy/contrib/sort/vqsort.h>

#include <atomic>
#include <limits>

#include "cpu/blocks.h"
#include "cpu/isa.h"
#include "cpu/registration.h"
#include "cpu/thread_rooms.h"
#include "cpu/threshold.h"
#include "ops/dense.h"
#include "ops/scan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/sort_values.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <cerrno>
#include <memory>

#include "array/per_thread.h"
#include "cpu/sorting_network-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

/// What sorting an element costs, in additions.
constexpr int64_t kCost = 16;

/// Between the bits of a compute type and signed keys that ascend.
template <class Key>
class Coding {
 public:
  static constexpr Key kMost = std::numeric_limits<Key>::max();
  static constexpr Key kSign = std::numeric_limits<Key>::min();

  Coding(DataType dtype, bool descending)
      : magnitude_(is_floating(dtype) ? kMost : 0), flip_((dtype == kUInt64 ? kSign : 0) ^ (descending ? -1 : 0)) {}

  /// Returns whether there is a NaN or a -0, which `restore_ties` must see to. The arrays may be the same.
  bool encode(const Key* bits, Key* keys, int64_t count) const {
    const Key magnitude = magnitude_;
    const Key flip = flip_;
    Key ties = 0;
#pragma omp simd reduction(| : ties)
    for (int64_t k = 0; k < count; ++k) {
      const Key nan = (bits[k] & magnitude) > kInfinity ? -1 : 0;
      ties |= nan | (bits[k] == kSign ? magnitude : 0);
      keys[k] = (nan != 0 ? kMost : bits[k] ^ ((bits[k] >> kSignShift) & magnitude)) ^ flip;
    }
    return ties != 0;
  }

  void decode(Key* keys, int64_t count) const {
    const Key magnitude = magnitude_;
    const Key flip = flip_;
#pragma omp simd
    for (int64_t k = 0; k < count; ++k) keys[k] ^= flip ^ (((keys[k] ^ flip) >> kSignShift) & magnitude);
  }

  /// Zeros and NaNs are the equal floats whose bits differ. Puts those of a line back in the order that they had.
  static void restore_ties(const Key* x, Key* sorted, int64_t length, int64_t step) {
    const auto restore = [&](const auto& is_tied) {
      int64_t place = 0;
      while (place < length && !is_tied(sorted[place * step])) ++place;
      for (int64_t k = 0; place < length && k < length; ++k) {
        if (is_tied(x[k * step])) sorted[place++ * step] = x[k * step];
      }
    };
    restore([](Key bits) { return (bits & kMost) == 0; });
    restore([](Key bits) { return (bits & kMost) > kInfinity; });
  }

 private:
  using Real = std::conditional_t<sizeof(Key) == 4, float, double>;
  static constexpr Key kInfinity = std::bit_cast<Key>(std::numeric_limits<Real>::infinity());
  static constexpr int kSignShift = std::numeric_limits<Key>::digits;

  Key magnitude_;
  Key flip_;
};

template <class Key>
struct Job : ScanShape {
  const Key* x;
  Key* out;
  Coding<Key> coding;
};

/// Highway's sorter doesn't say when it has got no memory.
struct CheckedSorter {
  CheckedSorter() {
    errno = 0;
    sorter = std::make_unique<const hwy::Sorter>();
    if (errno == ENOMEM) throw std::bad_alloc();
  }
  std::unique_ptr<const hwy::Sorter> sorter;
};

template <class Key>
void quicksort(Key* keys, int64_t count) {
  const hwy::Sorter& sorter = *per_thread<CheckedSorter>().sorter;
  sorter(keys, static_cast<std::size_t>(count), hwy::SortAscending());
}

/// Neighbouring lines go through the network together, one in each lane.
template <class Key>
void sort_side_by_side(const Job<Key>& job) {
  using Network = SortingNetwork<Key>;
  constexpr int64_t kLanes = Network::kLanes;
  const bool has_rows = job.inner == 1;
  const Pitch pitch = has_rows ? Pitch{1, job.length} : Pitch{job.inner, 1};
  const int64_t lines = has_rows ? job.outer : job.inner;
  const int64_t groups = ceil_div(lines, kLanes);
  const CopyBlock copy_block = block_copier(sizeof(Key));
  const int64_t room = Network::padded(job.length) * kLanes;
  const auto run = [&](int64_t begin, int64_t end, Key* keys) {
    std::fill_n(keys, room, Coding<Key>::kMost);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t first = task % groups * kLanes;
      const int64_t count = std::min(kLanes, lines - first);
      const int64_t offset = (task / groups * job.length * job.inner) + (first * pitch.column);
      copy_block(keys, {kLanes, 1}, job.x + offset, pitch, job.length, count);
      const bool has_ties = job.coding.encode(keys, keys, job.length * kLanes);
      Network::sort(keys, job.length);
      job.coding.decode(keys, job.length * kLanes);
      copy_block(job.out + offset, pitch, keys, {kLanes, 1}, job.length, count);
      for (int64_t line = 0; has_ties && line < count; ++line) {
        const int64_t start = offset + (line * pitch.column);
        job.coding.restore_ties(job.x + start, job.out + start, job.length, job.inner);
      }
    }
  };
  parallel_for_with_room<Key>((has_rows ? 1 : job.outer) * groups, grain_for(kCost * kLanes * job.length), room, run);
}

template <class Key>
void sort_one_by_one(const Job<Key>& job) {
  const bool is_strided = job.inner > 1;
  const CopyBlock copy_block = block_copier(sizeof(Key));
  const auto run = [&](int64_t begin, int64_t end, Key* room) {
    for (int64_t line = begin; line < end; ++line) {
      const int64_t offset = (line / job.inner * job.length * job.inner) + (line % job.inner);
      Key* const keys = is_strided ? room : job.out + offset;
      if (is_strided) copy_block(keys, {0, 1}, job.x + offset, {0, job.inner}, 1, job.length);
      const bool has_ties = job.coding.encode(is_strided ? keys : job.x + offset, keys, job.length);
      quicksort(keys, job.length);
      job.coding.decode(keys, job.length);
      if (is_strided) copy_block(job.out + offset, {0, job.inner}, keys, {0, 1}, 1, job.length);
      if (has_ties) job.coding.restore_ties(job.x + offset, job.out + offset, job.length, job.inner);
    }
  };
  parallel_for_with_room<Key>(job.outer * job.inner, grain_for(kCost * job.length), is_strided ? job.length : 0, run);
}

/// Copies the keys above `low` and up to `high` to the places that they will have once sorted, and returns those.
/// The first part has no lower limit.
template <class Key>
std::span<Key> collect_part(std::span<const Key> keys, bool is_first, Key low, Key high, Key* sorted) {
  int64_t start = 0;
  int64_t end = 0;
  for (const Key key : keys) {
    start += key <= low ? 1 : 0;
    end += key <= high ? 1 : 0;
  }
  if (is_first) start = 0;
  // Each key is written, and kept by moving on, so no branch depends on one.
  const Key* from = keys.data();
  for (int64_t place = start; place < end; ++from) {
    const Key key = sorted[place] = *from;
    place += (key <= high ? 1 : 0) - (key <= low && !is_first ? 1 : 0);
  }
  return {sorted + start, sorted + end};
}

/// Each thread takes a range of values, between quantiles of a sample.
template <class Key>
void sort_row_in_parts(const Coding<Key>& coding, const Key* x, Key* out, int64_t length, int64_t parts) {
  const Scratch memory = Scratch::of<Key>(length);
  Key* const keys = memory.as<Key>();
  std::atomic<bool> has_ties = false;
  parallel_for(length, kElementsPerThread, [&](int64_t begin, int64_t end) {
    if (coding.encode(x + begin, keys + begin, end - begin)) has_ties = true;
  });
  constexpr int64_t kSamples = 1024;
  std::array<Key, kSamples + 1> sample;
  // The step is odd so as not to meet just one column of a flattened matrix.
  for (int64_t k = 0; k < kSamples; ++k) sample[k] = keys[k * ((length / kSamples) | 1) % length];
  quicksort(sample.data(), kSamples);
  sample.back() = Coding<Key>::kMost;
  parallel_for(parts, 1, [&](int64_t begin, int64_t end) {
    const std::span<Key> own = collect_part<Key>({keys, keys + length}, begin == 0, sample[begin * kSamples / parts],
                                                 sample[end * kSamples / parts], out);
    quicksort(own.data(), std::ssize(own));
    coding.decode(own.data(), std::ssize(own));
  });
  if (has_ties) coding.restore_ties(x, out, length, 1);
}

template <class Key>
void sort_lines(const ArrayView& x, const ArrayView& out, int64_t axis, bool descending) {
  const Job<Key> job{scan_shape(x.shape(), axis), x.as<Key>(), out.as<Key>(), {x.dtype(), descending}};
  // The network takes more steps for each element as lines grow, and wants the second cache to hold them.
  constexpr int64_t kLongestInNetwork = 16384;
  constexpr int64_t kAlwaysInNetwork = 64;
  const bool fills_lanes = 2 * (job.inner == 1 ? job.outer : job.inner) >= SortingNetwork<Key>::kLanes;
  if (job.length <= (fills_lanes ? kLongestInNetwork : kAlwaysInNetwork)) return sort_side_by_side(job);
  constexpr int64_t kMostParts = 16;  // each reads the whole row
  const int64_t parts = std::min({int64_t{thread_count()}, kMostParts, job.length / grain_for(kCost) / 4});
  if (job.inner > 1 || job.outer >= parts) return sort_one_by_one(job);
  for (int64_t offset = 0; offset < x.size(); offset += job.length) {
    sort_row_in_parts(job.coding, job.x + offset, job.out + offset, job.length, parts);
  }
}

void sort_values(const KernelCall& call) {
  const DataType dtype = compute_type(call.inputs[0].dtype());
  const Dense x(call.inputs[0], dtype);
  const Dense out(call.outputs[0], dtype, call.device, Dense::Start::kUninitialised);
  (size_of(dtype) == 4 ? sort_lines<std::int32_t> : sort_lines<int64_t>)(x.view(), out.view(),
                                                                         call.arg("axis").as_int(),
                                                                         call.arg("descending").as_bool());
  out.copy_back();
}

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {
namespace {

HWY_EXPORT(sort_values);

NDOPS_CPU_KERNEL(sort, {.run = [](const KernelCall& call) { NDOPS_DISPATCH(sort_values)(call); }});

}  // namespace
}  // namespace ndops::cpu
#endif
