#pragma once

#include "ndops/train/table.h"

namespace ndops::table {

constexpr const char* kMetadataKey = "ndops.table";
constexpr const char* kInput = "features";
/// Logits, or the standardised target.
constexpr const char* kScores = "scores";

/// How a column becomes inputs. A number gives one, standardised. Text gives one for each category: whether it is that
/// one, less the category's share. So a missing number and an unseen category are both 0, the mean of the training
/// rows.
struct Encoding {
  bool is_text() const { return !categories.empty(); }
  int64_t width() const { return (is_text() ? std::ssize(categories) : 1) + (marks_missing ? 1 : 0); }

  std::string name;
  int64_t position = 0;
  double mean = 0;
  double deviation = 1;
  std::vector<std::string> categories = {};
  std::vector<double> shares = {};
  /// Whether a further input is 1 where the value is missing.
  bool marks_missing = false;
};

/// What a model keeps of its table. The target's categories are its classes.
struct Description {
  int64_t width() const;

  std::vector<Encoding> features;
  Encoding target;
  bool has_header = true;
  int64_t column_count = 0;
  std::vector<std::string> missing_values;
};

std::string to_json(const Description& description);
/// Throws unless the model has one that makes sense.
Description description_of(const Graph& model);

/// Fits an encoding to those rows for each column that the options make a feature and that can tell something.
std::vector<Encoding> fit_features(const CsvTable& table, const CsvOptions& options, int64_t target,
                                   const std::vector<int64_t>& rows, std::vector<std::string>& notes);
Encoding fit_numbers(const CsvTable& table, int64_t column, const std::vector<int64_t>& rows);

/// A table, and which of its columns are a description's.
struct MatchedTable {
  CsvTable table;
  std::vector<int64_t> features;
  int64_t target = -1;
};

MatchedTable read_as_described(const Description& description, const std::filesystem::path& path, CsvOptions options,
                               bool needs_target);

/// Makes a model's inputs of a table's rows.
class Encoder {
 public:
  Encoder(const Description& description, const MatchedTable& matched, std::vector<std::string>& notes);
  NDArray encode(std::span<const int64_t> rows) const;

 private:
  const Description& description_;
  /// Of each feature and row: the standardised number, or the category's position or -1, or NaN.
  std::vector<std::vector<float>> cells_;
};

}  // namespace ndops::table
