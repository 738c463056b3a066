#pragma once

#include <unordered_map>

#include "ndops/data/csv.h"

namespace ndops {
namespace csv {

/// Rows of float32 or float64. They lie in blocks, so growing neither copies them nor leaves much room unused.
class Cells {
 public:
  Cells() = default;
  Cells(DataType dtype, int64_t width);

  DataType dtype() const { return dtype_; }
  void reserve(int64_t rows);
  void* row_to_write(int64_t row) { return starts_[row >> shift_] + offset(row); }
  const std::byte* row(int64_t row) const { return starts_[row >> shift_] + offset(row); }
  double at(int64_t index, int64_t column) const {
    const void* const cells = row(index);
    return dtype_ == kFloat32 ? static_cast<const float*>(cells)[column] : static_cast<const double*>(cells)[column];
  }
  void set(int64_t index, int64_t column, double value) {
    void* const cells = row_to_write(index);
    if (dtype_ == kFloat32) {
      static_cast<float*>(cells)[column] = static_cast<float>(value);
    } else {
      static_cast<double*>(cells)[column] = value;
    }
  }

 private:
  int64_t offset(int64_t row) const { return (row & ((int64_t{1} << shift_) - 1)) * width_ * size_of(dtype_); }

  DataType dtype_ = kFloat32;
  int64_t width_ = 0;
  int shift_ = 0;
  std::vector<NDArray> blocks_;
  std::vector<std::byte*> starts_;
};

struct Table {
  /// Gives each column a name of its own.
  void name_columns(const std::vector<std::string>& names);
  std::optional<int64_t> find(std::string_view name) const;
  std::vector<int64_t> select(const std::vector<std::string>& wanted) const;
  /// Throws unless it is exactly one.
  int64_t select_one(const std::string& wanted) const;
  std::string place_on_line(int64_t line, int64_t column) const;
  int64_t line_of(int64_t row) const;
  std::string place(int64_t row, int64_t column) const { return place_on_line(line_of(row), column); }
  /// Throws the column's problem, if it has one.
  const CsvColumn& usable(int64_t column) const;

  std::filesystem::path path;
  CsvFormat format;
  std::vector<CsvColumn> columns;
  std::vector<std::string> notes;
  int64_t row_count = 0;
  Cells cells;
  /// Each row that isn't on the line after the one before it, with its line.
  std::vector<std::pair<int64_t, int64_t>> line_jumps;
  std::unordered_map<std::string, int64_t> positions;
  /// By `loose_name`, with -1 for one that several columns share.
  std::unordered_map<std::string, int64_t> loose_positions;
};

Table read_table(const std::filesystem::path& path, const CsvOptions& options);
void check_options(const CsvOptions& options);

}  // namespace csv

struct CsvTable::State : csv::Table {};

}  // namespace ndops
