#include "data/csv/cell_text.h"

#include <fast_float/fast_float.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <new>

#include "data/csv/records.h"

namespace ndops::csv {
namespace {

constexpr std::array<std::string_view, 6> kUnitSigns = {"%", "$", "\u20AC", "\u00A3", "\u00A5", "\u20B9"};
constexpr std::array<std::string_view, 4> kSpaces = {" ", "\u00A0", "\u202F", "\u2009"};
constexpr std::array<std::string_view, 2> kApostrophes = {"'", "\u2019"};
constexpr std::array<std::string_view, 2> kMinusSigns = {"-", "\u2212"};
constexpr std::size_t kGroupDigits = 3;

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
char lower(char byte) { return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte - 'A' + 'a') : byte; }

/// Takes the one of `starts` that the text starts with off it, and returns it.
std::string_view take(std::string_view& text, std::span<const std::string_view> starts) {
  const auto found = std::ranges::find_if(starts, [&](std::string_view start) { return text.starts_with(start); });
  if (found == starts.end()) return {};
  text.remove_prefix(found->size());
  return *found;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<double> plain_value(std::string_view text, char decimal) {
  double value = 0;
  const char* const first = text.data();
  const char* const end = first + text.size();
  const auto result =
      fast_float::from_chars_advanced(first, end, value, fast_float::parse_options(fast_float::general, decimal));
  // Newer versions report an overflow, and give the infinity too.
  if (result.ec == std::errc::invalid_argument || result.ptr != end || std::isnan(value)) return std::nullopt;
  return value;
}

std::optional<double> unsigned_value(std::string_view text, char decimal) {
  if (text.starts_with('-')) return std::nullopt;
  if (const std::optional<double> value = plain_value(text, decimal)) return value;
  std::string digits(take_digits(text));
  if (digits.empty() || digits.size() > kGroupDigits || digits[0] == '0') return std::nullopt;
  const std::array<std::string_view, 1> other_mark = {decimal == '.' ? "," : "."};
  while (!take(text, other_mark).empty() || !take(text, kSpaces).empty() || !take(text, kApostrophes).empty()) {
    const std::string_view group = take_digits(text);
    if (group.size() != kGroupDigits) return std::nullopt;
    digits += group;
  }
  return plain_value(digits.append(text), decimal);
}

/// Takes a unit off the end.
std::string_view take_unit(std::string_view& text) {
  const std::size_t length = text.find_last_of("0123456789") + 1;
  std::string_view unit = text.substr(length);
  const bool is_apart = !take(unit, kSpaces).empty();
  if (length == 0 || unit.empty() || (!is_apart && std::ranges::count(kUnitSigns, unit) == 0)) return {};
  text = text.substr(0, length);
  return unit;
}

std::string normalized(std::string_view text, int form) {
  // Sorting a run of accents takes quadratic time, and a text this long is no name or category.
  constexpr std::size_t kLongest = 1000;
  if (text.size() > kLongest || std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; }))
    return std::string(text);
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | form));
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (length == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  return length < 0 ? std::string(text) : std::string(bytes, bytes + length);
}

}  // namespace

Number read_number(std::string_view field) {
  Number number;
  int minus_signs = 0;
  if (field.starts_with('(') && field.ends_with(')')) {
    field = field.substr(1, field.size() - 2);
    ++minus_signs;
  }
  if (field.ends_with('-')) {
    field.remove_suffix(1);
    ++minus_signs;
  }
  if (field.starts_with('+')) field.remove_prefix(1);
  if (!take(field, kMinusSigns).empty()) ++minus_signs;
  number.unit = take(field, kUnitSigns);
  if (number.unit.empty()) {
    number.unit = take_unit(field);
  } else {
    field = trimmed(field);
    if (!take(field, kMinusSigns).empty()) ++minus_signs;
  }
  if (field.empty() || minus_signs > 1) return {};
  const auto value_with = [&](char decimal) {
    const std::optional<double> value = unsigned_value(field, decimal);
    return value && minus_signs == 1 ? -*value : value;
  };
  number.with_point = value_with('.');
  number.with_comma = value_with(',');
  return number;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lower);
  return result;
}

std::string composed(std::string_view text) { return normalized(text, 0); }
std::string folded(std::string_view text) { return lower_case(normalized(text, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD)); }

std::string loose_name(std::string_view name) {
  std::string result = folded(name);
  std::erase_if(result, [](char byte) { return (byte & 0x80) == 0 && !is_digit(byte) && (byte < 'a' || byte > 'z'); });
  return result;
}

bool is_missing(std::string_view field, const std::vector<std::string>& missing_values) {
  return field.empty() || std::ranges::any_of(missing_values, [&](const std::string& value) {
           return std::ranges::equal(field, value, {}, lower, lower);
         });
}

}  // namespace ndops::csv
