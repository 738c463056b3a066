#include "cpu/blocks.h"

#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/blocks.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/runs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ndops::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR
/// Turns 16 bytes of as many rows as a vector has lanes into whole vectors. No shuffle crosses a vector's halves.
template <class D, class Word>
HWY_INLINE void transpose_piece(D d, Word* to, int64_t to_row, const Word* from, int64_t from_row) {
  constexpr int kSide = 16 / sizeof(Word);
  const hn::Full128<Word> half;
  const auto row = [&](int k) HWY_ATTR {
    const auto low = hn::LoadU(half, from + (k * from_row));
    if constexpr (hn::MaxLanes(D()) == kSide) {
      return low;
    } else {
      return hn::Combine(d, hn::LoadU(half, from + ((k + kSide) * from_row)), low);
    }
  };
  const auto store_both = [&](int k, auto a, auto b) HWY_ATTR {
    hn::StoreU(hn::InterleaveLower(d, a, b), d, to + (k * to_row));
    hn::StoreU(hn::InterleaveUpper(d, a, b), d, to + ((k + 1) * to_row));
  };
  if constexpr (kSide == 2) {
    store_both(0, row(0), row(1));
  } else {
    const auto a = row(0);
    const auto b = row(1);
    const auto c = row(2);
    const auto e = row(3);
    store_both(0, hn::InterleaveLower(d, a, c), hn::InterleaveLower(d, b, e));
    store_both(2, hn::InterleaveUpper(d, a, c), hn::InterleaveUpper(d, b, e));
  }
}

/// to[row * to_row + column] = from[column * from_row + row], if the block is large enough for a piece. It goes by
/// squares of whole cache lines, since rows whose distance is a power of two soon evict each other.
template <int kBytes, class Word>
bool try_transposing(Word* to, int64_t to_row, const Word* from, int64_t from_row, int64_t rows, int64_t columns) {
  const hn::CappedTag<Word, kBytes / sizeof(Word)> d;
  constexpr int64_t kTall = 16 / sizeof(Word);
  constexpr int64_t kWide = hn::MaxLanes(d);
  constexpr int64_t kSquare = kCacheLine / sizeof(Word);
  if (rows < kTall || columns < kWide) return false;
  // The processor foresees reads along a row, but not the step to the next rows.
  const bool has_distant_rows = from_row > rows;
  for (int64_t left = 0; left < columns; left += kSquare) {
    for (int64_t top = 0; top < rows; top += kSquare) {
      for (int64_t next = left; next < std::min(left + kSquare, columns); next += kWide) {
        const int64_t column = std::min(next, columns - kWide);
        const Word* const source = from + (column * from_row);
        if (has_distant_rows && column + kSquare + kWide <= columns) {
          for (int64_t k = 0; k < kWide; ++k) __builtin_prefetch(source + ((kSquare + k) * from_row) + top, 0, 2);
        }
        if (top + kSquare <= rows) {
#pragma GCC unroll 4
          for (int64_t k = 0; k < kSquare; k += kTall) {
            transpose_piece(d, to + ((top + k) * to_row) + column, to_row, source + top + k, from_row);
          }
          continue;
        }
        for (int64_t k = top; k < rows; k += kTall) {
          const int64_t row = std::min(k, rows - kTall);
          transpose_piece(d, to + (row * to_row) + column, to_row, source + row, from_row);
        }
      }
    }
  }
  return true;
}
#endif

