#pragma once

#include <deque>
#include <map>

#include "ndops/graph/graph.h"
#include "support/support.h"

// Writes SameDiff files as ND4J does. It goes by slot numbers, not by the importer's schema.

namespace ndops::test {

using Names = std::vector<std::string>;

/// ND4J's OpType.
enum Family : std::uint8_t {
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

enum VariableKind : std::uint8_t { kTrainable, kConstant, kComputed, kPlaceholder, kSequence };

constexpr int kUtf8 = 50;
constexpr int kAllAxes = 2147483647;

struct FlatArray {
  std::vector<int64_t> shape;
  std::string bytes;
  int type = 0;
  int order = 0;
};

/// As in a bare graph: with shape-info, and by default big-endian.
FlatArray with_shape_info(const NDArray& array, Order order = Order::kC, bool is_big_endian = true);
/// As in a container: with the extents.
FlatArray with_extents(const NDArray& array, Order order = Order::kC);
/// `is_early` gives the layout of before April 2019.
FlatArray string_array(IntSpan shape, const Names& strings, bool is_early = false);
std::string number_bytes(std::uint64_t number, int width, bool is_big_endian = true);

struct FlatVariable {
  std::string name;
  int type = 0;
  VariableKind kind = kComputed;
  std::optional<std::vector<int64_t>> shape = {};
  std::optional<FlatArray> array = {};
  Names waits_for = {};
};

struct FlatNode {
  std::string name = {};
  std::string op;
  Family family = kCustom;
  int64_t number = 0;
  Names inputs = {};
  /// One for each output. Those are named "name", "name:1" and so on.
  std::vector<DataType> types = {kFloat64};
  std::vector<double> reals = {};
  std::vector<int64_t> integers = {};
  std::vector<std::uint8_t> flags = {};
  std::vector<std::int32_t> axes = {};
  std::optional<FlatArray> scalar = {};
  std::map<std::string, std::vector<int64_t>> long_properties = {};
  std::map<std::string, bool> flag_properties = {};
  std::map<std::string, std::string> string_properties = {};
  Names strings = {};
  Names waits_for = {};
};

/// Functions that add something give its name. Ids are assigned when it is written, so inputs may refer forward.
struct Model {
  std::string constant(const NDArray& array, std::string name = {});
  std::string number(double value) { return constant(NDArray::scalar(value)); }
  std::string integer(std::int32_t value) { return constant(NDArray::scalar(value)); }
  std::string trainable(std::string name, const NDArray& array);
  std::string placeholder(std::string name, DataType dtype = kFloat64, std::vector<int64_t> shape = {});
  std::string add(FlatNode node);
  std::string op(std::string op, Names inputs, std::string name = {}, DataType dtype = kFloat64);
  std::string logic(const std::string& op, Names inputs, std::string name = {});
  /// The outputs for false and for true.
  std::array<std::string, 2> branch(const std::string& data, const std::string& predicate, std::string name = {});
  std::string enter(const std::string& data, const std::string& frame, bool is_constant = false);

  using Body = std::function<Names(const Names&)>;
  /// TensorFlow's form, or Java's, which has no loop_cond and a useless counter. Gives the exits.
  Names loop(const Names& initial, const Body& condition, const Body& body, bool is_javas = false);

  std::string bytes() const;
  Graph load() const;

  std::deque<FlatVariable> variables;
  std::deque<FlatNode> nodes;
  Names losses;
  std::string training_config;
  std::map<std::string, std::map<std::string, FlatArray>> updater_state;
  Names outputs;
  bool writes_outputs_as_ids = false;
  /// Files from before 2019 lack the list of placeholders.
  bool lists_placeholders = true;
  /// In slots 9 and 10.
  std::map<std::string, std::string> metadata;
  /// The frame of the innermost loop that is being written.
  std::string frame;
};

Graph load_text(std::string_view bytes);
Names names_of(std::span<const ValueInfo> infos);
NDArray value_of(const Graph& graph, const std::string& name, const NamedArrays& inputs = {});
inline NDArray doubles(const std::vector<double>& values) { return NDArray::vector(values); }
/// The folder of that name under NDOPS_SHARED_DIR.
std::filesystem::path shared_folder(std::string_view name);

/// An .sdnb file with those arrays as blobs.
std::string container(const Model& model, const NamedArrays& blobs = {});
std::string zip_archive(const std::map<std::string, std::string>& members);

}  // namespace ndops::test
