#pragma once

#include <iconv.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

namespace ndops::csv {

/// Throws the file Error "can't read '<path>': <cause>".
[[noreturn]] void refuse(const std::filesystem::path& path, const std::string& cause);

/// Text from a file in quotes, cut short if it is long.
std::string shown(std::string_view text);
bool is_utf8(std::string_view text);

/// A file's text as UTF-8, piece by piece. It isn't mapped, because mapped pages would count as the process's memory.
class TextFile {
 public:
  /// A byte-order mark overrides `encoding`. UTF-8 is passed on unchecked.
  TextFile(std::filesystem::path path, std::string encoding);

  /// Appends more text, and returns false if there is none.
  bool append_to(std::string& text, std::size_t bytes);
  /// Whether the text has ended at bytes that aren't of the encoding.
  bool is_undecodable() const { return is_undecodable_; }
  const std::string& encoding() const { return encoding_; }
  const std::filesystem::path& path() const { return path_; }

 private:
  bool append_bytes(std::string& bytes, std::size_t count);

  std::filesystem::path path_;
  std::string encoding_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::unique_ptr<void, int (*)(iconv_t)> converter_;
  std::string undecoded_;
  bool is_undecodable_ = false;
};

}  // namespace ndops::csv