template <class Word>
void copy_block(void* destination, Pitch to_pitch, const void* source, Pitch from_pitch, int64_t rows,
                int64_t columns) {
  auto* const to = static_cast<Word*>(destination);
  const auto* const from = static_cast<const Word*>(source);
  // The inner loop should run along the destination, unless that is very short.
  const bool lies_in_columns = to_pitch.row == 1 && to_pitch.column != 1 && rows >= 4;
  if (rows > 1 && (lies_in_columns || (columns < 4 && rows >= 8 * columns))) {
    std::swap(rows, columns);
    to_pitch = {to_pitch.column, to_pitch.row};
    from_pitch = {from_pitch.column, from_pitch.row};
  }
  const auto each_row = [&](const auto& copy_row) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row) copy_row(to + (row * to_pitch.row), from + (row * from_pitch.row));
  };
  if (to_pitch.column == 1 && from_pitch.column == 1) {
    return each_row([&](Word* out, const Word* in) HWY_ATTR { copy_run(out, in, columns * sizeof(Word)); });
  }
  if (to_pitch.column == 1 && from_pitch.column == 0) {
    const hn::CappedTag<Word, 8> d;
    const auto lanes = static_cast<int64_t>(hn::Lanes(d));
    return each_row([&](Word* out, const Word* in) HWY_ATTR {
      if (lanes == 1 || columns < lanes) return static_cast<void>(std::fill_n(out, columns, *in));
      const auto value = hn::Set(d, *in);
      for (int64_t k = 0; k < columns - lanes; k += lanes) hn::StoreU(value, d, out + k);
      hn::StoreU(value, d, out + columns - lanes);
    });
  }
#if HWY_TARGET != HWY_SCALAR
  if constexpr (sizeof(Word) >= 4) {
    if (to_pitch.column == 1 && from_pitch.row == 1 &&
        (try_transposing<32>(to, to_pitch.row, from, from_pitch.column, rows, columns) ||
         try_transposing<16>(to, to_pitch.row, from, from_pitch.column, rows, columns))) {
      return;
    }
  }
#endif
  each_row([&](Word* HWY_RESTRICT out, const Word* HWY_RESTRICT in) HWY_ATTR {
    for (int64_t k = 0; k < columns; ++k) out[k * to_pitch.column] = in[k * from_pitch.column];
  });
}

template <class To, class From>
void convert_row(void* to, const void* from, int64_t count) {
  // Loops over bool don't vectorise, but those over its byte do.
  using Out = std::conditional_t<std::is_same_v<To, bool>, std::uint8_t, To>;
  using In = std::conditional_t<std::is_same_v<From, bool>, std::uint8_t, From>;
  Out* HWY_RESTRICT const out = static_cast<Out*>(to);
  const In* HWY_RESTRICT const in = static_cast<const In*>(from);
  for (int64_t k = 0; k < count; ++k) out[k] = static_cast<Out>(convert<To>(in[k]));
}

CopyBlock find_copier(int element_bytes) {
  if (element_bytes == 4) return copy_block<std::uint32_t>;
  if (element_bytes == 8) return copy_block<std::uint64_t>;
  return element_bytes == 2 ? copy_block<std::uint16_t> : copy_block<std::uint8_t>;
}

ConvertRow find_converter(DataType to, DataType from) {
  const bool widens = compute_type(to) == to;
  return visit_compute_type(widens ? to : from, [&]<class Compute>() {
    return visit_type(widens ? from : to, [&]<class Stored>() -> ConvertRow {
      return widens ? convert_row<Compute, Stored> : convert_row<Stored, Compute>;
    });
  });
}

void stream(void* to, const void* from, std::size_t bytes) { stream_run(to, from, bytes); }

}  // namespace
}  // namespace ndops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ndops::cpu {

HWY_EXPORT(find_copier);
HWY_EXPORT(find_converter);
HWY_EXPORT(stream);

CopyBlock block_copier(int element_bytes) { return NDOPS_DISPATCH(find_copier)(element_bytes); }

ConvertRow row_converter(DataType to, DataType from) {
  return to == from ? nullptr : NDOPS_DISPATCH(find_converter)(to, from);
}

void stream_bytes(void* to, const void* from, std::size_t bytes) { NDOPS_DISPATCH(stream)(to, from, bytes); }
void end_streaming() { hwy::FlushStream(); }

}  // namespace ndops::cpu
#endif
