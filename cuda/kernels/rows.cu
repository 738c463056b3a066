// A group of threads takes a row through all its passes, so that it is read from memory once. A row is a list of
// values that `map` changes and `fold` combines; one kind keeps them in registers, and the other reads them again.

#include "cuda/kernels/folds.cuh"

namespace ndops::cuda {
namespace {

/// out = function(value, gain, bias) for neighbouring elements, where the last two are 1 and 0 if they are null.
template <class T, int kCount, class Function>
NDOPS_DEVICE void write_pack(T* out, int64_t k, const Pack<Compute<T>, kCount>& values, const T* gain, const T* bias,
                             const Function& function) {
  using C = Compute<T>;
  Pack<T, kCount> gains = {};
  Pack<T, kCount> biases = {};
  if (gain != nullptr) gains = load_pack<kCount>(gain + k);
  if (bias != nullptr) biases = load_pack<kCount>(bias + k);
  Pack<T, kCount> result;
#pragma unroll
  for (int lane = 0; lane < kCount; ++lane) {
    result.values[lane] = rounded<T>(function(
        values.values[lane], gain != nullptr ? convert<C>(gains.values[lane]) : C(1), convert<C>(biases.values[lane])));
  }
  store_pack(out + k, result);
}

template <int kCount, class T, class Change>
NDOPS_DEVICE Pack<Compute<T>, kCount> read_pack(const T* first, const Change& change) {
  const Pack<T, kCount> pack = load_pack<kCount>(first);
  Pack<Compute<T>, kCount> values;
#pragma unroll
  for (int lane = 0; lane < kCount; ++lane) values.values[lane] = change(convert<Compute<T>>(pack.values[lane]));
  return values;
}

struct Unchanged {
  template <class C>
  NDOPS_DEVICE C operator()(C value) const {
    return value;
  }
};

/// For any length and alignment. Later passes find the row in the cache.
template <class T, class Change = Unchanged>
struct StreamedRow {
  using C = Compute<T>;

  NDOPS_DEVICE static StreamedRow at(const T* x, int64_t length, Group group) { return {x, length, group, {}}; }

  template <class Next>
  NDOPS_DEVICE auto map(const Next& next) const {
    const auto both = [first = change, next](C value) { return next(first(value)); };
    return StreamedRow<T, decltype(both)>{x, length, group, both};
  }

  template <class F, class Term = Unchanged>
  NDOPS_DEVICE C fold(C total, const Term& term = {}) const {
    for_each_in_row(x, length, is_vector_aligned(x), group,
                    [&](int64_t /*k*/, C value) { total = F::apply(total, term(change(value))); });
    return group.reduce(total, Combining<F>());
  }

  template <class Function>
  NDOPS_DEVICE void write(T* out, const T* gain, const T* bias, const Function& function) const {
    constexpr int kCount = kPerVector<T>;
    const bool is_aligned =
        is_vector_aligned(x) && is_vector_aligned(out) && is_vector_aligned(gain) && is_vector_aligned(bias);
    const int64_t whole = is_aligned ? length - (length % kCount) : 0;
    for (int64_t k = group.rank * kCount; k < whole; k += group.size * kCount) {
      write_pack(out, k, read_pack<kCount>(x + k, change), gain, bias, function);
    }
    for (int64_t k = whole + group.rank; k < length; k += group.size) {
      write_pack(out, k, read_pack<1>(x + k, change), gain, bias, function);
    }
  }

  const T* x;
  int64_t length;
  Group group;
  Change change;
};

/// For aligned rows of whole vectors, at most `kHeld` for each thread.
template <class T, int kHeld>
struct HeldRow {
  using C = Compute<T>;
  static constexpr int kCount = kPerVector<T>;

  /// Calls `visit(place in packs, place in the row)`.
  template <class Visit>
  NDOPS_DEVICE void for_each_pack(const Visit& visit) const {
#pragma unroll
    for (int k = 0; k < kHeld; ++k) {
      const int first = ((k * group.size) + group.rank) * kCount;
      if (first < length) visit(k, first);
    }
  }

  NDOPS_DEVICE static HeldRow at(const T* x, int64_t length, Group group) {
    HeldRow row{static_cast<int>(length), group, {}};
    // Loads that no branch parts are all under way at once.
#pragma unroll
    for (int k = 0; k < kHeld; ++k) {
      const int first = ((k * group.size) + group.rank) * kCount;
      row.packs[k] = read_pack<kCount>(x + (first < length ? first : 0), Unchanged());
    }
    return row;
  }

  template <class Next>
  NDOPS_DEVICE HeldRow map(const Next& next) const {
    HeldRow row = *this;
#pragma unroll
    for (int k = 0; k < kHeld * kCount; ++k) {
      row.packs[k / kCount].values[k % kCount] = next(packs[k / kCount].values[k % kCount]);
    }
    return row;
  }

