#pragma once

#include <algorithm>

#include "ndops/ops/kernel.h"
#include "ops/matrix_jobs.h"

namespace ndops {

/// Temporary column-major matrices, which is how the vendors' routines want them.
template <class T>
class ScratchMatrices : public Matrices<T> {
 public:
  ScratchMatrices(int64_t matrix_count, int64_t height, int64_t width, Device device)
      : Matrices<T>{nullptr, matrix_count, height, width, 1, height, height * width},
        memory_(Scratch::of<T>(checked_multiply(matrix_count, height * width), device)) {
    this->data = memory_.as<T>();
  }

 private:
  Scratch memory_;
};

/// The kernels of the factorisations, for the matrices [begin, end) of a call. They are written once so that every
/// device fails, and chooses signs, in the same way. A Machine has `each(count, rows, columns, job)`, which runs one of
/// ops/matrix_jobs.h, and the routines of blas::Lapack.
template <class T, class Machine>
class Factoriser {
 public:
  Factoriser(const KernelCall& call, const Machine& machine, int64_t begin, int64_t end)
      : call_(call),
        machine_(machine),
        begin_(begin),
        count_(end - begin),
        flags_(Scratch::of<int>(2 * count_, call.device)),
        failures_{flags_.as<int>(), flags_.as<int>() + count_},
        a_(matrices_in(call.inputs[0])) {
    machine_.each(count_, 1, 1, jobs::ClearFailures{failures_});
  }

  void cholesky() const {
    const ScratchMatrices<T> work = scratch(a_.rows, a_.rows);
    load(a_, work, true);
    machine_.cholesky(work, failures_.status);
    store(work, matrices_in(call_.outputs[0]), {}, true);
  }

  void lu() const {
    const int64_t size = a_.rows;
    const ScratchMatrices<T> work = scratch(size, size);
    const Scratch swaps = Scratch::of<int>(count_ * size, call_.device);
    load(a_, work);
    machine_.lu(work, swaps.as<int>());
    store(work, matrices_in(call_.outputs[0]));
    const auto order_rows = [&]<class Index>(Index* order) {
      machine_.each(count_, 1, 1, jobs::ApplySwaps<Index>{swaps.as<int>(), order + (begin_ * size), size});
    };
    const ArrayView& order = call_.outputs[1];
    order.dtype() == kInt32 ? order_rows(order.as<std::int32_t>()) : order_rows(order.as<int64_t>());
  }

  void qr() const {
    const Matrices<T> q_out = matrices_in(call_.outputs[0]);
    if (a_.columns == 0) return for_all(q_out, jobs::SetIdentity<T>{q_out});
    const int64_t rank = std::min(a_.rows, a_.columns);
    const ScratchMatrices<T> work = scratch(a_.rows, a_.columns);
    const ScratchMatrices<T> q = scratch(q_out.rows, q_out.columns);
    const ScratchMatrices<T> signs = scratch(1, q.columns);
    load(a_, work);
    machine_.qr(work, scratch(1, rank), q);
    if (q.columns > rank) for_all(signs, jobs::SignOfLargest<T>{q, signs});
    machine_.each(count_, 1, rank, jobs::SignOfDiagonal<T>{work, signs});
    store(q, q_out, signs);
    store(work.transposed(), matrices_in(call_.outputs[1]).transposed(), signs, true);
  }

