// How a reduction is cut up depends on its shape and strides alone, so it gives the same bits on any number of threads.

#include <bit>
#include <cstdlib>
#include <limits>

#include "cpu/blocks.h"
#include "cpu/folds.h"
#include "cpu/map.h"
#include "cpu/registration.h"
#include "cpu/thread_rooms.h"
#include "cpu/threshold.h"
#include "ndops/array/parallel.h"
#include "ops/portable_kernels.h"

namespace ndops::cpu {
namespace {

constexpr int kIn = 0;
constexpr int kOut = 1;

constexpr int64_t kWidestBlock = 4096;

/// Each task reduces a block of neighbouring outputs (`across`) over a part of the reduced positions. Those are the
/// positions of `reduced`, times the innermost reduced axis, `along`.
template <class T>
class Reduction {
 public:
  Reduction(const ArrayView& x, const ArrayView& out, ReduceMode mode, Axes kept, Axes reduced)
      : x_(x),
        out_(out),
        folds_(folds_for<T>(mode)),
        kept_(std::move(kept)),
        reduced_(std::move(reduced)),
        length_(count_of(reduced_)),
        mode_(mode),
        along_(pop_axis(reduced_)),
        across_(pop_axis(kept_)) {
    const auto step = [](const Axis& axis) { return std::abs(axis.strides[kIn]); };
    const bool lies_across = step(across_) != 0 && step(across_) < step(along_);
    as_columns_ = across_.extent > 1 && (lies_across || along_.extent < kShortReduction);
    in_place_ = x.dtype() == data_type_of<T>() && (as_columns_ ? across_ : along_).strides[kIn] == 1;
    // Tiles that gather short rows are kept narrow, so that they take the rows whole.
    const int64_t gathered = lies_across ? kTileElements : kTileElements / along_.extent;
    const int64_t widest = in_place_ ? kWidestBlock : gathered;
    width_ =
        std::min(across_.extent, as_columns_ ? widest : std::clamp<int64_t>(kElementsPerThread / 2 / length_, 1, 512));
    blocks_across_ = ceil_div(across_.extent, width_);
    blocks_ = count_of(kept_) * blocks_across_;
    const int64_t shortest_part = std::max(kElementsPerThread / width_, kFoldedRows);
    // A power of two divides evenly between the usual numbers of threads.
    const int64_t most_parts = std::clamp<int64_t>(length_ / shortest_part, 1, ceil_div(kEnoughBlocks, blocks_));
    parts_ = static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(most_parts)));
  }

  void run() const {
    const Scratch partial = Scratch::of<Wide<T>>(parts_ > 1 ? blocks_ * parts_ * width_ : 0);
    parallel_for_with_room<Wide<T>>(
        blocks_ * parts_, grain_for(width_ * (length_ / parts_)), 2 * width_,
        [&](int64_t begin, int64_t end, Wide<T>* room) { run_tasks(begin, end, partial.as<Wide<T>>(), room); });
    for (int64_t block = 0; parts_ > 1 && block < blocks_; ++block) {
      Wide<T>* const totals = partial.as<Wide<T>>() + (block * parts_ * width_);
      const Block place = block_at(block);
      folds_for<Wide<T>>(mode_).columns(totals, totals + width_, width_, parts_ - 1, place.width);
      store(place, totals);
    }
  }

 private:
  struct Block {
    int64_t in;
    int64_t out;
    int64_t width;
  };

  Block block_at(int64_t block) const {
    const Cursor outer(kept_, block / blocks_across_);
    const int64_t first = block % blocks_across_ * width_;
    return {outer[kIn] + (first * across_.strides[kIn]), outer[kOut] + (first * across_.strides[kOut]),
            std::min(width_, across_.extent - first)};
  }

  const std::byte* input_at(int64_t offset) const { return x_.as<std::byte>() + (offset * size_of(x_.dtype())); }

  /// Calls `visit(offset, count)` for runs of at most `longest` along the innermost reduced axis.
  template <class Visit>
  void for_each_run(int64_t begin, int64_t end, int64_t longest, const Visit& visit) const {
    Cursor outer(reduced_, begin / along_.extent);
    for (int64_t at = begin % along_.extent; begin < end;) {
      const int64_t count = std::min({end - begin, along_.extent - at, longest});
      visit(outer[kIn] + (at * along_.strides[kIn]), count);
      begin += count;
      if ((at += count) < along_.extent) continue;
      at = 0;
      outer.next();
    }
  }

  void run_tasks(int64_t begin, int64_t end, Wide<T>* partial, Wide<T>* room) const {
    BlockReader reader;
    reader.reset(x_.dtype(), data_type_of<T>());
    for (int64_t task = begin; task < end; ++task) {
      const Block block = block_at(task / parts_);
      const int64_t part = task % parts_;
      const int64_t first = part * (length_ / parts_);
      const int64_t last = part + 1 == parts_ ? length_ : first + (length_ / parts_);
      if (as_columns_ && length_ <= kFoldedRows && has_plain_output()) {
        fold_into_output(block, reader);
        continue;
      }
      Wide<T>* const totals = parts_ > 1 ? partial + (task * width_) : room;
      std::fill_n(totals, block.width, folds_.identity);
      if (as_columns_) {
        fold_as_columns(block, first, last, reader, totals, reinterpret_cast<T*>(room + width_));
      } else {
        fold_as_rows(block, first, last, reader, totals);
      }
      if (parts_ == 1) store(block, totals);
    }
  }

