#include "blas/cuda/cusolver.h"
#include "cuda/backend.h"
#include "cuda/families.h"
#include "cuda/kernels/matrices.h"
#include "ops/compute_type.h"
#include "ops/factoriser.h"

namespace ndops::cuda {
namespace {

/// The batched routines are meant for small matrices; a large one fills the card by itself.
constexpr int64_t kLargestBatchedSide = 256;
/// Matrices for one call. It is the most blocks along a grid's second axis, and keeps workspace sizes within an int.
constexpr int64_t kLargestBatch = 65535;

/// Chooses between a call for the batch and one for each matrix.
template <class T>
class Card {
 public:
  explicit Card(Device device) : device_(device), solver_(device) {}

  template <class Job>
  void each(int64_t count, int64_t rows, int64_t columns, const Job& job) const {
    for_each_element(queue_of(device_), count, rows, columns, job);
  }

  void cholesky(const Matrices<T>& a, int* status) const {
    if (!is_batch(a)) return solver_.cholesky(a, status);
    const Scratch addresses = addresses_of(a);
    solver_.cholesky_batch(a, addresses.as<T*>(), status);
  }

  void lu(const Matrices<T>& a, int* swaps) const {
    if (!is_batch(a)) return solver_.lu(a, swaps);
    const Scratch addresses = addresses_of(a);
    solver_.lu_batch(a, addresses.as<T*>(), swaps);
  }

  void qr(const Matrices<T>& a, const Matrices<T>& scales, const Matrices<T>& q) const {
    if (is_batch(a)) {
      const Scratch addresses = addresses_of(a);
      const Scratch scale_addresses = addresses_of(scales);
      solver_.reflect_batch(a, addresses.as<T*>(), scale_addresses.as<T*>());
      each(q.count, 1, q.columns, jobs::MultiplyReflections<T>{a, scales, q});
    } else {
      solver_.reflect(a, scales);
      copy(a, q.first_columns(scales.columns));
      solver_.multiply_reflections(q, scales);
    }
  }

  void svd(const Matrices<T>& a, const Matrices<T>& values, const Matrices<T>& left,
           const Matrices<T>& right_transposed, int* status) const {
    if (!is_batch(a, blas::kLargestJacobiSide)) return solver_.svd(a, values, left, right_transposed, status);
    const ScratchMatrices<T> whole_left(a.count, a.rows, a.rows, device_);
    const ScratchMatrices<T> right(a.count, a.columns, a.columns, device_);
    solver_.svd_batch(a, values, whole_left, right, left.columns > 0, status);
    copy(whole_left, left);
    copy(right.transposed(), right_transposed);
  }

  void eigh(const Matrices<T>& a, const Matrices<T>& values, int* status) const {
    is_batch(a, blas::kLargestJacobiSide) ? solver_.eigh_batch(a, values, status) : solver_.eigh(a, values, status);
  }

  void substitute(const Matrices<T>& a, Triangle triangle, const Matrices<T>& x) const {
    if (!is_batch(a) || x.columns > kLargestBatch) return solver_.substitute(a, triangle, x);
    const Scratch addresses = addresses_of(a);
    const Scratch x_addresses = addresses_of(x);
    solver_.substitute_batch(addresses.as<T*>(), triangle, x, x_addresses.as<T*>());
  }

 private:
  static bool is_batch(const Matrices<T>& a, int64_t largest_side = kLargestBatchedSide) {
    return a.count > 1 && std::max(a.rows, a.columns) <= largest_side;
  }

  Scratch addresses_of(const Matrices<T>& a) const {
    Scratch addresses = Scratch::of<T*>(a.count, device_);
    each(a.count, 1, 1, jobs::ListAddresses<T>{a, addresses.as<T*>()});
    return addresses;
  }

  void copy(const Matrices<T>& from, const Matrices<T>& to) const {
    each(to.count, to.rows, to.columns, jobs::Load<T>{from, to});
  }

  Device device_;
  blas::DeviceSolver<T> solver_;
};

}  // namespace

void add_factorisation_kernels() {
  for_each_factorisation([](const char* name, auto step) {
    const auto run = [step](const KernelCall& call) {
      visit_real_type(call.inputs[0].dtype(), [&]<class T>() {
        const Card<T> card(call.device);
        const int64_t count = matrix_count(call);
        for (int64_t begin = 0; begin < count; begin += kLargestBatch) {
          step(Factoriser<T, Card<T>>(call, card, begin, std::min(begin + kLargestBatch, count)));
        }
      });
    };
    // Not replayable: some of cuSOLVER's routines wait for the device and choose their next step on the host.
    register_kernel(name, DeviceKind::kCuda, {.run = run});
  });
}

}  // namespace ndops::cuda
