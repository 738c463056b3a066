#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "ndops/ops/args.h"

namespace NDOPS_API ndops {

/// The element types that an input takes.
enum class Types : std::uint8_t {
  kAny,
  kNumeric,   ///< All but bool.
  kFloating,  ///< float16, bfloat16, float32 and float64.
  kInteger,
  kBoolean,
};
inline constexpr Types kAny = Types::kAny;
inline constexpr Types kNumeric = Types::kNumeric;
inline constexpr Types kFloating = Types::kFloating;
inline constexpr Types kInteger = Types::kInteger;
inline constexpr Types kBoolean = Types::kBoolean;

bool contains(Types types, DataType type);
std::string_view to_string(Types types);

enum class Arity : std::uint8_t { kOne, kOptional, kMany };

/// OpArgsHolder's positional lists.
enum class ArgList : std::uint8_t { kNone, kT, kI, kB, kD, kS };

/// "t", "i", "b", "d" or "s"; empty for kNone.
std::string_view to_string(ArgList list);

struct ArgSchema {
  std::string name;
  ArgKind kind = ArgKind::kNone;
  ArgValue fallback = {};  ///< The default. Without one the argument is required, unless it is optional.
  bool optional = false;
  /// Where OpArgsHolder carries it: the list, and the place among the list's arguments. A list of numbers takes all
  /// that remain if it comes last, and otherwise starts with its length.
  ArgList list = ArgList::kNone;
  int position = 0;
  int64_t least = std::numeric_limits<int64_t>::min();  ///< Bounds on an integer, or on each of a list.
  int64_t most = std::numeric_limits<int64_t>::max();
  std::vector<std::string> choices = {};  ///< The names of the values 0, 1, ... of an integer.
};

struct InputSchema {
  std::string name;
  Types types = kAny;
  Arity arity = Arity::kOne;
  /// Whether some of many arrays may be undefined.
  bool allows_gaps = false;
  /// Whether `<op>_bp` has an output for it.
  bool has_gradient = true;
  /// Set for a number such as a learning rate, which may be given as an argument or as an array. The op always
  /// sees an array, so a value that changes with every call doesn't make a new call list.
  std::optional<ArgSchema> as_argument = std::nullopt;
};

/// One of the arrays of an OpArgsHolder: an input, or the value of an argument (axes, a shape) given as an array.
struct ArrayRole {
  bool is_argument = false;
  int index = 0;
};

enum class Tier : std::uint8_t { kPrimitive, kComposite, kDerived };

std::string_view to_string(Tier tier);

/// Everything that a declaration tells callers, bindings, docs and tests.
struct OpSchema {
  std::string name;
  std::string doc;
  std::vector<std::string> aliases;
  Tier tier = Tier::kComposite;
  bool differentiable = false;
  bool returns_view = false;  ///< Whether a result may share its input's buffer.
  bool is_random = false;
  /// Whether the number of results depends on the call. Otherwise there is one for each name in `outputs`.
  bool has_many_outputs = false;
  /// Whether its results' shapes can depend on its inputs' elements. A call in which they do can't be traced.
  bool reads_values = false;
  /// Whether it takes or gives a list of arrays (ndops/ops/lists.h).
  bool uses_lists = false;
  std::vector<InputSchema> inputs;
  std::vector<ArgSchema> args;
  std::vector<ArrayRole> array_roles;
  std::vector<std::string> outputs;
  std::vector<std::string> samples;  ///< Calls in the notation of `parse_sample`.
  std::string derived_from;          ///< The forward op of a derived one.
};

}  // namespace ndops
