#include "registry/cases.h"

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "ndops/ops/random.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/strings.h"
#include "ndops/testing/layouts.h"

namespace ndops::test {
namespace {

using Json = nlohmann::json;

/// What `random_key` reports in the recorded cases.
constexpr int64_t kSeed = 42;

// Every program that runs cases also walks the registry, where print_variable would fill the log.
[[maybe_unused]] const bool kIsSilenced = (set_print_handler([](const std::string& /*text*/) {}), true);

Scalar number_from(const Json& value) {
  if (value.is_string()) return std::stod(value.get<std::string>());
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  if (value.is_number_integer()) return value.get<int64_t>();
  return value.get<double>();
}

Arrays arrays_from(const Json& list) {
  Arrays arrays;
  for (const Json& array : list) {
    const auto shape = array.at("shape").get<std::vector<int64_t>>();
    visit_type(parse_data_type(array.at("dtype").get<std::string>()), [&]<class T>() {
      std::vector<T> values;
      for (const Json& value : array.at("data")) values.push_back(number_from(value).as<T>());
      arrays.push_back(NDArray::of<T>(shape, values));
    });
  }
  return arrays;
}

template <class T, class Agree>
std::optional<std::string> first_difference(const NDArray& got, const NDArray& want, const Agree& agree) {
  const std::vector<T> actual = got.to_vector<T>();
  const std::vector<T> wanted = want.to_vector<T>();
  const auto [first, other] = std::mismatch(actual.begin(), actual.end(), wanted.begin(), agree);
  if (first == actual.end()) return std::nullopt;
  return text("has ", *first, " as element ", first - actual.begin(), ", want ", *other);
}

}  // namespace

std::optional<std::string> difference(const NDArray& got, const NDArray& want, double tolerance) {
  if (got.spec() != want.spec()) return text("is ", got.spec(), ", want ", want.spec());
  if (!is_floating(want.dtype())) return first_difference<int64_t>(got, want, std::equal_to());
  double largest = 0;
  for (const double value : want.to_vector<double>()) {
    if (std::abs(value) <= 1e30) largest = std::max(largest, std::abs(value));
  }
  return first_difference<double>(got, want, [&](double actual, double wanted) {
    if (!std::isfinite(wanted)) return std::isnan(wanted) ? std::isnan(actual) : actual == wanted;
    return std::abs(actual - wanted) <= tolerance * (std::abs(wanted) + (0.1 * largest) + 0.01);
  });
}

namespace {

std::optional<std::string> fault_in_layout(const Case& recorded, checks::Layout layout) {
  OpArgsHolder call = recorded.call;
  for (NDArray& array : call.getInArrs()) array = checks::GuardedArray(array, layout).array();
  Arrays results;
  try {
    set_seed(kSeed);
    results = find_op(recorded.op).evaluate(call);
  } catch (const Error& error) {
    return text("threw ", error.what());
  }
  if (results.size() != recorded.results.size()) {
    return text("gave ", results.size(), " result(s), want ", recorded.results.size());
  }
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (!recorded.is_unique && results[k].spec() == recorded.results[k].spec()) continue;
    if (const auto found = difference(results[k], recorded.results[k], recorded.tolerance)) {
      return text("result ", k, " ", *found);
    }
  }
  return recorded.is_unique ? std::nullopt : fault_in_factors(recorded, results);
}

}  // namespace

Case parse_case(const std::string& line) {
  const Json json = Json::parse(line);
  const auto list = [&](const char* key) { return json.value(key, Json::array()); };
  OpArgsHolder call(arrays_from(json.at("in")));
  for (const Json& value : list("t")) call.getTArgs().push_back(number_from(value).as<double>());
  for (const Json& value : list("i")) call.getIArgs().push_back(value.get<int64_t>());
  for (const Json& value : list("b")) call.getBArgs().push_back(value.get<bool>());
  for (const Json& value : list("d")) call.getDArgs().push_back(parse_data_type(value.get<std::string>()));
  for (const Json& value : list("s")) call.getSArgs().push_back(value.get<std::string>());
  return {json.at("id").get<std::string>(), json.at("op").get<std::string>(), call,
          arrays_from(json.at("out")),      json.value("tol", 1e-4),          json.value("unique", true)};
}

std::vector<Case> load_cases(const std::filesystem::path& folder) {
  const std::set<std::filesystem::path> files{std::filesystem::directory_iterator(folder), {}};
  std::vector<Case> cases;
  for (const std::filesystem::path& path : files) {
    if (path.extension() != ".jsonl") continue;
    std::ifstream file(path);
    require(file.is_open(), "can't read ", path.string());
    for (std::string line; std::getline(file, line);) cases.push_back(parse_case(line));
  }
  return cases;
}

std::filesystem::path libnd4j_folder() {
  const char* const shared = std::getenv("NDOPS_SHARED_DIR");
  return std::filesystem::path(shared != nullptr ? shared : NDOPS_SOURCE_DIR "/../shared") / "libnd4j";
}

std::string why_libnd4j_is_skipped() {
  return text("libnd4j's recorded calls aren't at ", libnd4j_folder().string(),
              "; NDOPS_SHARED_DIR names their parent folder");
}

std::optional<std::string> fault_in(const Case& recorded) {
  for (const checks::Layout layout : {checks::Layout::kContiguous, checks::Layout::kFortran, checks::Layout::kMixed}) {
    if (const auto fault = fault_in_layout(recorded, layout)) return text("on ", layout, " inputs: ", *fault);
  }
  return std::nullopt;
}

std::vector<std::string> split(const std::string& line, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(line);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::vector<Row> read_table(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::string line;
  require(static_cast<bool>(std::getline(file, line)), "can't read ", path.string());
  const std::vector<std::string> names = split(line, '\t');
  std::vector<Row> rows;
  while (std::getline(file, line)) {
    std::vector<std::string> cells = split(line, '\t');
    cells.resize(names.size());
    Row& row = rows.emplace_back();
    for (std::size_t k = 0; k < names.size(); ++k) row[names[k]] = cells[k];
  }
  return rows;
}

}  // namespace ndops::test
