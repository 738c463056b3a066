#include "ops/contraction_order.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace ndops {
namespace {

/// Up to this many terms, every pair is weighed for every product.
constexpr std::size_t kFewTerms = 32;
/// Among more, the smallest is weighed against this many for each of its labels.
constexpr int kPartners = 4;

class Orderer {
 public:
  Orderer(std::vector<LabelSet> terms, LabelSet output, std::span<const int64_t> extents)
      : terms_(std::move(terms)), output_(output), extents_(extents), with_label_(extents.size()) {
    for (std::size_t term = 0; term < terms_.size(); ++term) list(term);
  }

  std::vector<Contraction> order() {
    std::vector<Contraction> steps;
    while (all_.size() > 1) {
      const auto [is_outer, cost, first, second] = all_.size() <= kFewTerms ? cheapest() : cheapest_with_smallest();
      unlist(first);
      unlist(second);
      LabelSet& product = terms_[first] |= terms_[second];
      for (std::size_t label = 0; label < extents_.size(); ++label) {
        if (with_label_[label].empty() && !output_[label]) product.reset(label);
      }
      list(first);
      steps.push_back({first, second, product});
    }
    return steps;
  }

 private:
  /// A term's size, a hash that puts those with the same labels side by side, and its number.
  using Entry = std::tuple<double, std::size_t, std::size_t>;
  /// The least takes the fewest multiplications, but is an outer product only when nothing else is left.
  using Pair = std::tuple<bool, double, std::size_t, std::size_t>;

  static std::size_t term_of(const Entry& entry) { return std::get<2>(entry); }

  double size_of(const LabelSet& labels) const {
    double size = 1;
    for (std::size_t label = 0; label < extents_.size(); ++label) {
      if (!labels[label]) continue;
      if (extents_[label] == 0) return 0;  // the others' product may be infinite
      size *= static_cast<double>(extents_[label]);
    }
    return size;
  }

  template <class Change>
  void change_lists(std::size_t term, const Change& change) {
    const Entry entry(size_of(terms_[term]), std::hash<LabelSet>()(terms_[term]), term);
    change(all_, entry);
    for (std::size_t label = 0; label < extents_.size(); ++label) {
      if (terms_[term][label]) change(with_label_[label], entry);
    }
  }
  void list(std::size_t term) {
    change_lists(term, [](std::set<Entry>& entries, const Entry& entry) { entries.insert(entry); });
  }
  void unlist(std::size_t term) {
    change_lists(term, [](std::set<Entry>& entries, const Entry& entry) { entries.erase(entry); });
  }

  Pair pair_of(const Entry& a, const Entry& b) const {
    const std::size_t x = term_of(a);
    const std::size_t y = term_of(b);
    return {(terms_[x] & terms_[y]).none(), size_of(terms_[x] | terms_[y]), std::min(x, y), std::max(x, y)};
  }

  Pair cheapest() const {
    Pair best = pair_of(*all_.begin(), *all_.rbegin());
    for (auto second = all_.begin(); second != all_.end(); ++second) {
      for (auto first = all_.begin(); first != second; ++first) best = std::min(best, pair_of(*first, *second));
    }
    return best;
  }

  Pair cheapest_with_smallest() const {
    const Entry& smallest = *all_.begin();
    Pair best = pair_of(smallest, *std::next(all_.begin()));
    for (std::size_t label = 0; label < extents_.size(); ++label) {
      if (!terms_[term_of(smallest)][label]) continue;
      auto partner = with_label_[label].upper_bound(smallest);
      for (int k = 0; k < kPartners && partner != with_label_[label].end(); ++k)
        best = std::min(best, pair_of(smallest, *partner++));
    }
    return best;
  }

  std::vector<LabelSet> terms_;
  LabelSet output_;
  std::span<const int64_t> extents_;
  std::set<Entry> all_;
  std::vector<std::set<Entry>> with_label_;
};

}  // namespace

std::vector<Contraction> contraction_order(std::vector<LabelSet> terms, LabelSet output,
                                           std::span<const int64_t> extents) {
  return Orderer(std::move(terms), output, extents).order();
}

}  // namespace ndops
