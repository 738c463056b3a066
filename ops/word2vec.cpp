#include "ops/word2vec.h"

#include <cstring>
#include <numeric>

#include "array/memory_ceiling.h"
#include "ops/compute_type.h"

namespace ndops {
namespace {

/// The sigmoid table covers the scores from minus this to this.
constexpr double kReach = 6;

int64_t rows_of(const ArrayView& table) { return table.size() > 0 ? table.shape()[0] : 0; }

double element_of(const ArrayView& table, int64_t position) {
  return visit_type(table.dtype(), [&]<class T>() { return convert<double>(table.as<T>()[position]); });
}

std::span<const int64_t> row_of(const std::vector<int64_t>& list, const WordBatch& batch, int64_t example) {
  const std::size_t width = list.size() / batch.size;
  return std::span(list).subspan(example * width, width);
}

void check_batch(const WordBatch& batch, std::span<const ArrayView> tables) {
  const auto check_rows = [](const std::vector<int64_t>& indices, int64_t least, const ArrayView& table,
                             const char* name) {
    for (const int64_t index : indices) {
      require(index >= least && index < rows_of(table), "row ", index, " is out of range for ", name, " of ",
              table.shape());
    }
  };
  const auto has_rows = [&](const auto& list) { return list.size() % batch.size == 0; };
  const auto has_one_each = [&](const auto& list) { return std::ssize(list) == batch.size; };
  require(has_rows(batch.context) && has_rows(batch.nodes) && batch.codes.size() == batch.nodes.size() &&
              (batch.locked.empty() || batch.locked.size() == batch.context.size()) &&
              (batch.labels.empty() || has_one_each(batch.labels)) && has_one_each(batch.rates),
          "the context, its locks, the paths, their codes, the label counts and the rates don't all describe ",
          batch.size, " example(s)");
  constexpr int64_t kAnyPadding = std::numeric_limits<int64_t>::min();
  check_rows(batch.context, kAnyPadding, tables[0], "syn0");
  check_rows(batch.nodes, kAnyPadding, tables[1], "syn1");
  require(tables[3].size() > 0, "the sigmoid table is empty");
  if (batch.negative_count == 0) return;
  require(has_one_each(batch.positives) && has_one_each(batch.seeds) && tables[4].size() > 0,
          "negative sampling needs a table, and a positive word and a seed for each of ", batch.size, " example(s)");
  check_rows(batch.positives, 0, tables[2], "syn1_negative");
}

/// An output may be its own input, which is what makes a step in place cost no more than the rows that it touches.
void copy_inputs(const KernelCall& call) {
  std::vector<Scratch> saved;
  std::vector<const void*> sources;
  for (std::size_t k = 0; k < call.inputs.size(); ++k) {
    const ArrayView& input = call.inputs[k];
    const auto is_in_the_way = [&](const ArrayView& out) { return &out != &call.outputs[k] && out.data == input.data; };
    sources.push_back(input.data);
    if (input.size() == 0 || std::ranges::none_of(call.outputs, is_in_the_way)) continue;
    sources.back() =
        std::memcpy(saved.emplace_back(input.info->byte_size()).as<void>(), input.data, input.info->byte_size());
  }
  for (std::size_t k = 0; k < sources.size(); ++k) {
    const ArrayView& out = call.outputs[k];
    if (out.size() > 0 && out.data != sources[k]) std::memcpy(out.data, sources[k], out.info->byte_size());
  }
}

template <class T>
class Trainer {
 public:
  Trainer(std::span<const ArrayView> tables, const ArrayView& inferred, int64_t width)
      : tables_(tables), inferred_(inferred.size() > 0 ? inferred.as<T>() : nullptr), mean_(width), change_(width) {}

