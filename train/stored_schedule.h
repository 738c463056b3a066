#pragma once

#include <string>

#include "graph/json.h"
#include "train/stored_training.h"

namespace ndops {

/// Reads one of ND4J's ISchedule objects. Throws an Error for any other.
StoredSchedule read_schedule(const Json& object);

/// The Java class of an object, without its package if that is one of ND4J's.
std::string class_of(const Json& object);
/// Null if the object has no such field.
const Json& field_of(const Json& object, const std::string& key);
/// Throws unless the field is a number. Jackson writes NaN and the infinities as strings.
double number_in(const Json& object, const std::string& key);

}  // namespace ndops
