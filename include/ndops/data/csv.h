#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ndops/data/reader.h"

namespace NDOPS_API ndops {

/// What a CsvReader does about a missing value in a column that it uses.
enum class MissingPolicy : std::uint8_t {
  kRefuse,
  kDrop,  ///< Leaves the row out.
  kMean,  ///< Gives a feature its column's mean. A missing label or response is refused.
  kNan,   ///< Gives a feature or a response NaN. A missing label is refused.
};

/// Every field can also be `set` from text, under its own name.
///
/// A column is given by its name or else its number, from 1; -1 is the last. In a list, "2-5" is a range. A name that
/// no column has exactly may differ from one in case, spaces and punctuation.
struct CsvOptions {
  /// Lists are apart by commas, with quotes around an item that holds one. Throws for an unknown name or an unusable
  /// value.
  void set(std::string_view name, std::string_view value);
  /// Every name that `set` takes, with a line on what it means.
  static std::vector<std::pair<std::string, std::string>> describe();

  // ---- How the file is written. What is left open is found out from the file.

  /// A space stands for any run of spaces and tabs.
  std::optional<char> separator = std::nullopt;
  /// '.' or ','. The other one may group thousands.
  std::optional<char> decimal = std::nullopt;
  std::optional<bool> header = std::nullopt;
  /// The lines above the header, or above the first row if there is none.
  std::optional<int64_t> skip_lines = std::nullopt;
  /// Rows at the start and the end of the table that aren't data, such as units and totals.
  std::optional<int64_t> skip_first = std::nullopt;
  std::optional<int64_t> skip_last = std::nullopt;
  /// One of iconv's names. By default UTF-8, or what a byte-order mark says.
  std::string encoding = {};
  /// What stands for a missing value, in any case, as an empty field always does.
  std::vector<std::string> missing_values = {"NA", "N/A", "#N/A", "NaN", "null", "?"};
  std::vector<std::string> text_columns = {};
  std::vector<std::string> number_columns = {};
  /// How numbers are kept: float32 or float64.
  DataType dtype = kFloat32;

  // ---- What makes a sample

  /// By default every column that isn't the label, a response or ignored.
  std::vector<std::string> features = {};
  std::vector<std::string> ignore = {};
  std::string label = {};
  std::vector<std::string> responses = {};
  /// The labels in the order of their numbers. By default whole numbers from 0 stand for themselves, and other labels
  /// are numbered in sorted order.
  std::vector<std::string> classes = {};
  MissingPolicy missing = MissingPolicy::kRefuse;
};

/// How a file turned out to be written.
struct CsvFormat {
  std::string encoding;
  char separator = ',';
  char decimal = '.';
  int64_t header_line = 0;  ///< From 1, or 0 if there is no header.
};

struct CsvColumn {
  enum class Kind : std::uint8_t { kEmpty, kNumber, kText };

  /// No two are the same. One that the file doesn't name is "column 3".
  std::string name;
  bool is_named = false;
  Kind kind = Kind::kEmpty;
  int64_t missing = 0;
  /// Of numbers.
  double mean = 0;
  double minimum = 0;
  double maximum = 0;
  /// Of text: the different values, sorted, and how often each occurs.
  std::vector<std::string> categories = {};
  std::vector<int64_t> category_counts = {};
  /// Why the column can't be used as it is, if so. Only asking for its values throws, so it can be left out.
  std::string problem = {};
};

/// All of a CSV file, in memory. Copies share it. Rows and columns count from 0 here.
class CsvTable {
 public:
  /// Throws a file Error that names the line, the cause and the option that would settle it.
  static CsvTable read(const std::filesystem::path& path, const CsvOptions& options = {});

  const std::filesystem::path& path() const;
  const CsvFormat& format() const;
  const std::vector<CsvColumn>& columns() const;
  int64_t row_count() const;
  /// What was skipped or assumed unasked, for the user to see.
  const std::vector<std::string>& notes() const;

  /// The column with a name, if there is one.
  std::optional<int64_t> find(std::string_view name) const;
  /// The columns that a list gives, as in CsvOptions. Throws for one that isn't there.
  std::vector<int64_t> select(const std::vector<std::string>& columns) const;
  /// For each row a number, or the position of a category, or NaN if it is missing.
  std::vector<double> values(int64_t column) const;
  /// "line 12, column 3 ('age')", for messages.
  std::string place(int64_t row, int64_t column) const;

 private:
  friend class CsvReader;
  struct State;
  explicit CsvTable(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// A sample for each row. Its datum is a vector of the features, which must be numbers, and so is its response.
class CsvReader final : public Reader {
 public:
  explicit CsvReader(std::filesystem::path path, CsvOptions options = {});

  void load() override;
  ReaderPtr clone() const override;
  int64_t sample_count() const override;
  ArraySpec sample_spec() const override;
  int64_t class_count() const override;
  std::optional<Dims> response_shape() const override;
  void fetch_datum(int64_t index, DataType dtype, void* destination) const override;
  int64_t fetch_label(int64_t index) const override;
  void fetch_response(int64_t index, DataType dtype, void* destination) const override;

  const CsvTable& table() const;
  std::vector<std::string> feature_names() const;
  /// Give these as the `classes` of another file, so that it numbers its labels alike.
  std::vector<std::string> class_names() const override;

 private:
  struct Samples;
  struct Source;
  const Samples& samples() const;

  std::shared_ptr<Source> source_;
};

inline std::shared_ptr<CsvReader> csv_reader(std::filesystem::path path, CsvOptions options = {}) {
  return std::make_shared<CsvReader>(std::move(path), std::move(options));
}

}  // namespace ndops