  /// A wide matrix is factorised as its transpose, because cuSOLVER takes only tall ones.
  void svd() const {
    const bool is_wide = a_.rows < a_.columns;
    const bool has_vectors = call_.outputs.size() > 1;
    const Matrices<T> tall = is_wide ? a_.transposed() : a_;
    const Matrices<T> left_out = has_vectors ? matrices_in(call_.outputs[is_wide ? 2 : 1]) : Matrices<T>{};
    if (tall.columns == 0) return for_all(left_out, jobs::SetIdentity<T>{left_out});
    const Matrices<T> values = rows_in(call_.outputs[0]);
    const ScratchMatrices<T> work = scratch(tall.rows, tall.columns);
    const ScratchMatrices<T> left = scratch(tall.rows, left_out.columns);
    const ScratchMatrices<T> right_transposed = scratch(tall.columns, has_vectors ? tall.columns : 0);
    const ScratchMatrices<T> signs = scratch(1, left.columns);
    load(tall, work);
    machine_.svd(work, values, left, right_transposed, failures_.status);
    store(values, values);
    if (!has_vectors) return;
    const Matrices<T> right = right_transposed.transposed();
    if (left.columns > right.columns) for_all(signs, jobs::SignOfLargest<T>{left, signs});
    machine_.each(count_, 1, right.columns, jobs::SignOfLargest<T>{right, signs});
    store(left, left_out, signs);
    store(right, matrices_in(call_.outputs[is_wide ? 1 : 2]), signs);
  }

  void eigh() const {
    const Matrices<T> values = rows_in(call_.outputs[0]);
    const ScratchMatrices<T> work = scratch(a_.rows, a_.rows);
    const ScratchMatrices<T> signs = scratch(1, a_.rows);
    load(a_, work, true);
    machine_.eigh(work, values, failures_.status);
    store(values, values);
    for_all(signs, jobs::SignOfLargest<T>{work, signs});
    store(work, matrices_in(call_.outputs[1]), signs);
  }

  void substitute() const {
    const Triangle triangle{call_.args[0].as_bool(), call_.args[1].as_bool(), call_.args[2].as_bool()};
    const Matrices<T> x = matrices_in(call_.outputs[0]);
    for_all(x, jobs::Load<T>{matrices_in(call_.inputs[1]), x});
    machine_.substitute(a_, triangle, x);
    if (triangle.unit_diagonal) return;
    machine_.each(count_, a_.rows, 1, jobs::FindZeroOnDiagonal<T>{a_, failures_});
    store(x, x);
  }

 private:
  Matrices<T> row_major(const ArrayView& view, int64_t rows) const {
    const int64_t columns = view.shape().back();
    return {view.as<T>() + (begin_ * rows * columns), count_, rows, columns, columns, 1, rows * columns};
  }
  Matrices<T> matrices_in(const ArrayView& view) const { return row_major(view, view.shape()[view.rank() - 2]); }
  Matrices<T> rows_in(const ArrayView& view) const { return row_major(view, 1); }
  ScratchMatrices<T> scratch(int64_t rows, int64_t columns) const { return {count_, rows, columns, call_.device}; }

  template <class Job>
  void for_all(const Matrices<T>& range, const Job& job) const {
    machine_.each(count_, range.rows, range.columns, job);
  }
  void load(const Matrices<T>& from, const Matrices<T>& to, bool symmetric = false) const {
    for_all(from, jobs::FindNonFinite<T>{from, failures_});
    for_all(from, jobs::Load<T>{from, to, failures_, symmetric});
  }
  void store(const Matrices<T>& from, const Matrices<T>& to, const Matrices<T>& column_signs = {},
             bool lower_only = false) const {
    for_all(to, jobs::Store<T>{from, to, failures_, column_signs, lower_only});
  }

  const KernelCall& call_;
  const Machine& machine_;
  int64_t begin_;
  int64_t count_;
  Scratch flags_;
  jobs::Failures failures_;
  Matrices<T> a_;
};

/// How many matrices a call has.
inline int64_t matrix_count(const KernelCall& call) {
  return element_count(call.inputs[0].shape().first(call.inputs[0].rank() - 2));
}

/// Calls `add(op_name, step)` for each op that a Factoriser computes; `step(factoriser)` runs it.
template <class Add>
void for_each_factorisation(const Add& add) {
  add("cholesky", [](const auto& factoriser) { factoriser.cholesky(); });
  add("lu", [](const auto& factoriser) { factoriser.lu(); });
  add("qr", [](const auto& factoriser) { factoriser.qr(); });
  add("svd", [](const auto& factoriser) { factoriser.svd(); });
  add("eigh", [](const auto& factoriser) { factoriser.eigh(); });
  add("triangular_substitution", [](const auto& factoriser) { factoriser.substitute(); });
}

}  // namespace ndops
