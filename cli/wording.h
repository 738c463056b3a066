#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Names and numbers as people read them. A name comes from a file, and mustn't drive a terminal or lead out of a
// folder.

namespace ndops::cli {

/// The text with its control characters, and bytes that aren't UTF-8, written as %XX.
std::string printable(std::string_view text);
/// The same, but lines stay lines.
std::string printable_lines(std::string_view text);
/// The same as `printable`, and for slashes and the percent sign too.
std::string file_name_for(std::string_view name);

/// "8 bytes", or "1536 bytes (1.5 KiB)".
std::string bytes_text(int64_t bytes);
/// "12.5 us", "3.20 ms" or "1.10 s".
std::string time_text(double seconds);
/// "1 array", "2 arrays".
std::string counted(int64_t count, std::string_view noun);

/// Tells the user on standard error of something that was done unasked.
void note(std::string_view text);

}  // namespace ndops::cli
