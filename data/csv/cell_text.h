#pragma once

#include <optional>
#include <string>
#include <vector>

// What the text of one field means.

namespace ndops::csv {

/// A number as it reads with a decimal point and with a decimal comma. "1.5" has only the first reading, "12" the same
/// for both, and "1.234" two that differ. What isn't a number has neither.
struct Number {
  std::optional<double> with_point;
  std::optional<double> with_comma;
  /// A currency or percent sign, or a word after a space.
  std::string_view unit;

  explicit operator bool() const { return with_point || with_comma; }
  /// The reading with that mark, or else the other.
  double value(char decimal) const { return with_point && (decimal == '.' || !with_comma) ? *with_point : *with_comma; }
  bool is_bare() const { return *this && unit.empty(); }
};

/// Takes grouped thousands, and negatives as "-1", "1-", "(1)" or with the typographic minus sign.
Number read_number(std::string_view field);

std::string lower_case(std::string_view text);
/// With accents joined to their letters, as most systems but macOS write them. What isn't UTF-8 stays as it is.
std::string composed(std::string_view text);
/// The same for texts that differ only in case, or in forms such as full-width letters.
std::string folded(std::string_view text);
/// Folded, and without ASCII's spaces and punctuation.
std::string loose_name(std::string_view name);
bool is_missing(std::string_view field, const std::vector<std::string>& missing_values);

}  // namespace ndops::csv
