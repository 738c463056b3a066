#include "data/csv/classes.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "data/csv/cell_text.h"
#include "data/csv/text_file.h"

namespace ndops::csv {
namespace {

/// Nothing unless all are numbers.
std::vector<double> as_numbers(const std::vector<std::string>& texts, char decimal) {
  std::vector<double> numbers;
  for (const std::string& field : texts) {
    const Number number = read_number(field);
    // Beyond this, different whole numbers would fall together.
    if (!number.is_bare() || std::abs(number.value(decimal)) >= 0x1p53) return {};
    numbers.push_back(number.value(decimal));
  }
  return numbers;
}

template <class Key>
std::vector<int64_t> positions_in(const std::vector<Key>& known, const std::vector<Key>& wanted) {
  std::map<Key, int64_t> positions;
  for (const Key& key : known) {
    require(positions.emplace(key, std::ssize(positions)).second, "'classes' has ", shown(text(key)), " twice");
  }
  std::vector<int64_t> result;
  for (const Key& key : wanted) {
    const auto found = positions.find(key);
    result.push_back(found == positions.end() ? -1 : found->second);
  }
  return result;
}

}  // namespace

Classes find_classes(const CsvColumn& column, char decimal, const std::vector<std::string>& given) {
  const std::vector<double> numbers = as_numbers(column.categories, decimal);
  Classes classes{given, {}};
  if (given.empty() && numbers.empty()) {
    classes.names = column.categories;
  } else if (given.empty()) {
    std::map<double, std::string> spellings;
    for (std::size_t at = 0; at < numbers.size(); ++at) spellings.emplace(numbers[at], column.categories[at]);
    for (const auto& [number, spelling] : spellings) classes.names.push_back(spelling);
  }
  const std::vector<double> known = as_numbers(classes.names, decimal);
  classes.of_category =
      numbers.empty() || known.empty() ? positions_in(classes.names, column.categories) : positions_in(known, numbers);
  return classes;
}

std::vector<std::string> numbered_classes(const CsvColumn& column, char decimal) {
  constexpr double kMostClasses = 1 << 20;
  const std::vector<double> numbers = as_numbers(column.categories, decimal);
  const auto is_class = [](double number) {
    return number >= 0 && number < kMostClasses && number == std::floor(number);
  };
  if (numbers.empty() || !std::ranges::all_of(numbers, is_class)) return {};
  std::vector<std::string> names(static_cast<std::size_t>(std::ranges::max(numbers)) + 1);
  for (std::size_t at = 0; at < names.size(); ++at) names[at] = std::to_string(at);
  return names;
}

}  // namespace ndops::csv
