#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace ndops {

/// A number as a function of all the steps and epochs that a model has been trained for.
using StoredSchedule = std::function<double(int64_t step, int64_t epoch)>;

/// Reads one of ND4J's ISchedule objects. Throws an Error for any other.
StoredSchedule read_schedule(const nlohmann::json& object);

/// The Java class of an object, without its package if that is one of ND4J's.
std::string class_of(const nlohmann::json& object);
/// Null if the object has no such field.
const nlohmann::json& field_of(const nlohmann::json& object, const std::string& key);
/// Throws unless the field is a number. Jackson writes NaN and the infinities as strings.
double number_in(const nlohmann::json& object, const std::string& key);

}  // namespace ndops
