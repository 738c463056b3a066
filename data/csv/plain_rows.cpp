#include "data/csv/plain_rows.h"

#include <algorithm>
#include <array>
#include <utility>

#include "data/csv/records.h"
#include "ndops/array/parallel.h"

namespace ndops::csv {
namespace {

constexpr std::ptrdiff_t kPieceBytes = std::ptrdiff_t{1} << 14;
/// So many digits are exact as a double, and so is the power of ten that they are divided by.
constexpr std::ptrdiff_t kMostShortDigits = 15;
constexpr auto kPowersOfTen = [] {
  std::array<double, kMostShortDigits + 1> powers = {1};
  for (std::size_t at = 1; at < powers.size(); ++at) powers[at] = 10 * powers[at - 1];
  return powers;
}();

/// How a thread treats the fields of a column.
struct Way {
  /// 0 if they aren't read as numbers here.
  char decimal = 0;
  bool is_decimal_proved = false;
};

const char* add_digits(const char* at, std::uint64_t& digits) {
  for (unsigned digit = 0; (digit = static_cast<unsigned char>(*at) - unsigned{'0'}) < 10; ++at)
    digits = (digits * 10) + digit;
  return at;
}

/// Reads a number like "-12.5" in half the time that fast_float takes, and returns its end, or `first` for any other.
[[gnu::always_inline]] inline const char* short_number(const char* first, Way way, double& value) {
  // Signs are too irregular for a branch.
  const int minus = static_cast<int>(*first == '-');
  const char* const start = first + minus;
  std::uint64_t digits = 0;
  const char* at = add_digits(start, digits);
  std::ptrdiff_t count = at - start;
  std::ptrdiff_t decimals = 0;
  if (*at == way.decimal && way.is_decimal_proved) {
    const char* const fraction = at + 1;
    at = add_digits(fraction, digits);
    decimals = at - fraction;
    count += decimals;
  }
  if (count == 0 || count > kMostShortDigits) return first;
  value = static_cast<double>(static_cast<int64_t>(digits)) / (kPowersOfTen[decimals] * (1 - (2 * minus)));
  return at;
}

/// A field whose meaning depends on the rows before it, or that adds to what is known of its column.
struct Deferred {
  int64_t row;
  int64_t column;
  std::string_view field;
};

/// The lines that one thread takes at a time.
struct Piece {
  const char* start;
  int64_t first_row;
  int64_t rows = 0;
  int64_t rows_read = 0;
  const char* last_line = nullptr;
  const char* end_of_read = nullptr;
  std::vector<Deferred> deferred = {};
};

/// Stops at a line that is too short for a row, so that no more cells are made than there are bytes.
std::vector<Piece> cut(std::string_view text, std::size_t width, int64_t first_row, int64_t most_rows) {
  std::vector<Piece> pieces;
  for (int64_t row = first_row; row - first_row < most_rows; ++row) {
    const std::size_t length = text.find('\n');
    if (length == std::string_view::npos || length < width) break;
    const char* const line = text.data();
    if (pieces.empty() || line - pieces.back().start >= kPieceBytes) pieces.push_back({line, row});
    ++pieces.back().rows;
    text.remove_prefix(length + 1);
  }
  return pieces;
}

template <class T>
class LineReader {
 public:
  LineReader(const char* end, char separator, std::span<ColumnScan* const> scans)
      : end_(end), separator_(separator), scans_(scans) {
    for (const ColumnScan* scan : scans) {
      const bool has_numbers = scan != nullptr && scan->takes_shortcut && scan->decimal != separator;
      ways_.push_back(has_numbers ? Way{scan->decimal, scan->is_decimal_proved} : Way{});
    }
  }

