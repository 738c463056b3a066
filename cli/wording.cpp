#include "wording.h"

#include <fmt/format.h>

#include <array>

namespace ndops::cli {
namespace {

/// The bytes of the control character that the text starts with, or 0. Those from U+0080 to U+009F take two.
std::size_t control_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < ' ' || first == 0x7f) return 1;
  return first == 0xc2 && text.size() > 1 && (static_cast<unsigned char>(text[1]) & 0xe0U) == 0x80 ? 2 : 0;
}

std::string escaped(std::string_view text, std::string_view also, std::string_view except) {
  std::string result;
  while (!text.empty()) {
    std::size_t length = also.find(text[0]) != std::string_view::npos ? 1 : control_length(text);
    if (length == 0 || except.find(text[0]) != std::string_view::npos) {
      result += text[0];
      length = 1;
    } else {
      for (const unsigned char code : text.substr(0, length)) result += fmt::format("%{:02X}", code);
    }
    text.remove_prefix(length);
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
