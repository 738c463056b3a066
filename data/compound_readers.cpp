#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "data/reader_parts.h"
#include "data/shuffle.h"
#include "ndops/data/readers.h"

namespace ndops {
namespace {

/// Says which reader an error came from.
void load_part(const ReaderPtr& reader, std::string_view parent, const std::string& part) {
  require(reader != nullptr, parent, ": ", part, " is null");
  try {
    reader->load();
  } catch (Error& error) {
    error.add_note(text(", in ", part, " of ", parent));
    throw;
  }
}

void load_children(const std::vector<ReaderPtr>& children, std::string_view parent) {
  require(!children.empty(), parent, ": it needs at least one child");
  for (std::size_t k = 0; k < children.size(); ++k) load_part(children[k], parent, text("child ", k));
}

/// A type that holds every child's data. `promote` alone would put 32-bit ids and float32 into float32.
DataType common_type(const std::vector<ReaderPtr>& children) {
  DataType common = kBool;
  int widest_integer = 0;
  for (const ReaderPtr& child : children) {
    const ArraySpec spec = child->sample_spec();
    if (element_count(spec.shape) == 0) continue;
    common = promote(common, spec.dtype);
    if (is_integer(spec.dtype)) widest_integer = std::max(widest_integer, size_of(spec.dtype));
  }
  if (!is_floating(common) || widest_integer < size_of(common)) return common;
  return widest_integer <= 2 ? kFloat32 : kFloat64;
}

class MergedFeatures final : public LoadedReader<MergedFeatures> {
 public:
  MergedFeatures(std::vector<ReaderPtr> children, ReaderPtr labels)
      : children_(std::move(children)), labels_(std::move(labels)) {
    load_children(children_, "merge_features");
    const int64_t count = children_[0]->sample_count();
    for (std::size_t k = 0; k < children_.size(); ++k) {
      require(children_[k]->sample_count() == count, "merge_features: child ", k, " has ", children_[k]->sample_count(),
              " samples, but child 0 has ", count);
      starts_.push_back(checked_add(starts_.back(), element_count(children_[k]->sample_spec().shape)));
    }
    dtype_ = common_type(children_);
    if (!labels_) return;
    load_part(labels_, "merge_features", "the label reader");
    require(labels_->sample_count() == count, "merge_features: the label reader has ", labels_->sample_count(),
            " samples, but child 0 has ", count);
    require(labels_->class_count() > 0 || labels_->response_shape(),
            "merge_features: the label reader has neither labels nor responses");
  }

  int64_t sample_count() const override { return children_[0]->sample_count(); }
  ArraySpec sample_spec() const override { return {dtype_, {starts_.back()}}; }
  int64_t class_count() const override { return labels_ ? labels_->class_count() : 0; }
  std::vector<std::string> class_names() const override {
    return labels_ ? labels_->class_names() : Reader::class_names();
  }
  std::optional<Dims> response_shape() const override { return labels_ ? labels_->response_shape() : std::nullopt; }

  void fetch_datum(int64_t index, DataType dtype, void* destination) const override {
    for (std::size_t k = 0; k < children_.size(); ++k)
      children_[k]->fetch_datum(index, dtype, static_cast<std::byte*>(destination) + (starts_[k] * size_of(dtype)));
  }
  int64_t fetch_label(int64_t index) const override {
    require(labels_ != nullptr, "merge_features: there are no labels without a label reader");
    return labels_->fetch_label(index);
  }
  void fetch_response(int64_t index, DataType dtype, void* destination) const override {
    require(labels_ != nullptr, "merge_features: there are no responses without a label reader");
    labels_->fetch_response(index, dtype, destination);
  }

 private:
  std::vector<ReaderPtr> children_;
  ReaderPtr labels_;
  std::vector<int64_t> starts_ = {0};
  DataType dtype_;
};

class MergedSamples final : public LoadedReader<MergedSamples> {
 public:
  explicit MergedSamples(std::vector<ReaderPtr> children) : children_(std::move(children)) {
    load_children(children_, "merge_samples");
    for (std::size_t k = 0; k < children_.size(); ++k) {
      check_like_first(k, "data of shape ", [](const Reader& child) { return text(child.sample_spec().shape); });
      check_like_first(k, "", [](const Reader& child) {
        return child.response_shape() ? text("responses of shape ", *child.response_shape()) : "no responses";
      });
      check_like_first(k, "", [](const Reader& child) -> std::string {
        if (child.class_count() == 0) return "no labels";
        return child.class_names().empty() ? "numbered classes" : "named classes";
      });
      starts_.push_back(checked_add(starts_.back(), children_[k]->sample_count()));
      class_count_ = std::max(class_count_, children_[k]->class_count());
    }
    dtype_ = common_type(children_);
    join_class_names();
  }

  int64_t sample_count() const override { return starts_.back(); }
  ArraySpec sample_spec() const override { return {dtype_, children_[0]->sample_spec().shape}; }
  int64_t class_count() const override { return class_count_; }
  std::vector<std::string> class_names() const override { return class_names_; }
  std::optional<Dims> response_shape() const override { return children_[0]->response_shape(); }

