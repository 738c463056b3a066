#include <algorithm>
#include <limits>
#include <utility>
#include <variant>

#include "data/csv/records.h"
#include "data/csv/table.h"
#include "data/option_text.h"

namespace ndops {
namespace {

using Texts = std::vector<std::string>;
template <class... T>
using MemberOf = std::variant<T CsvOptions::*...>;

struct Option {
  const char* name;
  MemberOf<std::string, Texts, std::optional<char>, std::optional<bool>, std::optional<int64_t>, DataType,
           MissingPolicy>
      member;
  const char* meaning;
};

using O = CsvOptions;
constexpr std::array<Option, 17> kOptions = {{
    {"separator", &O::separator, "comma, semicolon, tab, space or another character"},
    {"decimal", &O::decimal, "The decimal mark: point or comma"},
    {"header", &O::header, "Whether the table starts with its columns' names: true or false"},
    {"skip_lines", &O::skip_lines, "How many lines stand above the table and its header"},
    {"skip_first", &O::skip_first, "How many rows below the header aren't data, such as units"},
    {"skip_last", &O::skip_last, "How many rows at the end aren't data, such as totals"},
    {"encoding", &O::encoding, "Such as windows-1252; by default UTF-8, or what a byte-order mark says"},
    {"missing_values", &O::missing_values, "What stands for a missing value, in place of NA,N/A,#N/A,NaN,null,?"},
    {"text_columns", &O::text_columns, "Columns that hold categories, even if they look like numbers"},
    {"number_columns", &O::number_columns, "Columns that must hold numbers"},
    {"dtype", &O::dtype, "How numbers are kept: float32 or float64"},
    {"features", &O::features, "The columns of a sample, by name or number from 1; by default all the others"},
    {"ignore", &O::ignore, "Columns that aren't features"},
    {"label", &O::label, "The column of classes"},
    {"responses", &O::responses, "The columns of numbers to predict"},
    {"classes", &O::classes, "The labels, in the order of their numbers"},
    {"missing", &O::missing, "For missing values: refuse, drop (the row), mean or nan"},
}};

Texts list_items(std::string_view name, std::string_view value) {
  Texts items;
  std::string item;
  bool is_quoted = false;
  for (std::size_t at = 0; at < value.size(); ++at) {
    if (value[at] == ',' && !is_quoted) {
      items.emplace_back(csv::trimmed(std::exchange(item, {})));
    } else if (is_quoted && value.substr(at, 2) == "\"\"") {
      item += value[at++];
    } else if (value[at] == '"' && (is_quoted || csv::trimmed(item).empty())) {
      is_quoted = !is_quoted;
    } else {
      item += value[at];
    }
  }
  require(!is_quoted, "'", name, "' has a quote that isn't closed: ", value);
  if (!value.empty()) items.emplace_back(csv::trimmed(item));
  return items;
}

template <class T>
T parsed(std::string_view name, std::string_view value) {
  if constexpr (std::is_same_v<T, std::optional<bool>> || std::is_same_v<T, std::optional<int64_t>>) {
    return parse_option<typename T::value_type>(name, value);
  } else if constexpr (std::is_same_v<T, std::optional<char>>) {
    constexpr std::array<std::string_view, 6> kNames = {"comma", "semicolon", "tab", "\\t", "space", "point"};
    const auto* const found = std::ranges::find(kNames, value);
    if (found != kNames.end()) return ",;\t\t ."[found - kNames.begin()];
    require(value.size() == 1, "'", name, "' must be one character, or comma, semicolon, tab, space or point, not '",
            value, "'");
    return value[0];
  } else if constexpr (std::is_same_v<T, MissingPolicy>) {
    constexpr std::array<std::string_view, 4> kNames = {"refuse", "drop", "mean", "nan"};
    const auto* const found = std::ranges::find(kNames, value);
    require(found != kNames.end(), "'", name, "' must be refuse, drop, mean or nan, not '", value, "'");
    return static_cast<MissingPolicy>(found - kNames.begin());
  } else if constexpr (std::is_same_v<T, DataType>) {
    return parse_data_type(value);
  } else if constexpr (std::is_same_v<T, Texts>) {
    return list_items(name, value);
  } else {
    return T(value);
  }
}

}  // namespace

void csv::check_options(const CsvOptions& options) {
  const char separator = options.separator.value_or(',');
  require(separator != '"' && (separator == '\t' || (separator >= ' ' && separator <= '~')),
          "'separator' must be a tab or a printable ASCII character other than the quote");
  const char decimal = options.decimal.value_or('.');
  require(decimal == '.' || decimal == ',', "'decimal' must be a point or a comma, not ", shown({&decimal, 1}));
  require(options.dtype == kFloat32 || options.dtype == kFloat64, "'dtype' must be float32 or float64, not ",
          options.dtype);
  for (const Option& option : kOptions) {
    if (const auto* const count = std::get_if<std::optional<int64_t> CsvOptions::*>(&option.member)) {
      const int64_t value = (options.**count).value_or(0);
      require(value >= 0 && value <= std::numeric_limits<int>::max(), "'", option.name,
              "' must be a count of lines, not ", value);
    }
  }
}

void CsvOptions::set(std::string_view name, std::string_view value) {
  const auto* const option = std::ranges::find(kOptions, name, &Option::name);
  if (option == kOptions.end()) fail_with(ErrorCode::kNotFound, "there is no CSV option '", name, "'");
  CsvOptions next = *this;
  std::visit([&]<class T>(T CsvOptions::* member) { next.*member = parsed<T>(name, value); }, option->member);
  csv::check_options(next);
  *this = std::move(next);
}

std::vector<std::pair<std::string, std::string>> CsvOptions::describe() {
  std::vector<std::pair<std::string, std::string>> lines;
  lines.reserve(kOptions.size());
  for (const Option& option : kOptions) lines.emplace_back(option.name, option.meaning);
  return lines;
}

}  // namespace ndops