  template <class F, class Term = Unchanged>
  NDOPS_DEVICE C fold(C total, const Term& term = {}) const {
    for_each_pack([&](int k, int /*first*/) {
#pragma unroll
      for (int lane = 0; lane < kCount; ++lane) total = F::apply(total, term(packs[k].values[lane]));
    });
    return group.reduce(total, Combining<F>());
  }

  template <class Function>
  NDOPS_DEVICE void write(T* out, const T* gain, const T* bias, const Function& function) const {
    for_each_pack([&](int k, int first) { write_pack(out, first, packs[k], gain, bias, function); });
  }

  int length;
  Group group;
  Pack<C, kCount> packs[kHeld];
};

/// One instruction, which passes over NaN. A row that has one gets it back from its sum.
struct Larger {
  template <class C>
  NDOPS_DEVICE static C apply(C a, C b) {
    return std::fmax(a, b);
  }
};

template <class T>
struct Softmax {
  using C = Compute<T>;

  template <class Row>
  NDOPS_DEVICE void apply(const Row& row, const T* /*x*/, T* out) const {
    const C top = row.template fold<Larger>(kLowest<C>);
    if (logarithm) {
      const C offset = std::log(row.template fold<functors::Add>(0, [top](C x) { return std::exp(x - top); }));
      row.write(out, nullptr, nullptr, [=](C x, C /*gain*/, C /*bias*/) { return (x - top) - offset; });
    } else {
      const auto powers = row.map([top](C x) { return std::exp(x - top); });
      const C scale = 1 / powers.template fold<functors::Add>(0);
      powers.write(out, nullptr, nullptr, [scale](C x, C /*gain*/, C /*bias*/) { return x * scale; });
    }
  }

  bool logarithm;
};

template <class T>
struct LayerNorm {
  using C = Compute<T>;

  template <class Row>
  NDOPS_DEVICE void apply(const Row& row, const T* x, T* out) const {
    const auto shifted = row.map([first = convert<C>(x[0])](C value) { return value - first; });
    const C count = static_cast<C>(row.length);
    const C mean = shifted.template fold<functors::Add>(0) / count;
    const auto centred = shifted.map([mean](C value) { return value - mean; });
    const C variance = (centred.template fold<functors::Add>(0, [](C value) { return value * value; }) / count) +
                       static_cast<C>(epsilon);
    const C scale = variance == 0 ? 0 : 1 / std::sqrt(variance);
    centred.write(out, gains, biases, [scale](C value, C gain, C bias) { return (value * scale * gain) + bias; });
  }

  const T* gains;
  const T* biases;
  double epsilon;
};

template <class T, class Row, class Op>
struct OnRows {
  NDOPS_DEVICE void operator()(int64_t task, Group group) const {
    const T* const x = static_cast<const T*>(job.x) + (task * job.length);
    op.apply(Row::at(x, job.length, group), x, static_cast<T*>(job.out) + (task * job.length));
  }

  RowsJob job;
  Op op;
};

template <class T, class Op>
void launch_rows(const Queue& queue, const RowsJob& job, const Op& op, bool are_others_aligned) {
  const auto launch = [&]<class Row>() { launch_groups(queue, job.rows, job.group_size, OnRows<T, Row, Op>{job, op}); };
  const int64_t per_thread = (job.length - 1) / (job.group_size * kPerVector<T>)+1;
  // float64 is bound by its arithmetic.
  if constexpr (!std::is_same_v<T, double>) {
    if (are_others_aligned && is_vector_aligned(job.x) && is_vector_aligned(job.out) &&
        job.length % kPerVector<T> == 0) {
      if (per_thread <= 2) return launch.template operator()<HeldRow<T, 2>>();
      if (per_thread <= 4) return launch.template operator()<HeldRow<T, 4>>();
      if (per_thread <= 8) return launch.template operator()<HeldRow<T, 8>>();
    }
  }
  launch.template operator()<StreamedRow<T>>();
}

}  // namespace

void softmax(const Queue& queue, const RowsJob& job, bool logarithm) {
  visit_floating_type(job.dtype, [&]<class T>() { launch_rows<T>(queue, job, Softmax<T>{logarithm}, true); });
}

void layer_norm(const Queue& queue, const RowsJob& job, const void* gain, const void* bias, double epsilon) {
  visit_floating_type(job.dtype, [&]<class T>() {
    launch_rows<T>(queue, job, LayerNorm<T>{static_cast<const T*>(gain), static_cast<const T*>(bias), epsilon},
                   is_vector_aligned(gain) && is_vector_aligned(bias));
  });
}

}  // namespace ndops::cuda
