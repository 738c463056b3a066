#include "ndops/ops/sample.h"

#include <charconv>
#include <cmath>
#include <numeric>
#include <random>

#include "ndops/ops/lists.h"

namespace ndops {
namespace {

std::vector<std::string_view> split(std::string_view whole, std::string_view separator) {
  std::vector<std::string_view> parts;
  while (!whole.empty()) {
    const std::size_t end = std::min(whole.find(separator), whole.size());
    if (end > 0) parts.push_back(whole.substr(0, end));
    whole.remove_prefix(std::min(end + separator.size(), whole.size()));
  }
  return parts;
}

template <class T>
std::vector<T> numbers(std::string_view list, std::string_view separator = ",") {
  std::vector<T> values;
  for (const std::string_view part : split(list, separator)) {
    const auto parsed = std::from_chars(part.data(), part.data() + part.size(), values.emplace_back());
    require(parsed.ec == std::errc() && parsed.ptr == part.data() + part.size(), "'", part, "' is not a number");
  }
  return values;
}

/// One value from each of `count` equal cells of the interval, away from the cells' ends and middles. So no two are
/// close, and none is close to the interval's middle, which keeps finite differences off the kinks of max and relu.
std::vector<double> spread_values(int64_t count, double low, double high, std::mt19937_64& random) {
  std::vector<double> values;
  for (int64_t k = 0; k < count; ++k) {
    const double within = 0.15 + (0.25 * static_cast<double>(random() >> 11U) * 0x1p-53);
    values.push_back(low + ((high - low) * (static_cast<double>(k) + within) / static_cast<double>(count)));
    std::swap(values.back(), values[random() % values.size()]);
  }
  return values;
}

NDArray parse_array(std::string_view word, DataType real, std::mt19937_64& random) {
  const std::size_t open = word.find('[');
  const std::size_t close = word.find(']');
  require(open < close && close != std::string_view::npos, "'", word, "' is neither an array nor an argument list");
  const DataType dtype = open == 0 ? real : parse_data_type(word.substr(0, open));
  const std::vector<int64_t> shape = numbers<int64_t>(word.substr(open + 1, close - open - 1));
  const std::string_view rest = word.substr(close + 1);
  const int64_t count = element_count(shape);

  std::vector<double> values;
  if (rest.starts_with('=')) {
    values = numbers<double>(rest.substr(1));
  } else {
    std::vector<double> ends = is_floating(dtype) ? std::vector{-2.0, 2.0} : std::vector{-3.0, 4.0};
    if (dtype == kBool || is_unsigned(dtype)) ends = {0.0, dtype == kBool ? 2.0 : 7.0};
    if (!rest.empty()) ends = numbers<double>(rest.substr(1), "..");
    require(ends.size() == 2 && (rest.empty() || rest[0] == ':'), "'", rest, "' is not an interval such as :0..1");
    values = spread_values(count, ends[0], ends[1], random);
    if (!is_floating(dtype)) {
      for (double& value : values) value = std::floor(value);
    }
  }
  const NDArray exact = NDArray::of<double>(shape, values);
  return visit_type(dtype, [&]<class T>() { return NDArray::of<T>(shape, exact.to_vector<T>()); });
}

}  // namespace

OpArgsHolder parse_sample(std::string_view sample, DataType real, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  OpArgsHolder holder;
  for (const std::string_view word : split(sample, " ")) {
    const std::string_view list = word.substr(std::min<std::size_t>(2, word.size()));
    if (word.starts_with("t=")) {
      holder.getTArgs().append(numbers<double>(list));
    } else if (word.starts_with("i=")) {
      holder.getIArgs().append(numbers<int64_t>(list));
    } else if (word.starts_with("b=")) {
      for (const int flag : numbers<int>(list)) holder.getBArgs().push_back(flag != 0);
    } else if (word.starts_with("d=")) {
      for (const auto name : split(list, ","))
        holder.getDArgs().push_back(name == "real" ? real : parse_data_type(name));
    } else if (word.starts_with("s=")) {
      for (const auto item : split(list, ",")) holder.getSArgs().emplace_back(item);
    } else if (word.starts_with('{') && word.ends_with('}')) {
      Arrays elements;
      for (const auto item : split(word.substr(1, word.size() - 2), ";"))
        elements.push_back(parse_array(item, real, random));
      holder.getInArrs().push_back(make_list(elements));
    } else {
      holder.getInArrs().push_back(word == "_" ? NDArray() : parse_array(word, real, random));
    }
  }
  return holder;
}

}  // namespace ndops
