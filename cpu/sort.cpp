// Sorting and selection are one radix sort from the top digit down, which follows only the buckets that hold wanted
// places. It is stable, and linear in the row's length for any data.

#include <bit>
#include <numeric>

#include "cpu/registration.h"
#include "cpu/shortlist.h"
#include "cpu/thread_rooms.h"
#include "cpu/threshold.h"
#include "ops/compute_type.h"
#include "ops/dense.h"
#include "ops/sort_key.h"

namespace ndops::cpu {
namespace {

template <class Word>
struct Item {
  Word key;
  Word position;
};

/// The places in sorted order that are asked for.
struct Places {
  int64_t first;
  int64_t end;
};

constexpr int64_t kFew = 24;
template <class T>
constexpr int64_t kShortRow = sizeof(T) == 4 ? 64 : 16;
constexpr int kDigitBits = 11;
/// What ordering an element costs, in additions.
constexpr int64_t kCostPerElement = 16;

/// An insertion sort, for items that are all near their places. The two arrays may be the same.
template <class Word>
void insert_all(const Item<Word>* from, Item<Word>* to, int64_t count) {
  for (int64_t k = 0; k < count; ++k) {
    const Item<Word> item = from[k];
    int64_t place = k;
    for (; place > 0 && to[place - 1].key > item.key; --place) to[place] = to[place - 1];
    to[place] = item;
  }
}

/// Brings the right items to the wanted places, and leaves the other places and `spare` in any state.
template <class Word>
void order(Item<Word>* items, Item<Word>* spare, int64_t count, Places wanted) {
  if (count <= kFew) return insert_all(items, items, count);
  const std::span<const Item<Word>> all(items, count);
  Word least = items[0].key;
  Word most = least;
  for (const Item<Word>& item : all) {
    least = std::min(least, item.key);
    most = std::max(most, item.key);
  }
  if (least == most) return;

  const auto width_of = [](std::uint64_t value) { return static_cast<int>(std::bit_width(value)); };
  const int shift = std::max(width_of(most - least) - std::min(width_of(count) + 1, kDigitBits), 0);
  const auto bucket_of = [least, shift](Word key) { return static_cast<std::size_t>((key - least) >> shift); };
  const std::size_t buckets = bucket_of(most) + 1;
  std::array<Word, (1U << kDigitBits) + 1> bounds;
  std::fill_n(bounds.begin(), buckets + 1, 0);
  Word* const cursors = bounds.data() + 1;
  for (const Item<Word>& item : all) ++cursors[bucket_of(item.key)];
  std::exclusive_scan(cursors, cursors + buckets, cursors, Word{0});

  const auto bucket_at = [&](int64_t place) -> std::size_t {
    return std::upper_bound(cursors, cursors + buckets, static_cast<Word>(place)) - cursors - 1;
  };
  const std::size_t low = wanted.first > 0 ? bucket_at(wanted.first) : 0;
  const std::size_t high = wanted.end < count ? bucket_at(wanted.end - 1) : buckets - 1;
  bounds[low] = cursors[low];
  for (const Item<Word>& item : all) {
    const std::size_t bucket = bucket_of(item.key);
    if (bucket - low <= high - low) spare[cursors[bucket]++] = item;
  }

  // Each of these buckets now lies from bounds[bucket] to bounds[bucket + 1]. A thread takes those that start in its
  // range, and one insertion sort finishes each stretch of small ones.
  const auto base = static_cast<int64_t>(bounds[low]);
  const auto finish = [&](int64_t begin, int64_t end) {
    const Word* bound = std::lower_bound(&bounds[low], &bounds[high + 1], static_cast<Word>(base + begin));
    auto done = static_cast<int64_t>(*bound);
    for (; static_cast<int64_t>(*bound) < base + end; ++bound) {
      const auto start = static_cast<int64_t>(bound[0]);
      const auto size = static_cast<int64_t>(bound[1] - bound[0]);
      if (size <= kFew) continue;
      insert_all(spare + done, items + done, start - done);
      order(spare + start, items + start, size, {wanted.first - start, wanted.end - start});
      std::copy_n(spare + start, size, items + start);
      done = start + size;
    }
    insert_all(spare + done, items + done, static_cast<int64_t>(*bound) - done);
  };
  parallel_for(static_cast<int64_t>(bounds[high + 1]) - base, grain_for(kCostPerElement), finish);
}

/// For a short row: an element's place is the number of those that precede it, which is counted without a branch.
template <class T>
void rank_by_counting(const T* row, int64_t length, Places wanted, bool descending, int64_t* positions) {
  std::array<SortKey<T>, kShortRow<T>> keys;
  std::array<SortKey<T>, kShortRow<T>> places{};
  for (int64_t k = 0; k < length; ++k) keys[k] = sort_key(row[k], descending);
  for (int64_t other = 0; other < length; ++other) {
    const SortKey<T> key = keys[other];
    for (int64_t k = 0; k < length; ++k) places[k] += key < keys[k] ? 1 : 0;
  }
  // Equal keys have counted the same place, and take those that follow it in turn.
  std::array<std::uint8_t, kShortRow<T>> taken{};
  std::array<std::uint8_t, kShortRow<T>> order;
  for (int64_t k = 0; k < length; ++k) order[places[k] + taken[places[k]]++] = static_cast<std::uint8_t>(k);
  std::copy(order.begin() + wanted.first, order.begin() + wanted.end, positions);
}

/// Orders rows of one length, one after another.
template <class T, class Word>
class RowRanker {
 public:
  RowRanker(int64_t length, Places wanted, bool descending)
      : length_(length),
        wanted_(wanted),
        descending_(descending),
        capacity_(wanted.end <= length / 32 ? std::min(length, (2 * wanted.end) + kBlock) : length),
        shortlist_(shortlister(data_type_of<T>(), descending, length, wanted.end)) {}