  void fetch_datum(int64_t index, DataType dtype, void* destination) const override {
    const std::size_t child = child_of(index);
    children_[child]->fetch_datum(index - starts_[child], dtype, destination);
  }
  int64_t fetch_label(int64_t index) const override {
    const std::size_t child = child_of(index);
    const int64_t label = children_[child]->fetch_label(index - starts_[child]);
    if (class_names_.empty()) return label;
    const std::vector<int64_t>& numbers = class_numbers_[child];
    require(label >= 0 && label < std::ssize(numbers), "merge_samples: child ", child, " gives the label ", label,
            ", but names ", numbers.size(), " classes");
    return numbers[label];
  }
  void fetch_response(int64_t index, DataType dtype, void* destination) const override {
    const std::size_t child = child_of(index);
    children_[child]->fetch_response(index - starts_[child], dtype, destination);
  }

 private:
  void check_like_first(std::size_t child, std::string_view kind, std::string (*describe)(const Reader&)) const {
    const std::string own = describe(*children_[child]);
    const std::string first = describe(*children_[0]);
    require(own == first, "merge_samples: child ", child, " has ", kind, own, ", but child 0 has ", kind, first);
  }

  /// Files with text labels each number their classes in their own way.
  void join_class_names() {
    std::map<std::string, int64_t> numbers;
    for (const ReaderPtr& child : children_) {
      std::vector<int64_t>& own = class_numbers_.emplace_back();
      for (const std::string& name : child->class_names()) {
        const auto [entry, is_new] = numbers.emplace(name, std::ssize(numbers));
        if (is_new) class_names_.push_back(name);
        own.push_back(entry->second);
      }
    }
    if (!class_names_.empty()) class_count_ = std::ssize(class_names_);
  }

  std::size_t child_of(int64_t index) const {
    check_sample_index(index, starts_.back());
    return std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
  }

  std::vector<ReaderPtr> children_;
  std::vector<int64_t> starts_ = {0};
  DataType dtype_;
  int64_t class_count_ = 0;
  std::vector<std::string> class_names_;
  std::vector<std::vector<int64_t>> class_numbers_;
};

using SharedIndices = std::shared_ptr<const std::vector<int64_t>>;

class Subset final : public LoadedReader<Subset> {
 public:
  Subset(ReaderPtr whole, SharedIndices indices) : whole_(std::move(whole)), indices_(std::move(indices)) {
    const int64_t count = loaded(whole_).sample_count();
    for (const int64_t index : *indices_)
      require(index >= 0 && index < count, "subset: sample ", index, " is out of range for ", count, " samples");
  }

  int64_t sample_count() const override { return std::ssize(*indices_); }
  ArraySpec sample_spec() const override { return whole_->sample_spec(); }
  int64_t class_count() const override { return whole_->class_count(); }
  std::vector<std::string> class_names() const override { return whole_->class_names(); }
  std::optional<Dims> response_shape() const override { return whole_->response_shape(); }

  void fetch_datum(int64_t index, DataType dtype, void* destination) const override {
    whole_->fetch_datum(place_of(index), dtype, destination);
  }
  int64_t fetch_label(int64_t index) const override { return whole_->fetch_label(place_of(index)); }
  void fetch_response(int64_t index, DataType dtype, void* destination) const override {
    whole_->fetch_response(place_of(index), dtype, destination);
  }

 private:
  int64_t place_of(int64_t index) const {
    check_sample_index(index, sample_count());
    return (*indices_)[index];
  }

  ReaderPtr whole_;
  SharedIndices indices_;
};

}  // namespace

ReaderPtr merge_features(std::vector<ReaderPtr> children, ReaderPtr labels) {
  std::vector<ReaderPtr> parts = children;
  parts.push_back(labels);
  return deferred_reader([children = std::move(children),
                          labels = std::move(labels)] { return std::make_shared<MergedFeatures>(children, labels); },
                         parts);
}

ReaderPtr merge_samples(std::vector<ReaderPtr> children) {
  const std::vector<ReaderPtr> parts = children;
  return deferred_reader([children = std::move(children)] { return std::make_shared<MergedSamples>(children); }, parts);
}

ReaderPtr subset(ReaderPtr reader, std::vector<int64_t> indices) {
  const SharedIndices shared = std::make_shared<std::vector<int64_t>>(std::move(indices));
  const std::array parts = {reader};
  return deferred_reader([reader = std::move(reader), shared] { return std::make_shared<Subset>(reader, shared); },
                         parts);
}

DataSplit split_samples(const ReaderPtr& reader, double validation_share, std::uint64_t seed) {
  require(validation_share >= 0 && validation_share < 1, "the validation share must be at least 0 and below 1, not ",
          validation_share);
  const int64_t count = loaded(reader).sample_count();
  int64_t held_out = 0;
  if (validation_share > 0) {
    require(count >= 2, "a validation share of ", validation_share, " needs at least 2 samples, but there are ", count);
    held_out = std::clamp<int64_t>(std::llround(validation_share * static_cast<double>(count)), 1, count - 1);
  }
  // No epoch has this number, so a Loader with the same seed has another order.
  const Shuffle order(count, derive_key(seed, ~std::uint64_t{0}));
  std::vector<int64_t> training;
  std::vector<int64_t> validation;
  training.reserve(count - held_out);
  validation.reserve(held_out);
  for (int64_t index = 0; index < count; ++index) (order[index] < held_out ? validation : training).push_back(index);
  return {subset(reader, std::move(training)), subset(reader, std::move(validation))};
}

}  // namespace ndops
