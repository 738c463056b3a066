#include "train/table_description.h"
#include "graph/json.h"

namespace ndops {
namespace table {
namespace {

constexpr int kVersion = 1;

Json json_of(const Encoding& encoding) {
  Json json = Json::object();
  json["name"] = encoding.name;
  json["position"] = encoding.position;
  json["marks_missing"] = encoding.marks_missing;
  if (encoding.is_text()) {
    json["categories"] = encoding.categories;
    json["shares"] = encoding.shares;
  } else {
    json["mean"] = encoding.mean;
    json["deviation"] = encoding.deviation;
  }
  return json;
}

int64_t count_in(const Json& json, const char* key) {
  const Json& value = json.at(key);
  require(value.is_number_unsigned() && value <= std::numeric_limits<int>::max(), "'", key, "' isn't a count");
  return value.get<int64_t>();
}

Encoding encoding_of(const Json& json) {
  Encoding encoding{json.at("name").get<std::string>(), count_in(json, "position")};
  json.at("marks_missing").get_to(encoding.marks_missing);
  if (json.contains("categories")) {
    json.at("categories").get_to(encoding.categories);
    json.at("shares").get_to(encoding.shares);
    require(encoding.is_text() && encoding.shares.size() == encoding.categories.size(), "'", encoding.name, "' has ",
            encoding.categories.size(), " categories and ", encoding.shares.size(), " shares");
  } else {
    json.at("mean").get_to(encoding.mean);
    json.at("deviation").get_to(encoding.deviation);
    require(encoding.deviation > 0, "'", encoding.name, "' has a deviation of ", encoding.deviation);
  }
  return encoding;
}

Description parsed(const std::string& stored) {
  const Json json = parse_json(stored);
  const int64_t version = count_in(json, "version");
  require(version == kVersion, "it has version ", version, ", and this ndops reads version ", kVersion);
  Description description;
  for (const Json& feature : json.at("features")) description.features.push_back(encoding_of(feature));
  require(!description.features.empty(), "it has no features");
  description.target = encoding_of(json.at("target"));
  json.at("has_header").get_to(description.has_header);
  description.column_count = count_in(json, "column_count");
  json.at("missing_values").get_to(description.missing_values);
  return description;
}

}  // namespace

int64_t Description::width() const {
  int64_t sum = 0;
  for (const Encoding& feature : features) sum += feature.width();
  return sum;
}

std::string to_json(const Description& description) {
  Json features = Json::array();
  for (const Encoding& feature : description.features) features.push_back(json_of(feature));
  Json json = Json::object();
  json["version"] = kVersion;
  json["features"] = std::move(features);
  json["target"] = json_of(description.target);
  json["has_header"] = description.has_header;
  json["column_count"] = description.column_count;
  json["missing_values"] = description.missing_values;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Description description_of(const Graph& model) {
  require(is_table_model(model), "the model wasn't trained on a table with a target, so it knows no columns");
  try {
    return parsed(model.metadata().at(kMetadataKey));
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    fail_with(ErrorCode::kFile, "the model's description of its table can't be used: ", error.what());
  }
}

}  // namespace table

bool is_table_model(const Graph& model) { return model.metadata().contains(table::kMetadataKey); }

}  // namespace ndops