  /// How many items `rank` needs room for.
  int64_t room() const { return 2 * capacity_; }

  void rank(const T* row, Item<Word>* items, int64_t* positions) const {
    if (shortlist_ != nullptr && try_shortlist(row, items, positions)) return;
    if (length_ <= kShortRow<T>) return rank_by_counting(row, length_, wanted_, descending_, positions);
    for (int64_t k = 0; k < capacity_; ++k) items[k] = item_at(row, k);
    const int64_t count = capacity_ < length_ ? sift(row, items) : length_;
    order(items, items + capacity_, count, wanted_);
    for (int64_t place = wanted_.first; place < wanted_.end; ++place) {
      *positions++ = static_cast<int64_t>(items[place].position);
    }
  }

 private:
  static constexpr int64_t kBlock = 32;
  static constexpr int64_t kLongestShortlist = 256;

  Item<Word> item_at(const T* row, int64_t k) const { return {sort_key(row[k], descending_), static_cast<Word>(k)}; }

  bool try_shortlist(const T* row, Item<Word>* items, int64_t* positions) const {
    std::array<int64_t, kLongestShortlist> listed;
    const int64_t count = shortlist_(row, length_, wanted_.end, listed.data(), std::min(capacity_, kLongestShortlist));
    if (count == 0) return false;
    const int64_t places = wanted_.end - wanted_.first;
    if (count <= kShortRow<T>) {
      std::array<T, kShortRow<T>> values;
      for (int64_t k = 0; k < count; ++k) values[k] = row[listed[k]];
      rank_by_counting(values.data(), count, wanted_, descending_, positions);
      for (int64_t k = 0; k < places; ++k) positions[k] = listed[positions[k]];
      return true;
    }
    for (int64_t k = 0; k < count; ++k) items[k] = item_at(row, listed[k]);
    order(items, items + capacity_, count, wanted_);
    for (int64_t k = 0; k < places; ++k) positions[k] = static_cast<int64_t>(items[wanted_.first + k].position);
    return true;
  }

  /// True whenever one of a block may come before `bar`, NaN included. The loops vectorise.
  bool may_beat(const T* block, T bar) const {
    SortKey<T> beaten = 0;
    if (descending_) {
#pragma omp simd reduction(+ : beaten)
      for (int64_t k = 0; k < kBlock; ++k) beaten += block[k] <= bar ? 1 : 0;
    } else {
#pragma omp simd reduction(+ : beaten)
      for (int64_t k = 0; k < kBlock; ++k) beaten += block[k] >= bar ? 1 : 0;
    }
    return beaten < kBlock;
  }

  /// For few places of a long row. The items start full; whenever they are, the best are kept, and the worst of those
  /// is the bar that later elements must beat. Returns how many are held at the end.
  int64_t sift(const T* row, Item<Word>* items) const {
    int64_t count = capacity_;
    Item<Word> bar{};
    for (int64_t start = capacity_; start < length_; start += kBlock) {
      if (count + kBlock > capacity_) {
        order(items, items + capacity_, count, {0, wanted_.end});
        count = wanted_.end;
        bar = items[count - 1];
      }
      if (start + kBlock <= length_ && !may_beat(row + start, row[bar.position])) continue;
      for (int64_t k = start; k < std::min(start + kBlock, length_); ++k) {
        items[count] = item_at(row, k);
        count += items[count].key < bar.key ? 1 : 0;
      }
    }
    return count;
  }

  int64_t length_;
  Places wanted_;
  bool descending_;
  int64_t capacity_;
  Shortlister shortlist_;
};

template <class T, class Word>
void rank_rows(const KernelCall& call, const T* x) {
  const int64_t length = call.inputs[0].shape().back();
  const int64_t first = call.arg("first").as_int();
  const int64_t count = call.arg("count").as_int();
  const bool descending = call.arg("descending").as_bool();
  const int64_t cost = first + count <= length / 32 ? length : length * kCostPerElement;
  const RowRanker<T, Word> ranker(length, {first, first + count}, descending);
  const auto run = [&](int64_t begin, int64_t end, Item<Word>* items) {
    for (int64_t row = begin; row < end; ++row) {
      ranker.rank(x + (row * length), items, call.outputs[0].as<int64_t>() + (row * count));
    }
  };
  parallel_for_with_room<Item<Word>>(call.inputs[0].size() / length, grain_for(cost), ranker.room(), run);
}

void ranked_positions(const KernelCall& call) {
  const Dense x(call.inputs[0], compute_type(call.inputs[0].dtype()));
  visit_compute_type(x.view().dtype(), [&]<class T>() {
    if (std::in_range<std::uint32_t>(x.view().shape().back())) return rank_rows<T, SortKey<T>>(call, x.as<T>());
    rank_rows<T, std::uint64_t>(call, x.as<T>());
  });
}

NDOPS_CPU_KERNEL(ranked_positions, {.run = ranked_positions});

}  // namespace
}  // namespace ndops::cpu
