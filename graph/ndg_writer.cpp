#include <ndg_generated.h>
#include <xxhash.h>

#include "array/atomic_file.h"
#include "graph/formats.h"
#include "graph/ndg_format.h"
#include "ndops/array/version.h"
#include "ndops/ops/kernel.h"

namespace ndops {
namespace {

using Bytes = std::span<const std::byte>;
using flatbuffers::Offset;

Bytes padding_for(Bytes bytes) {
  static constexpr std::array<std::byte, kAlignment> kZeros{};
  return std::span(kZeros).first(ndg::aligned(bytes.size()) - bytes.size());
}

std::uint64_t padded_checksum(Bytes bytes, std::uint64_t seed = 0) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(), XXH3_freeState);
  if (!state) fail_with(ErrorCode::kOutOfMemory, "out of memory");
  XXH3_64bits_reset_withSeed(state.get(), seed);
  for (const Bytes part : {bytes, padding_for(bytes)}) XXH3_64bits_update(state.get(), part.data(), part.size());
  return XXH3_64bits_digest(state.get());
}

void write_padded(AtomicFile& file, Bytes bytes) {
  for (const Bytes part : {bytes, padding_for(bytes)}) file.write(part.data(), part.size());
}

/// Hands the elements to `use`, in row-major order.
template <class Use>
auto with_bytes_of(const NDArray& weight, const Use& use) {
  const auto size = static_cast<std::size_t>(weight.byte_size());
  const Scratch copy(weight.is_contiguous() ? 0 : size);
  if (!weight.is_contiguous()) weight.read(copy.as<void>(), size);
  return use(
      Bytes(static_cast<const std::byte*>(weight.is_contiguous() ? weight.strided_data() : copy.as<void>()), size));
}

class Describer {
 public:
  Bytes describe(const Program& program) {
    const auto producer = builder_.CreateString(text("ndops ", version()));
    int position = 0;
    const auto inputs = each(program.inputs, [&](const ValueInfo& input) {
      const auto fallback = program.defaults.find(position++);
      const auto name = builder_.CreateString(input.name);
      return ndg::CreateInput(builder_, name, type(input), fallback != program.defaults.end() ? fallback->second : -1);
    });
    std::uint64_t end = 0;
    const auto weights = each(program.weights, [&](const Program::Weight& weight) {
      const NDArray& array = weight.checked();
      const std::uint64_t offset = std::exchange(end, ndg::aligned(end + array.byte_size()));
      const auto name = builder_.CreateString(weight.name);
      return ndg::CreateWeight(builder_, name, type({"", array.dtype(), array.partial_shape()}),
                               static_cast<ndg::WeightRole>(weight.role), offset,
                               with_bytes_of(array, [](Bytes bytes) { return padded_checksum(bytes); }));
    });
    const auto own_nodes = nodes(program);
    const auto own_outputs = outputs(program);
    const auto subgraphs = builder_.CreateVector(subgraphs_);
    const auto named_values = each(program.named_values, [&](const auto& entry) {
      return ndg::CreateNamedValue(builder_, builder_.CreateString(entry.first), entry.second);
    });
    const auto losses = builder_.CreateVectorOfStrings(program.loss_names);
    const auto metadata = each(program.metadata, [&](const auto& entry) {
      const auto key = builder_.CreateString(entry.first);
      return ndg::CreateText(builder_, key, builder_.CreateString(entry.second));
    });
    ndg::FinishGraphBuffer(
        builder_, ndg::CreateGraph(builder_, ndg::kFormatVersion, producer, inputs,
                                   static_cast<ndg::InputShapes>(program.input_shapes), weights, own_nodes, own_outputs,
                                   subgraphs, named_values, losses, metadata));
    return std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
  }

 private:
  template <class T>
  using List = Offset<flatbuffers::Vector<Offset<T>>>;

  /// A vector of what `write` makes of each item.
  template <class Items, class Write>
  auto each(const Items& items, const Write& write) -> Offset<flatbuffers::Vector<decltype(write(*items.begin()))>> {
    std::vector<decltype(write(*items.begin()))> written;
    written.reserve(items.size());
    for (const auto& item : items) {
      written.push_back(write(item));
      require(builder_.GetSize() < FLATBUFFERS_MAX_BUFFER_SIZE / 2, "the graph's description would be over 1 GiB");
    }
    return builder_.CreateVector(written);
  }

