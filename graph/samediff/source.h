#pragma once

#include <map>
#include <set>

#include "graph/formats.h"

// What a SameDiff file says, decoded and checked, but not yet understood.

namespace ndops::samediff {

using Bytes = std::span<const std::byte>;
using Names = std::vector<std::string>;

/// A node's id and the number of one of its outputs.
using Id = std::pair<std::int32_t, std::int32_t>;

/// ND4J's OpType.
enum class Family : std::uint8_t {
  kTransformFloat,
  kTransformSame,
  kTransformBool,
  kTransformStrict,
  kTransformAny,
  kReduceFloat,
  kReduceSame,
  kReduceLong,
  kReduceBool,
  kIndexReduce,
  kScalar,
  kScalarBool,
  kBroadcast,
  kBroadcastBool,
  kPairwise,
  kPairwiseBool,
  kReduce3,
  kSummaryStats,
  kRandom = 20,
  kCustom = 21,
  kLogic = 119,
  kUserCode = 120,
};

enum class VariableKind : std::uint8_t { kTrainable, kConstant, kComputed, kPlaceholder, kSequence };

inline constexpr int kUtf8 = 50;

/// The type that holds elements of ND4J's type of that number, if there is one. Strings are rows of bytes.
std::optional<DataType> held_as(int code);

struct SourceVariable {
  Id id;
  std::string name;
  int type = 0;
  VariableKind kind = VariableKind::kComputed;
  std::optional<Dims> shape;
  NDArray array;
  Names waits_for;
};

/// A field of the Java object that stood for an op. Flags are among the integers.
struct Property {
  Dims integers;
  Floats reals;
  Names strings;
};

struct SourceNode {
  /// Empty if there is none of that name.
  const Property& property(std::string_view key) const;

  std::int32_t id = 0;
  std::string name;
  std::string op_name;
  Family family = Family::kCustom;
  int64_t number = 0;
  std::vector<Id> inputs;
  Names output_names;
  std::vector<int> output_types;
  /// Without arrays.
  OpArgsHolder arguments;
  Dims axes;
  NDArray scalar;
  std::map<std::string, Property, std::less<>> properties;
  Names waits_for;
};

/// Collects all that a model needs and ndops lacks, for one error.
class Lacks {
 public:
  /// `place` names a node or a variable.
  void add(const std::string& what, const std::string& place);
  void add(const Lacks& others);
  void throw_if_any() const;

 private:
  std::map<std::string, std::string> first_places_;
};

struct Source {
  std::vector<SourceVariable> variables;
  std::vector<SourceNode> nodes;
  Names outputs;
  Names losses;
  std::string training_config;
  /// By "<variable>/updater/<key>".
  std::map<std::string, NDArray> updater_state;
  std::map<std::string, std::string> metadata;
  Lacks lacks;
};

/// Parts of a file may refer to the same bytes again and again. This keeps what is decoded linear in its size.
class Allowance {
 public:
  explicit Allowance(std::size_t file_size) : left_((2 * file_size) + (1U << 18U)) {}
  void spend(std::size_t bytes) {
    require(bytes <= left_, "it is damaged: its parts hold more than the file does");
    left_ -= bytes;
  }

 private:
  std::size_t left_;
};

/// An array as a file holds it.
struct StoredArray {
  Bytes bytes;
  int type = 0;
  Dims shape;
  /// In elements.
  Dims strides;
  bool is_big_endian = false;
};

/// Whether these numbers are ND4J's shape-info, rather than extents.
bool is_shape_info(IntSpan numbers);
/// Sets the shape and the strides.
void lay_out_by_shape_info(StoredArray& stored, IntSpan info);
void lay_out_densely(StoredArray& stored, IntSpan shape, Order order);
/// A C-contiguous copy.
NDArray decode_array(const StoredArray& stored, Allowance& allowance);

/// An unsigned number of up to 8 bytes.
std::uint64_t number_in(Bytes bytes, bool is_big_endian);

/// The graph may be followed by other bytes.
Source read_flat_graph(Bytes bytes, bool is_in_container, Allowance& allowance);

/// Where a container's manifest says that the large arrays are: an offset and a length for each name.
std::map<std::string, std::pair<int64_t, int64_t>> read_manifest(Bytes bytes);

/// A bare graph, a container with the shards beside it, or an archive.
Source read_source(const ModelFile& file);

}  // namespace ndops::samediff
