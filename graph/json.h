#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace ndops {

/// Only makes `Json` a type of its own, apart from the one that the rest of a program may use.
template <class T, class Enable>
struct JsonSerializer : nlohmann::adl_serializer<T, Enable> {};

/// Build an object from `Json::object()`, member by member. If memory runs out, a list in braces leaks.
using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t, std::uint64_t, double,
                                  std::allocator, JsonSerializer>;

}  // namespace ndops

/// The library's own version allocates, to avoid recursion, and so ends the process if memory has run out.
template <>
inline void ndops::Json::json_value::destroy(value_t type) {  // NOLINT(misc-no-recursion): parse_json bounds the depth
  if (type == value_t::object) delete object;
  if (type == value_t::array) delete array;
  if (type == value_t::string) delete string;
  if (type == value_t::binary) delete binary;
}

namespace ndops {

/// Throws an Error if the text isn't JSON, or is nested more than 32 deep: copying, writing and destroying recurse.
Json parse_json(std::string_view json);
/// Null instead.
Json parse_json_or_null(std::string_view json);

}  // namespace ndops