  void fold_as_rows(const Block& block, int64_t first, int64_t last, BlockReader& reader, Wide<T>* totals) const {
    for_each_run(first, last, in_place_ ? length_ : kTileElements, [&](int64_t offset, int64_t count) {
      if (in_place_)
        return folds_.rows(totals, x_.as<T>() + block.in + offset, across_.strides[kIn], block.width, count);
      for (int64_t k = 0; k < block.width; ++k) {
        const std::byte* const row = input_at(block.in + (k * across_.strides[kIn]) + offset);
        const auto* const dense = static_cast<const T*>(reader.read(row, {0, along_.strides[kIn]}, 1, count));
        totals[k] = folds_.combine(totals[k], folds_.row(dense, count));
      }
    });
  }

  int64_t tallest_run(const Block& block) const {
    return in_place_ ? kFoldedRows : std::min(kFoldedRows, kTileElements / block.width);
  }

  void fold_run_of_rows(const Block& block, int64_t offset, int64_t rows, BlockReader& reader, T* into) const {
    const void* source = input_at(block.in + offset);
    if (!in_place_) source = reader.read(source, {along_.strides[kIn], across_.strides[kIn]}, rows, block.width);
    folds_.columns(into, static_cast<const T*>(source), in_place_ ? along_.strides[kIn] : block.width, rows,
                   block.width);
  }

  void fold_as_columns(const Block& block, int64_t first, int64_t last, BlockReader& reader, Wide<T>* totals,
                       T* recent) const {
    int64_t pending = 0;
    for_each_run(first, last, tallest_run(block), [&](int64_t offset, int64_t rows) {
      if (pending == 0) std::fill_n(recent, block.width, folds_.identity);
      fold_run_of_rows(block, offset, rows, reader, recent);
      if ((pending += rows) < kFoldedRows) return;
      folds_.merge(totals, recent, block.width);
      pending = 0;
    });
    if (pending > 0) folds_.merge(totals, recent, block.width);
  }

  bool has_plain_output() const { return out_.dtype() == data_type_of<T>() && across_.strides[kOut] == 1; }

  /// Short columns need no wider totals.
  void fold_into_output(const Block& block, BlockReader& reader) const {
    T* const results = out_.as<T>() + block.out;
    std::fill_n(results, block.width, folds_.identity);
    for_each_run(0, length_, tallest_run(block),
                 [&](int64_t offset, int64_t rows) { fold_run_of_rows(block, offset, rows, reader, results); });
    for (int64_t k = 0; mode_ == ReduceMode::kMean && k < block.width; ++k) results[k] /= static_cast<T>(length_);
  }

  void store(const Block& block, Wide<T>* totals) const {
    for (int64_t k = 0; mode_ == ReduceMode::kMean && k < block.width; ++k) totals[k] /= static_cast<Wide<T>>(length_);
    if (has_plain_output()) {
      std::transform(totals, totals + block.width, out_.as<T>() + block.out,
                     [](Wide<T> total) { return static_cast<T>(total); });
      return;
    }
    const int bytes = size_of(out_.dtype());
    BlockReader narrowing;
    narrowing.reset(data_type_of<Wide<T>>(), out_.dtype());
    for (int64_t k = 0; k < block.width; k += kTileElements) {
      const int64_t count = std::min(kTileElements, block.width - k);
      block_copier(bytes)(out_.as<std::byte>() + ((block.out + (k * across_.strides[kOut])) * bytes),
                          {0, across_.strides[kOut]}, narrowing.read(totals + k, {0, 1}, 1, count), {0, 1}, 1, count);
    }
  }

  const ArrayView& x_;
  const ArrayView& out_;
  const Folds<T>& folds_;
  Axes kept_;
  Axes reduced_;
  int64_t length_;
  ReduceMode mode_;
  Axis along_;
  Axis across_;
  bool as_columns_;
  bool in_place_;
  int64_t width_;
  int64_t blocks_across_;
  int64_t blocks_;
  int64_t parts_;
};

void reduce(const KernelCall& call) {
  const ArrayView& x = call.inputs[0];
  const ArrayView& out = call.outputs[0];
  const auto mode = static_cast<ReduceMode>(call.arg("mode").as_int());
  if (x.size() == 0) {
    double value = reduction_of_nothing(mode, out.dtype());
    const ShapeInfo number(kFloat64, {});
    copy(out, {&value, &number});
    return;
  }
  ReductionAxes axes = reduction_axes(x, out, call.arg("axes").as_ints());
  visit_compute_type(compute_type(x.dtype()), [&]<class T>() {
    Reduction<T>(x, out, mode, std::move(axes.kept), std::move(axes.reduced)).run();
  });
}

NDOPS_CPU_KERNEL(reduce, {.run = reduce, .strided_inputs = true, .strided_outputs = true, .takes_halves = true});

}  // namespace
}  // namespace ndops::cpu
