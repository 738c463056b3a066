#include "ndops/data/standardization.h"

#include <array>
#include <cmath>

#include "data/checked_standardization.h"
#include "data/convert.h"
#include "data/reader_parts.h"

namespace ndops {
namespace {

/// For each element of the shape, the position of the one that is broadcast to it from `pooled`, of the same rank.
std::vector<int64_t> pooled_positions(IntSpan shape, IntSpan pooled) {
  std::vector<int64_t> positions(element_count(shape));
  for (int64_t k = 0; k < std::ssize(positions); ++k) {
    int64_t rest = k;
    int64_t stride = 1;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      positions[k] += rest % shape[axis] % pooled[axis] * stride;
      stride *= pooled[axis];
    }
  }
  return positions;
}

/// Of each element, by Welford's recurrence, in which a constant has no spread at all.
struct Moments {
  explicit Moments(const Reader& reader) : mean(element_count(reader.sample_spec().shape)), squares(mean.size()) {
    std::vector<double> datum(mean.size());
    for (int64_t index = 0; index < reader.sample_count() && !datum.empty(); ++index) {
      reader.fetch_datum(index, kFloat64, datum.data());
      const auto odd = std::ranges::find_if_not(datum, [](double value) { return std::isfinite(value); });
      if (odd != datum.end())
        fail("can't standardise: sample ", index, " has ", *odd, " in column ", odd - datum.begin());
      const double weight = 1 / static_cast<double>(index + 1);
      for (std::size_t k = 0; k < datum.size(); ++k) {
        const double distance = datum[k] - mean[k];
        mean[k] += distance * weight;
        squares[k] += distance * (datum[k] - mean[k]);
      }
    }
  }

  std::vector<double> mean;
  /// The sums of the squared distances from the mean.
  std::vector<double> squares;
};

class StandardizedReader final : public LoadedReader<StandardizedReader> {
 public:
  StandardizedReader(ReaderPtr raw, const CheckedStandardization& numbers)
      : raw_(std::move(raw)), spec_(loaded(raw_).sample_spec()) {
    spec_.dtype = computed_type(spec_.dtype);
    require(broadcasts_to(numbers.shape, spec_.shape), "a standardisation of shape ", IntSpan(numbers.shape),
            " doesn't fit samples of shape ", IntSpan(spec_.shape));
    const Dims padded = join({Dims::filled(spec_.shape.size() - numbers.shape.size(), 1), numbers.shape});
    const auto table = std::make_shared<Table>();
    for (const int64_t position : pooled_positions(spec_.shape, padded)) {
      table->mean.push_back(numbers.mean[position]);
      table->deviation.push_back(numbers.deviation[position]);
    }
    table_ = table;
  }

  int64_t sample_count() const override { return raw_->sample_count(); }
  ArraySpec sample_spec() const override { return spec_; }
  int64_t class_count() const override { return raw_->class_count(); }
  std::vector<std::string> class_names() const override { return raw_->class_names(); }
  std::optional<Dims> response_shape() const override { return raw_->response_shape(); }
  int64_t fetch_label(int64_t index) const override { return raw_->fetch_label(index); }
  void fetch_response(int64_t index, DataType dtype, void* destination) const override {
    raw_->fetch_response(index, dtype, destination);
  }

  void fetch_datum(int64_t index, DataType dtype, void* destination) const override {
    // The mean is taken off before anything is rounded.
    const int64_t size = std::ssize(table_->mean);
    double on_stack[4 * kConversionTile];
    const NDArray spare = size > std::ssize(on_stack) ? NDArray::empty({size}, kFloat64) : NDArray();
    double* const values = spare.defined() ? spare.mutable_data<double>() : on_stack;
    raw_->fetch_datum(index, kFloat64, values);
    for (int64_t k = 0; k < size; ++k) values[k] = (values[k] - table_->mean[k]) / table_->deviation[k];
    for (int64_t done = 0; done < size; done += kConversionTile) {
      store_computed(values + done, spec_.dtype, dtype, static_cast<std::byte*>(destination) + (done * size_of(dtype)),
                     std::min(kConversionTile, size - done));
    }
  }

 private:
  struct Table {
    std::vector<double> mean;
    std::vector<double> deviation;
  };

  ReaderPtr raw_;
  ArraySpec spec_;
  std::shared_ptr<const Table> table_;
};

}  // namespace

CheckedStandardization::CheckedStandardization(const Standardization& given) {
  require(given.mean.defined() && given.deviation.defined(), "a standardisation needs a mean and a deviation");
  shape = given.mean.shape();
  require(given.deviation.shape() == shape, "a standardisation's mean has the shape ", IntSpan(shape),
          ", but its deviation ", given.deviation.shape());
  mean = given.mean.to_vector<double>();
  deviation = given.deviation.to_vector<double>();
  for (std::size_t k = 0; k < mean.size(); ++k) {
    require(std::isfinite(mean[k]) && std::isfinite(deviation[k]) && deviation[k] > 0,
            "a standardisation needs finite means and deviations above 0, but column ", k, " has ", mean[k], " and ",
            deviation[k]);
  }
}

bool broadcasts_to(IntSpan shape, IntSpan whole) {
  return shape.size() <= whole.size() &&
         std::equal(shape.rbegin(), shape.rend(), whole.rbegin(),
                    [](int64_t own, int64_t other) { return own == 1 || own == other || other < 0; });
}

Standardization fit_standardization(const ReaderPtr& reader, IntSpan pooled_axes) {
  const auto count = static_cast<double>(loaded(reader).sample_count());
  require(count > 0, "can't standardise: there are no samples");
  const Dims shape = reader->sample_spec().shape;
  Dims pooled = shape;
  for (const int64_t axis : normalize_axes(pooled_axes, static_cast<int>(shape.size()))) pooled[axis] = 1;

  const Moments moments(*reader);
  // The same recurrence joins the elements of a pool, each of which stands for `count` values.
  std::vector<double> mean(element_count(pooled));
  std::vector<double> spread(mean.size());
  std::vector<double> members(mean.size());
  const std::vector<int64_t> pools = pooled_positions(shape, pooled);
  for (std::size_t k = 0; k < pools.size(); ++k) {
    const int64_t pool = pools[k];
    const double distance = moments.mean[k] - mean[pool];
    mean[pool] += distance / ++members[pool];
    spread[pool] += (moments.squares[k] / count) + (distance * (moments.mean[k] - mean[pool]));
  }
  for (std::size_t k = 0; k < spread.size(); ++k) {
    require(std::isfinite(spread[k]), "can't standardise: the variance of column ", k, " overflows");
    spread[k] = spread[k] > 0 ? std::sqrt(spread[k] / members[k]) : 1;
  }
  return {NDArray::of<double>(pooled, mean), NDArray::of<double>(pooled, spread)};
}

ReaderPtr standardized(ReaderPtr reader, const Standardization& standardization) {
  const std::array parts = {reader};
  return deferred_reader(
      [reader = std::move(reader), numbers = CheckedStandardization(standardization)] {
        return std::make_shared<StandardizedReader>(reader, numbers);
      },
      parts);
}

}  // namespace ndops
