// Prefix beam search for CTC (Hannun and others, 2014). Probabilities are logarithms, in float64.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <vector>

#include "array/memory_ceiling.h"
#include "cpu/registration.h"
#include "ndops/array/parallel.h"
#include "ops/compute_type.h"

namespace ndops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int64_t kNone = -1;

double log_of_sum(double a, double b) {
  if (a == -kInfinity || b == -kInfinity) return a == -kInfinity ? b : a;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

void normalize(std::span<double> logits) {
  const double largest = *std::ranges::max_element(logits);
  double total = 0;
  for (const double logit : logits) total += std::exp(logit - largest);
  const double shift = std::log(total);
  for (double& logit : logits) logit = (logit - largest) - shift;
}

class BeamSearch {
 public:
  struct Beam {
    int64_t prefix;
    double in_blank;  ///< Of the alignments that end in a blank.
    double in_label;  ///< Of the others.
    double total;
  };

  BeamSearch(int64_t blank, int64_t width) : blank_(blank), width_(width) {}

  /// Best first.
  const std::vector<Beam>& beams() const { return beams_; }

  std::vector<int64_t> labels_of(const Beam& beam) const {
    std::vector<int64_t> labels;
    for (int64_t at = beam.prefix; at != 0; at = prefixes_[at].parent) labels.push_back(prefixes_[at].label);
    std::ranges::reverse(labels);
    return labels;
  }

  void advance(std::span<const double> frame) {
    const int64_t classes = std::ssize(frame);
    require_room(classes);
    score(frame);
    std::vector<Beam> next;
    for (const int64_t candidate : best_candidates()) {
      const int64_t beam = candidate / classes;
      const int64_t label = candidate % classes;
      const double total = scores_[candidate];
      next.push_back(label == blank_ ? unchanged_[beam]
                                     : Beam{extended(beams_[beam].prefix, label), -kInfinity, total, total});
    }
    for (const Beam& beam : beams_) prefixes_[beam.prefix].beam = kNone;
    beams_ = std::move(next);
    for (int64_t k = 0; k < std::ssize(beams_); ++k) prefixes_[beams_[k].prefix].beam = k;
  }

 private:
  /// A node of the tree of label sequences, in which each sequence occurs once.
  struct Prefix {
    int64_t parent;
    int64_t label;
    int64_t beam;  ///< Its place among the beams.
  };

  /// The search's memory doesn't come from the allocator, and a wide beam's can be many times the input's.
  void require_room(int64_t classes) const {
    constexpr double kBytesPerCandidate = sizeof(double) + sizeof(int64_t);
    constexpr double kBytesPerPrefix = sizeof(Prefix) + 64;  // with its node in `children_`
    require_host_memory((kBytesPerCandidate * static_cast<double>(beams_.size()) * static_cast<double>(classes)) +
                        (kBytesPerPrefix * static_cast<double>(prefixes_.size())));
  }

  /// Scores each beam followed by each label. The blank's column is for the beam's own sequence.
  void score(std::span<const double> frame) {
    const int64_t classes = std::ssize(frame);
    scores_.clear();
    for (const Beam& beam : beams_) {
      const int64_t last = prefixes_[beam.prefix].label;
      for (int64_t label = 0; label < classes; ++label) {
        scores_.push_back((label == last ? beam.in_blank : beam.total) + frame[label]);
      }
    }
    unchanged_.clear();
    for (int64_t k = 0; k < std::ssize(beams_); ++k) {
      const Prefix& prefix = prefixes_[beams_[k].prefix];
      double in_label = -kInfinity;
      if (prefix.parent != kNone) {
        in_label = beams_[k].in_label + frame[prefix.label];
        // The parent followed by this label is this very sequence.
        if (const int64_t parent = prefixes_[prefix.parent].beam; parent != kNone) {
          in_label = log_of_sum(in_label, std::exchange(scores_[(parent * classes) + prefix.label], -kInfinity));
        }
      }
      double& own = scores_[(k * classes) + blank_];
      unchanged_.push_back({beams_[k].prefix, own, in_label, log_of_sum(own, in_label)});
      own = unchanged_.back().total;
    }
  }

  /// Ties go to the first. NaN is best, so that it shows in the result.
  std::vector<int64_t> best_candidates() const {
    std::vector<int64_t> order;
    for (int64_t k = 0; k < std::ssize(scores_); ++k) {
      if (scores_[k] != -kInfinity) order.push_back(k);
    }
    const auto rank = [&](int64_t k) { return std::pair(std::isnan(scores_[k]) ? -kInfinity : -scores_[k], k); };
    const int64_t kept = std::min<int64_t>(width_, std::ssize(order));
    std::ranges::partial_sort(order, order.begin() + kept, {}, rank);
    order.resize(kept);
    return order;
  }

  int64_t extended(int64_t prefix, int64_t label) {
    const auto [entry, is_new] = children_.try_emplace({prefix, label}, std::ssize(prefixes_));
    if (is_new) prefixes_.push_back({prefix, label, kNone});
    return entry->second;
  }

  int64_t blank_;
  int64_t width_;
  std::vector<Prefix> prefixes_ = {{kNone, kNone, 0}};
  std::map<std::pair<int64_t, int64_t>, int64_t> children_;
  std::vector<Beam> beams_ = {{0, 0, -kInfinity, 0}};
  std::vector<Beam> unchanged_;
  std::vector<double> scores_;
};

double load(const ArrayView& array, int64_t position) {
  return visit_type(array.dtype(), [&]<class T>() { return convert<double>(array.as<const T>()[position]); });
}

void store_index(const ArrayView& array, int64_t position, int64_t value) {
  if (array.dtype() == kInt64) {
    array.as<int64_t>()[position] = value;
  } else {
    array.as<std::int32_t>()[position] = static_cast<std::int32_t>(value);
  }
}

BeamSearch search(const KernelCall& call, int64_t sample) {
  const ArrayView& logits = call.inputs[0];
  const int64_t steps = logits.shape()[1];
  const int64_t classes = logits.shape()[2];
  const int64_t blank = call.arg("blank").as_int();
  const bool normalizes = call.arg("normalize").as_bool();
  const double length = load(call.inputs[1], sample);
  BeamSearch result(blank < 0 ? blank + classes : blank, call.arg("beam_width").as_int());
  std::vector<double> frame;
  for (int64_t time = 0; time < steps && static_cast<double>(time) < length; ++time) {
    visit_real_type(logits.dtype(), [&]<class T>() {
      const T* const first = logits.as<const T>() + (((sample * steps) + time) * classes);
      frame.assign(first, first + classes);
    });
    if (normalizes) normalize(frame);
    result.advance(frame);
  }
  return result;
}

void write_results(const KernelCall& call, int64_t sample, const BeamSearch& found) {
  const int64_t count = call.outputs[0].shape()[1];
  const int64_t steps = call.outputs[0].shape()[2];
  for (int64_t k = 0; k < count; ++k) {
    const int64_t row = (sample * count) + k;
    const bool exists = k < std::ssize(found.beams());
    std::vector<int64_t> labels = exists ? found.labels_of(found.beams()[k]) : std::vector<int64_t>();
    store_index(call.outputs[2], row, std::ssize(labels));
    labels.resize(steps);
    for (int64_t time = 0; time < steps; ++time) store_index(call.outputs[0], (row * steps) + time, labels[time]);
    visit_real_type(call.outputs[1].dtype(), [&]<class T>() {
      call.outputs[1].as<T>()[row] = static_cast<T>(exists ? found.beams()[k].total : -kInfinity);
    });
  }
}

void ctc_beam(const KernelCall& call) {
  parallel_for(call.inputs[0].shape()[0], 1, [&](int64_t begin, int64_t end) {
    for (int64_t sample = begin; sample < end; ++sample) write_results(call, sample, search(call, sample));
  });
}

NDOPS_CPU_KERNEL(ctc_beam, {.run = ctc_beam});

}  // namespace
}  // namespace ndops
