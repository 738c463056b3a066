#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ndops/ops/op_args_holder.h"

// Recorded calls with their results, one JSON object a line:
//
//     {"id": "add/1", "op": "add", "t": [], "i": [], "b": [], "d": [], "s": [], "in": [ARRAY, ...], "out": [ARRAY,
//     ...], "tol": 1e-4}
//
// An array has "dtype", "shape" and row-major "data". "nan", "inf" and "-inf" are strings. The argument lists and "tol"
// may be left out.

namespace ndops::test {

struct Case {
  std::string id;
  std::string op;
  OpArgsHolder call;
  Arrays results;
  double tolerance = 0;
  bool is_unique = true;  ///< False for "unique": false, where other factors than the recorded ones are as right.
};

Case parse_case(const std::string& line);
/// The cases of every .jsonl file in the folder.
std::vector<Case> load_cases(const std::filesystem::path& folder);

/// Where libnd4j's tables and recorded calls are, if the machine has them.
std::filesystem::path libnd4j_folder();
std::string why_libnd4j_is_skipped();

/// Runs the case on contiguous and on strided inputs, and says what is wrong, if anything. The results must have the
/// recorded number, types and shapes, equal integers, NaN and infinities in the same places, and elsewhere
/// |got - want| <= tol * (|want| + 0.1 * max|want| + 0.01), where the maximum leaves out values above 1e30.
std::optional<std::string> fault_in(const Case& recorded);

/// How `got` differs from `want` by that rule, if it does.
std::optional<std::string> difference(const NDArray& got, const NDArray& want, double tolerance);
/// For a case that isn't unique: why the results, whose types and shapes are right, are no factors of its input.
std::optional<std::string> fault_in_factors(const Case& recorded, ArraySpan results);

using Row = std::map<std::string, std::string>;

std::vector<std::string> split(const std::string& line, char separator);
/// The rows of a tab-separated table, by the names in its first line.
std::vector<Row> read_table(const std::filesystem::path& path);

}  // namespace ndops::test
