// Counts of n-grams of integers. Looking them up is sequential, so it reads the tokens and works on the host.

#include "graph/onnx/operator.h"
#include "graph/run_checks.h"
#include "ndops/ops/elementwise.h"

namespace ndops::onnx {
namespace {

/// The n-grams that count, as a tree of their prefixes.
class Vocabulary {
 public:
  explicit Vocabulary(const Node& node) {
    const Dims pool = node.integers("pool_int64s");
    const Dims columns = node.integers("ngram_indexes");
    const Dims starts = join({node.integers("ngram_counts"), {std::ssize(pool)}});
    for (const int64_t column : columns) {
      require(column >= 0, "ngram_indexes must be at least 0, not ", column);
      width_ = std::max(width_, checked_add(column, 1));
    }
    std::size_t seen = 0;
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      const int64_t begin = starts[length - 1];
      const int64_t end = starts[length];
      require(begin >= 0 && begin <= end && end <= std::ssize(pool) && (end - begin) % length == 0,
              "ngram_counts puts the ", length, "-grams from ", begin, " to ", end, " in a pool of ", pool.size());
      const bool counts = length >= node.integer("min_gram_length") && length <= node.integer("max_gram_length");
      for (int64_t at = begin; at < end; at += length, ++seen) {
        require(seen < columns.size(), "the pool has more n-grams than the ", columns.size(), " ngram_indexes");
        if (counts) add(IntSpan(pool).subspan(at, length), columns[seen]);
      }
    }
  }

  int64_t width() const { return width_; }

  /// Counts the n-grams of the tokens that lie `step` apart from `first` on. Single tokens count only at step 1.
  void count(IntSpan tokens, int64_t first, int64_t step, float* counts) const {
    std::size_t prefix = 0;
    for (int64_t at = first; at < std::ssize(tokens); at += step) {
      const auto longer = longer_.find({prefix, tokens[at]});
      if (longer == longer_.end()) return;
      prefix = longer->second;
      if (columns_[prefix] >= 0 && (step == 1 || at > first)) ++counts[columns_[prefix]];
    }
  }

 private:
  void add(IntSpan ngram, int64_t column) {
    std::size_t prefix = 0;
    for (const int64_t token : ngram) {
      const auto [longer, is_new] = longer_.try_emplace({prefix, token}, columns_.size());
      if (is_new) columns_.push_back(-1);
      prefix = longer->second;
    }
    columns_[prefix] = column;
  }

  std::map<std::pair<std::size_t, int64_t>, std::size_t> longer_;
  std::vector<int64_t> columns_ = {-1};  // for each prefix; -1 unless it is a whole n-gram
  int64_t width_ = 0;
};

NDArray lower_tf_idf(const Node& node) {
  const NDArray& x = node[0];
  require(x.rank() <= 2, "the tokens must be a vector or a matrix, but have shape ", x.shape());
  const Dims tokens = node.ints_in(0);
  const int64_t length = x.rank() == 0 ? 1 : x.extent(-1);
  const int64_t last_step = std::min(node.integer("max_skip_count"), length) + 1;
  require(last_step > 0, "max_skip_count must be at least 0, not ", last_step - 1);
  const Vocabulary vocabulary(node);
  const int64_t width = vocabulary.width();

  NDArray counts = NDArray::zeros(x.rank() == 2 ? Dims{x.extent(0), width} : Dims{width});
  auto* row_counts = counts.mutable_data<float>();
  for (int64_t begin = 0; begin < std::ssize(tokens); begin += length, row_counts += width) {
    const IntSpan row = IntSpan(tokens).subspan(begin, length);
    for (int64_t step = 1; step <= last_step; ++step) {
      throw_if_cancelled();
      for (int64_t first = 0; first < length; ++first) vocabulary.count(row, first, step, row_counts);
    }
  }
  counts.freeze();

  const std::string mode = node.string("mode");
  if (mode == "IDF") counts = minimum(counts, 1);
  // The weights go by output column, as in ONNX Runtime and ONNX's own evaluator.
  const Floats weights = node.reals("weights");
  if (mode == "TF" || weights.empty()) return counts;
  require(std::ssize(weights) >= width, "there are ", weights.size(), " weights for ", width, " columns");
  return counts * NDArray::vector(std::vector<float>(weights.begin(), weights.begin() + width));
}

[[maybe_unused]] const bool kIsDeclared = declare({
    {"TfIdfVectorizer", 9,
     "max_gram_length:i max_skip_count:i min_gram_length:i mode:s=TF|IDF|TFIDF ngram_counts:I ngram_indexes:I "
     "pool_int64s:I weights:F",
     lower_tf_idf},
});

}  // namespace
}  // namespace ndops::onnx
