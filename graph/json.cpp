#include "graph/json.h"

#include "ndops/array/error.h"

namespace ndops {
namespace {

constexpr int kDeepest = 32;

bool is_shallow(std::string_view json) {
  std::int64_t depth = 0;
  bool is_in_string = false;
  for (std::size_t k = 0; k < json.size() && depth <= kDeepest; ++k) {
    const char letter = json[k];
    if (letter == '"') is_in_string = !is_in_string;
    if (is_in_string && letter == '\\') ++k;
    if (!is_in_string && (letter == '[' || letter == '{')) ++depth;
    if (!is_in_string && (letter == ']' || letter == '}')) --depth;
  }
  return depth <= kDeepest;
}

}  // namespace

Json parse_json(std::string_view json) {
  require(is_shallow(json), "malformed JSON: it is nested more than ", kDeepest, " deep");
  try {
    return Json::parse(json);
  } catch (const Json::exception& error) {
    fail("malformed JSON: ", error.what());
  }
}

Json parse_json_or_null(std::string_view json) {
  if (!is_shallow(json)) return {};
  Json parsed = Json::parse(json, nullptr, false);
  if (parsed.is_discarded()) return {};
  return parsed;
}

}  // namespace ndops