  Offset<ndg::Type> type(const ValueInfo& value) {
    std::vector<ndg::Extent> extents;
    if (value.shape.has_rank()) {
      for (const Extent& extent : value.shape.extents()) extents.emplace_back(extent.least(), extent.most());
    }
    const auto extent_list = extents.empty() ? 0 : builder_.CreateVectorOfStructs(extents);
    const auto names = value.axis_names.empty() ? 0 : builder_.CreateVectorOfStrings(value.axis_names);
    return ndg::CreateType(builder_, static_cast<std::uint8_t>(value.dtype), value.shape.has_rank(), extent_list,
                           names);
  }

  Offset<ndg::Argument> argument(const std::string& name, const ArgValue& value) {
    const ArgKind kind = value.kind();
    std::vector<int64_t> ints;
    std::vector<double> floats;
    if (kind == ArgKind::kBool) ints.push_back(value.as_bool() ? 1 : 0);
    if (kind == ArgKind::kInt) ints.push_back(value.as_int());
    if (kind == ArgKind::kDataType) ints.push_back(static_cast<int64_t>(value.as_data_type()));
    if (kind == ArgKind::kInts) ints.assign(value.as_ints().begin(), value.as_ints().end());
    if (kind == ArgKind::kSubgraph) ints.push_back(subgraph(*value.as_subgraph()));
    if (kind == ArgKind::kFloat) floats.push_back(value.as_float());
    if (kind == ArgKind::kFloats) floats.assign(value.as_floats().begin(), value.as_floats().end());
    const auto name_text = builder_.CreateSharedString(name);
    const auto int_list = ints.empty() ? 0 : builder_.CreateVector(ints);
    const auto float_list = floats.empty() ? 0 : builder_.CreateVector(floats);
    const auto value_text = kind == ArgKind::kString ? builder_.CreateString(value.as_string()) : 0;
    return ndg::CreateArgument(builder_, name_text, static_cast<ndg::ArgKind>(kind), int_list, float_list, value_text);
  }

  List<ndg::Node> nodes(const Program& program) {
    return each(program.nodes, [&](const GraphNode& node) {
      std::vector<Offset<ndg::Argument>> args;
      for (std::size_t k = 0; k < node.args.size(); ++k) {
        if (node.args[k].has_value()) args.push_back(argument(node.op->schema().args[k].name, node.args[k]));
      }
      const auto arg_list = builder_.CreateVector(args);
      const auto op = builder_.CreateSharedString(node.op->getOpName());
      const auto inputs = builder_.CreateVector(node.inputs);
      const auto name = node.name.empty() ? 0 : builder_.CreateString(node.name);
      const auto traced =
          node.traced.empty() ? 0 : each(node.traced, [&](const ValueInfo& value) { return type(value); });
      return ndg::CreateNode(builder_, op, inputs, arg_list, node.output_count, name, traced);
    });
  }

  List<ndg::Output> outputs(const Program& program) {
    auto value = program.output_values.begin();
    return each(program.outputs, [&](const ValueInfo& output) {
      const auto name = builder_.CreateString(output.name);
      return ndg::CreateOutput(builder_, name, type(output), *value++);
    });
  }

  int64_t subgraph(const Program& program) {
    const auto own_nodes = nodes(program);
    subgraphs_.push_back(ndg::CreateSubgraph(builder_, program.source_count(), own_nodes, outputs(program)));
    return std::ssize(subgraphs_) - 1;
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Offset<ndg::Subgraph>> subgraphs_;
};

}  // namespace

void write_ndg(const Program& program, const std::filesystem::path& path) {
  Describer describer;
  const Bytes description = describer.describe(program);
  AtomicFile file(path);
  write_padded(file, description);
  for (const Program::Weight& weight : program.weights) {
    with_bytes_of(weight.array, [&](Bytes bytes) { write_padded(file, bytes); });
  }
  const ndg::Trailer trailer{description.size(), padded_checksum(description, description.size()), ndg::kEndMark};
  file.write(&trailer, sizeof(trailer));
  file.commit();
}

}  // namespace ndops
