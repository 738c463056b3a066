#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "data/csv/text_file.h"

namespace ndops::csv {

using Fields = std::span<const std::string_view>;

/// Without the spaces at both ends, no-break ones too.
std::string_view trimmed(std::string_view text);

/// Splits a file into records, which are lines unless quotes hold a line end, and those into fields.
class Records {
 public:
  Records(const std::filesystem::path& path, const std::string& encoding, char separator, int64_t skipped_lines);

  /// False at the end of the file.
  bool next();
  /// Trimmed and unquoted. They last until the next record.
  Fields fields() const { return fields_; }
  /// The line that the record starts on, from 1.
  int64_t line() const { return line_; }
  /// Whether it has only empty fields. A lone "" is how a table of one column writes a missing value.
  bool is_blank() const;
  /// The column, from 1, of a field that starts with a quote but doesn't end with one, or 0. It is taken as it stands.
  int64_t badly_quoted_column() const { return badly_quoted_column_; }
  const std::string& encoding() const { return file_.encoding(); }

  /// The text after the record that has been read but not split, or nothing if it has been offered before.
  std::string_view offer_text();
  /// Passes over the start of that text.
  void skip(std::size_t bytes, int64_t lines);
  int64_t next_line() const { return next_line_; }

 private:
  bool advance(bool heeds_quotes);
  bool split(bool heeds_quotes);
  const char* skip_spaces(const char* at) const;
  const char* take_quoted(const char* quote);
  void finish_quoted();
  void read_more();

  TextFile file_;
  char separator_;
  std::array<bool, 256> ends_field_{};
  /// From `start_` on it hasn't been split. A line end follows the text, so that scanning needs no other bound.
  std::string text_ = "\n";
  std::size_t start_ = 0;
  bool is_whole_ = false;
  bool is_offered_ = false;
  std::size_t piece_bytes_;
  int64_t line_ = 0;
  int64_t next_line_ = 1;
  std::vector<std::string_view> fields_;
  std::vector<std::size_t> quoted_;
  int64_t badly_quoted_column_ = 0;
};

}  // namespace ndops::csv
