// Kernels that move or make elements.

#include "cuda/kernels/map.cuh"
#include "ops/philox.h"

namespace ndops::cuda {
namespace {

struct Identity {
  template <class T>
  NDOPS_DEVICE static T apply(T x) {
    return x;
  }
};

struct Blend {
  template <class Flag, class T>
  NDOPS_DEVICE static T apply(Flag condition, T x, T y) {
    return condition != 0 ? x : y;
  }
};

constexpr int kTileSide = 32;

/// A block reads a tile along the input's contiguous axis and writes it along the output's.
template <class Word>
struct Transpose {
  struct Tile {
    Word values[kTileSide][kTileSide + 1];  // the spare column spreads a column over the memory banks
  };

  NDOPS_DEVICE void operator()(int64_t task, Group group) const {
    const int64_t first_column = split_off(task, (job.columns + kTileSide - 1) / kTileSide) * kTileSide;
    const int64_t first_row = split_off(task, (job.rows + kTileSide - 1) / kTileSide) * kTileSide;
    const auto offsets = job.matrices(task);
    Word* const out = static_cast<Word*>(job.out) + offsets.of[0] + (first_row * job.out_row_stride) + first_column;
    const Word* const in =
        static_cast<const Word*>(job.in) + offsets.of[1] + first_row + (first_column * job.in_column_stride);
    Tile& tile = group.shared<Tile>();
    const int lane = group.rank % kTileSide;
    for (int k = group.rank / kTileSide; k < kTileSide; k += kBlockSize / kTileSide) {
      if (first_row + lane < job.rows && first_column + k < job.columns) {
        tile.values[k][lane] = in[lane + (k * job.in_column_stride)];
      }
    }
    group.sync();
    for (int k = group.rank / kTileSide; k < kTileSide; k += kBlockSize / kTileSide) {
      if (first_row + k < job.rows && first_column + lane < job.columns) {
        out[(k * job.out_row_stride) + lane] = tile.values[lane][k];
      }
    }
    group.sync();
  }

  TransposeJob job;
};

struct Fill {
  NDOPS_DEVICE void operator()(int64_t k) const { store(out, dtype, k, value); }
  void* out;
  DataType dtype;
  double value;
};

struct Iota {
  NDOPS_DEVICE void operator()(int64_t k) const { out[k] = k; }
  int64_t* out;
};

template <class T>
struct Random {
  NDOPS_DEVICE void operator()(int64_t block) const {
    const auto values = philox_block<T>(key, block, distribution);
    for (int k = 0; k < kPerVector<T> && (block * kPerVector<T>)+k < count; ++k)
      out[(block * kPerVector<T>)+k] = values[k];
  }
  const int64_t* key;
  Distribution distribution;
  T* out;
  int64_t count;
};

/// The conversions that mixed precision and masks make all the time.
template <class To, class From>
constexpr bool kConvertsVectors =
    !std::is_same_v<To, From> && std::is_floating_point_v<Compute<To>> &&
    (std::is_floating_point_v<Compute<From>> || std::is_same_v<From, bool> || std::is_same_v<From, std::uint8_t>);

}  // namespace

void map_functor(const Queue& queue, Functor functor, DataType dtype, const MapJob& job) {
  visit_functor(functor, [&]<class F>() { map_with<F>(queue, dtype, job); });
}

int functor_vector_length(Functor functor, DataType dtype) {
  int length = 1;
  visit_functor(functor, [&]<class F>() {
    if (!kIsSlow<F> && (!F::kRealOnly || is_floating(dtype))) length = kVectorBytes / size_of(dtype);
  });
  return length;
}

void map_blend(const Queue& queue, const MapJob& job) {
  if (job.in_vectors) {
    visit_word_type(size_of(job.types[0]), [&]<class Word>() {
      launch_each(queue, job.index.count, MapVectors<Blend, kPerVector<Word>, Word, std::uint8_t, Word, Word>{job});
    });
  } else {
    visit_compute_type(compute_type(job.types[0]),
                       [&]<class T>() { launch_each(queue, job.index.count, MapElements<Blend, bool, T, T>{job}); });
  }
}

int copy_vector_length(DataType to, DataType from) {
  const bool has_kernel = to == from || (is_floating(to) && (is_floating(from) || from == kBool || from == kUInt8));
  return has_kernel ? kVectorBytes / std::max(size_of(to), size_of(from)) : 1;
}

void map_copy(const Queue& queue, const MapJob& job) {
  const int64_t count = job.index.count;
  if (job.types[0] == job.types[1]) {
    visit_word_type(size_of(job.types[0]), [&]<class Word>() {
      MapJob words = job;
      words.types[0] = words.types[1] = kTypeOf<Word>;
      if (job.in_vectors) {
        launch_each(queue, count, MapVectors<Identity, kPerVector<Word>, Word, Word>{words});
      } else {
        launch_each(queue, count, MapElements<Identity, Word>{words});
      }
    });
  } else if (job.in_vectors) {
    visit_floating_type(job.types[0], [&]<class To>() {
      visit_type(job.types[1], [&]<class From>() {
        if constexpr (kConvertsVectors<To, From>) {
          launch_each(queue, count, MapVectors<Identity, std::min(kPerVector<To>, kPerVector<From>), To, From>{job});
        }
      });
    });
  } else {
    visit_compute_type(conversion_type(job.types[0], job.types[1]),
                       [&]<class T>() { launch_each(queue, count, MapElements<Identity, T>{job}); });
  }
}

void transpose(const Queue& queue, const TransposeJob& job) {
  const int64_t tiles =
      job.matrices.count * ((job.rows + kTileSide - 1) / kTileSide) * ((job.columns + kTileSide - 1) / kTileSide);
  visit_word_type(job.element_bytes,
                  [&]<class Word>() { launch_groups(queue, tiles, kBlockSize, Transpose<Word>{job}); });
}

void fill(const Queue& queue, void* out, DataType dtype, int64_t count, double value) {
  launch_each(queue, count, Fill{out, dtype, value});
}

void iota(const Queue& queue, int64_t* out, int64_t count) { launch_each(queue, count, Iota{out}); }

void philox(const Queue& queue, const int64_t* key, Distribution distribution, void* out, DataType dtype,
            int64_t count) {
  visit_real_type(dtype, [&]<class T>() {
    launch_each(queue, (count + kPerVector<T> - 1) / kPerVector<T>,
                Random<T>{key, distribution, static_cast<T*>(out), count});
  });
}

}  // namespace ndops::cuda