  void train(const WordBatch& batch, int64_t example) {
    const std::span<const int64_t> context = row_of(batch.context, batch, example);
    average(context);
    std::ranges::fill(change_, 0);
    rate_ = batch.rates[example];
    const std::span<const int64_t> nodes = row_of(batch.nodes, batch, example);
    for (std::size_t k = 0; k < nodes.size(); ++k) {
      if (nodes[k] >= 0) predict(row(1, nodes[k]), row_of(batch.codes, batch, example)[k] == 0, false);
    }
    if (batch.negative_count > 0) contrast(batch.positives[example], batch.seeds[example], batch.negative_count);

    if (inferred_ != nullptr) {
      add(inferred_, change_.data(), 1);
      return;
    }
    const int64_t trained = batch.labels.empty() ? std::ssize(context) : batch.labels[example];
    for (int64_t k = 0; k < std::ssize(context); ++k) {
      const bool is_locked = !batch.locked.empty() && row_of(batch.locked, batch, example)[k] == 1;
      if (context[k] >= 0 && !is_locked && std::ssize(context) - k <= trained)
        add(row(0, context[k]), change_.data(), 1);
    }
  }

 private:
  T* row(std::size_t table, int64_t index) const { return tables_[table].template as<T>() + (index * mean_.size()); }

  void add(T* to, const T* from, T factor) const {
    for (std::size_t k = 0; k < mean_.size(); ++k) to[k] += factor * from[k];
  }

  void average(std::span<const int64_t> context) {
    std::ranges::fill(mean_, 0);
    const auto count = std::ranges::count_if(context, [](int64_t word) { return word >= 0; }) + (inferred_ ? 1 : 0);
    for (const int64_t word : context) {
      if (word >= 0) add(mean_.data(), row(0, word), T(1) / count);
    }
    if (inferred_ != nullptr) add(mean_.data(), inferred_, T(1) / count);
  }

  /// One step of logistic regression. Beyond the table's reach the sigmoid is 0 or 1, or else nothing is learnt.
  void predict(T* weights, bool is_positive, bool saturates) {
    const double score = std::inner_product(mean_.begin(), mean_.end(), weights, T(0));
    const bool is_in_reach = score >= -kReach && score < kReach;
    if (!is_in_reach && !saturates) return;
    const int64_t size = tables_[3].size();
    const int64_t cell =
        std::min(convert<int64_t>((score + kReach) * static_cast<double>(size) / (2 * kReach)), size - 1);
    const double probability = is_in_reach ? element_of(tables_[3], cell) : static_cast<double>(score > 0);
    const auto step = static_cast<T>(rate_ * (static_cast<double>(is_positive) - probability));
    add(change_.data(), weights, step);
    if (inferred_ == nullptr) add(weights, mean_.data(), step);
  }

  void contrast(int64_t positive, std::uint64_t state, int64_t count) {
    predict(row(2, positive), true, true);
    const int64_t words = rows_of(tables_[2]);
    for (int64_t k = 0; k < count && words > 1; ++k) {
      state = (state * 25214903917U) + 11;  // word2vec's generator
      auto word = convert<int64_t>(element_of(tables_[4], (state >> 16U) % tables_[4].size()));
      if (word < 0 || word >= words) word = 1 + (state % (words - 1));
      if (word != positive) predict(row(2, word), false, true);
    }
  }

  std::span<const ArrayView> tables_;
  T* inferred_;
  std::vector<T> mean_;
  std::vector<T> change_;
  double rate_ = 0;
};

}  // namespace

void train_words(const KernelCall& call, std::size_t first_table, const WordBatch& batch) {
  if (batch.size > 0) check_batch(batch, call.inputs.subspan(first_table));
  const std::span<const ArrayView> tables = call.outputs.subspan(first_table);
  visit_real_type(tables[0].dtype(), [&]<class T>() {
    require_host_memory(2.0 * sizeof(T) * static_cast<double>(tables[0].shape()[1]));  // the table may have no rows
    Trainer<T> trainer(tables, tables.back(), tables[0].shape()[1]);
    copy_inputs(call);
    for (int64_t example = 0; example < batch.size; ++example) trainer.train(batch, example);
  });
}

}  // namespace ndops