  /// Returns the start of the next line, or null if this one isn't plain.
  const char* read(const char* at, int64_t row, T* cells, std::vector<Deferred>& deferred) const {
    const char separator = separator_;
    const Way* const ways = ways_.data();
    const int64_t last = std::ssize(scans_) - 1;
    int64_t empty_fields = 0;
    // A line with several numbers that aren't short likely has no others.
    int misses_left = 2;
    for (int64_t column = 0;; ++column, ++at) {
      const char* const first = at;
      if (ways[column].decimal != 0) {
        double value = 0;
        if (misses_left > 0) at = short_number(first, ways[column], value);
        if (at != first && ends_field(*at)) {
          cells[column] = static_cast<T>(value);
        } else {
          at = number(first, *scans_[column], cells[column]);
          if (at != first) --misses_left;
        }
      }
      if (at == first) {
        // Runs of spaces are one separator, and so are tabs among them.
        const char also_separator = separator == ' ' ? '\t' : separator;
        while (!ends_field(*at) && *at != '"' && *at != also_separator) ++at;
        const std::string_view field = trimmed({first, at});
        if (field.empty() && (separator == ' ' || ++empty_fields > last)) return nullptr;
        if (scans_[column] != nullptr) deferred.push_back({row, column, field});
      }
      if (column == last) break;
      if (*at != separator) return nullptr;
    }
    while (*at == separator) ++at;
    if (*at == '\r') ++at;
    return *at == '\n' ? at + 1 : nullptr;
  }

 private:
  bool ends_field(char byte) const { return byte == separator_ || byte == '\n' || byte == '\r'; }

  /// Returns the end of the field, or its start if it isn't a number that the scan would take as it is.
  const char* number(const char* field, const ColumnScan& scan, T& cell) const {
    const char* first = field;
    while (*first == ' ' && separator_ != ' ') ++first;
    double value = 0;
    const auto result = fast_float::from_chars_advanced(first, end_, value, scan.notation());
    if (result.ec != std::errc() || !ends_field(*result.ptr) || !scan.takes({first, result.ptr}, value)) return field;
    cell = static_cast<T>(value);
    return result.ptr;
  }

  const char* end_;
  char separator_;
  std::span<ColumnScan* const> scans_;
  std::vector<Way> ways_;
};

template <class T>
void read_pieces(std::vector<Piece>& pieces, const LineReader<T>& reader, Cells& cells) {
  parallel_for(std::ssize(pieces), 1, [&](int64_t begin, int64_t end) {
    for (Piece& piece : std::span(pieces).subspan(begin, end - begin)) {
      piece.end_of_read = piece.start;
      for (; piece.rows_read < piece.rows; ++piece.rows_read) {
        const int64_t row = piece.first_row + piece.rows_read;
        const std::size_t kept = piece.deferred.size();
        const char* const next =
            reader.read(piece.end_of_read, row, static_cast<T*>(cells.row_to_write(row)), piece.deferred);
        if (next == nullptr) {
          piece.deferred.resize(kept);
          break;
        }
        piece.last_line = std::exchange(piece.end_of_read, next);
      }
    }
  });
}

}  // namespace

PlainRows read_plain_rows(std::string_view text, char separator, std::span<ColumnScan* const> scans, Cells& cells,
                          int64_t first_row, int64_t most_rows) {
  // Another separator might be a part of a number.
  if (std::string_view(",;\t| ").find(separator) == std::string_view::npos) return {};
  std::vector<Piece> pieces = cut(text, scans.size(), first_row, most_rows);
  if (pieces.empty()) return {};
  cells.reserve(pieces.back().first_row + pieces.back().rows);
  if (cells.dtype() == kFloat32) {
    read_pieces<float>(pieces, {text.data() + text.size(), separator, scans}, cells);
  } else {
    read_pieces<double>(pieces, {text.data() + text.size(), separator, scans}, cells);
  }

  PlainRows result;
  for (const Piece& piece : pieces) {
    for (const auto& [row, column, field] : piece.deferred) cells.set(row, column, scans[column]->cell(field, row));
    if (piece.rows_read > 0) {
      result = {result.count + piece.rows_read,
                static_cast<std::size_t>(piece.end_of_read - text.data()),
                {piece.last_line, piece.end_of_read - 1}};
    }
    if (piece.rows_read < piece.rows) break;
  }
  return result;
}

}  // namespace ndops::csv
