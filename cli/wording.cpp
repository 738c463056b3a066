#include "wording.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <array>

namespace ndops::cli {
namespace {

/// Control characters, line breaks, and what makes a terminal reorder the text around it.
bool is_control(utf8proc_int32_t point) {
  const utf8proc_category_t category = utf8proc_category(point);
  const bool sets_direction = (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP ||
         sets_direction;
}

/// A byte that isn't UTF-8 is escaped too, since it may be a control character of another encoding.
std::string escaped(std::string_view text, std::string_view also, std::string_view except) {
  std::string result;
  while (!text.empty()) {
    utf8proc_int32_t point = 0;
    const utf8proc_ssize_t length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &point);
    const std::string_view character = text.substr(0, std::max<utf8proc_ssize_t>(length, 1));
    const auto is_in = [&](std::string_view set) { return set.find(text[0]) != std::string_view::npos; };
    if (length < 0 || is_in(also) || (is_control(point) && !is_in(except))) {
      for (const unsigned char code : character) result += fmt::format("%{:02X}", code);
    } else {
      result += character;
    }
    text.remove_prefix(character.size());
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text) { return escaped(text, "", ""); }
std::string printable_lines(std::string_view text) { return escaped(text, "", "\n"); }
std::string file_name_for(std::string_view name) { return escaped(name, "/\\%", ""); }

std::string bytes_text(int64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return counted(bytes, "byte");
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{} bytes ({:.1f} {})", bytes, amount, kUnits[unit]);
}

std::string time_text(double seconds) {
  const auto in = [](double amount, const char* unit) {
    return fmt::format("{:.{}f} {}", amount, amount < 10 ? 2 : 1, unit);
  };
  if (seconds < 1e-3) return in(seconds * 1e6, "us");
  return seconds < 1 ? in(seconds * 1e3, "ms") : in(seconds, "s");
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void note(std::string_view text) { fmt::print(stderr, "ndops: note: {}\n", printable(text)); }

}  // namespace ndops::cli
