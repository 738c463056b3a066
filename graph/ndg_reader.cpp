#include <ndg_generated.h>
#include <xxhash.h>

#include <cstring>
#include <set>

#include "graph/deferred_weight.h"
#include "graph/formats.h"
#include "graph/limits.h"
#include "graph/ndg_format.h"
#include "ndops/ops/registry.h"
#include "ops/binding.h"
#include "ops/dispatch.h"

namespace ndops {
namespace {

static_assert(static_cast<int>(ndg::ArgKind::MAX) == static_cast<int>(ArgKind::kSubgraph) &&
                  static_cast<int>(ndg::WeightRole::MAX) == static_cast<int>(WeightRole::kStatistic) &&
                  static_cast<int>(ndg::InputShapes::MAX) == static_cast<int>(Program::Shapes::kHints),
              "the file's enums are the library's");

template <class T>
using List = flatbuffers::Vector<flatbuffers::Offset<T>>;

struct Sections {
  const ndg::Graph* description;
  std::uint64_t description_bytes;
  std::shared_ptr<const void> description_owner;
  std::uint64_t data_offset;
  std::uint64_t data_bytes;
};

Sections verified_sections(const ModelFile& file) {
  ndg::Trailer trailer{};
  const std::uint64_t body = file.size() - std::min<std::uint64_t>(file.size(), sizeof(trailer));
  std::memcpy(&trailer, file.piece(body, file.size() - body).bytes.data(), file.size() - body);
  require(body > 0 && trailer.end_mark == ndg::kEndMark, "it is cut short, or has been added to");
  require(trailer.description_bytes < FLATBUFFERS_MAX_BUFFER_SIZE && ndg::aligned(trailer.description_bytes) <= body,
          "its description is longer than the file");
  const std::size_t padded = ndg::aligned(trailer.description_bytes);
  const auto [bytes, owner] = file.piece(0, padded);
  require(XXH3_64bits_withSeed(bytes.data(), padded, trailer.description_bytes) == trailer.checksum,
          "it is damaged: its checksum doesn't match");

  // Tables can be referred to many times over; a description that visits more than it could hold is refused.
  constexpr flatbuffers::uoffset_t kDeepest = 16;
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), trailer.description_bytes,
                                 kDeepest, static_cast<flatbuffers::uoffset_t>(trailer.description_bytes / 4));
  require(ndg::VerifyGraphBuffer(verifier), "its description is not a valid FlatBuffer");
  const ndg::Graph* const description = ndg::GetGraph(bytes.data());
  const std::uint32_t format = description->format_version();
  require(format >= 1 && format <= ndg::kFormatVersion, "it has format version ", format, " (written by ",
          description->producer() != nullptr ? description->producer()->str() : "an unknown program",
          "), and this ndops reads up to version ", ndg::kFormatVersion);
  return {description, trailer.description_bytes, owner, padded, body - padded};
}

class Reader {
 public:
  explicit Reader(const ModelFile& file)
      : file_(file),
        sections_(verified_sections(file)),
        room_(sections_.description_bytes),
        values_left_(static_cast<int64_t>(sections_.description_bytes / 2) + kFreeValues) {}

  Program read() {
    const ndg::Graph& description = *sections_.description;
    check_nodes();
    for (const ndg::Subgraph* const stored : *description.subgraphs()) {
      Program subgraph;
      subgraph.inputs.resize(take_values(stored->input_count()));
      read_body(subgraph, *stored->nodes(), *stored->outputs());
      subgraphs_.push_back(std::make_shared<const Program>(std::move(subgraph)));
    }
    Program program;
    for (const ndg::Input* const input : *description.inputs()) {
      if (input->default_weight() != -1) program.defaults.emplace(program.inputs.size(), input->default_weight());
      program.inputs.push_back(info(input->name(), *input->type()));
    }
    require(description.input_shapes() <= ndg::InputShapes::MAX, "its inputs' shapes have an unknown meaning");
    program.input_shapes = static_cast<Program::Shapes>(description.input_shapes());
    for (const ndg::Weight* const stored : *description.weights()) program.weights.push_back(weight(*stored));
    require(data_read_ == sections_.data_bytes, "its data is longer than its weights");
    read_body(program, *description.nodes(), *description.outputs());
    for (const ndg::NamedValue* const named : *description.named_values()) {
      program.named_values.emplace(string(named->name()), named->value());
    }
    for (const flatbuffers::String* const name : *description.loss_names()) program.loss_names.push_back(string(name));
    for (const ndg::Text* const entry : *description.metadata())
      program.metadata[string(entry->key())] = string(entry->value());
    program.check_names();
    return program;
  }

 private:
  /// Values that nothing names or uses take no room in the file, but some in memory.
  static constexpr int64_t kFreeValues = 1 << 20;

  /// Any number of tables can point at one long list or name, and each would get a copy of it.
  void take(std::uint64_t bytes) {
    require(bytes <= room_, "its description uses the same lists or names over and over");
    room_ -= bytes;
  }

  int take_values(int count) {
    require(count >= 0 && count <= values_left_, "it claims ", count, " values, more than it could use");
    values_left_ -= count;
    return count;
  }

  std::string string(const flatbuffers::String* stored) {
    if (stored == nullptr) return {};
    take(stored->size() + 1);
    return stored->str();
  }

  template <class T>
  std::span<const T> items(const flatbuffers::Vector<T>* list) {
    if (list == nullptr || list->size() == 0) return {};
    require(reinterpret_cast<std::uintptr_t>(list->Data()) % sizeof(T) == 0, "a list in it is misaligned");
    take(std::uint64_t{list->size()} * sizeof(T));
    return {list->data(), list->size()};
  }

  void check_nodes() const {
    std::set<std::string_view> named;
    std::string missing;
    std::size_t count = 0;
    const auto check = [&](const List<ndg::Node>& nodes) {
      check_node_count(count += nodes.size());
      for (const ndg::Node* const node : nodes) {
        constexpr std::size_t kLongestName = 256;
        require(node->op()->size() <= kLongestName, "an op's name has ", node->op()->size(), " letters");
        const std::string_view name = node->op()->string_view();
        if (!named.insert(name).second || OpRegistrator::getInstance().getOperation(name) != nullptr) continue;
        missing += text(missing.empty() ? "" : ", ", name);
      }
    };
    check(*sections_.description->nodes());
    for (const ndg::Subgraph* const subgraph : *sections_.description->subgraphs()) check(*subgraph->nodes());
    if (!missing.empty()) fail_with(ErrorCode::kNotFound, "it uses ops that aren't registered: ", missing);
  }

  ValueInfo info(const flatbuffers::String* name, const ndg::Type& type) {
    ValueInfo result{string(name), data_type_from_code(type.dtype()), PartialShape::unknown_rank()};
    if (!type.has_rank()) return result;
    std::vector<Extent> extents;
    const flatbuffers::uoffset_t rank = type.extents() != nullptr ? type.extents()->size() : 0;
    require(rank <= kMaxRank, "a value has rank ", rank);
    for (flatbuffers::uoffset_t axis = 0; axis < rank; ++axis) {
      std::array<int64_t, 2> bounds{};  // copied, because the verifier doesn't check the alignment of structs
      std::memcpy(bounds.data(), type.extents()->Data() + (axis * sizeof(bounds)), sizeof(bounds));
      extents.push_back(Extent::between(bounds[0], bounds[1]));
    }
    result.shape = PartialShape(std::move(extents));
    if (type.axis_names() != nullptr && type.axis_names()->size() == rank) {
      for (const flatbuffers::String* const axis : *type.axis_names()) result.axis_names.push_back(string(axis));
    }
    return result;
  }

  Program::Weight weight(const ndg::Weight& stored) {
    const ValueInfo declared = info(stored.name(), *stored.type());
    const ShapeInfo layout(declared.dtype, declared.shape.to_shape());
    const std::size_t size = ndg::aligned(layout.byte_size());
    require(stored.offset() == data_read_ && size <= sections_.data_bytes - data_read_, "weight '", declared.name,
            "' doesn't lie where it should in the file");
    require(stored.role() <= ndg::WeightRole::MAX, "weight '", declared.name, "' has an unknown role");
    const std::uint64_t offset = sections_.data_offset + std::exchange(data_read_, data_read_ + size);
    Program::Weight result{declared.name, {}, static_cast<WeightRole>(stored.role())};
    DeferredWeight::attach(result, file_, {declared.name, layout, offset, stored.checksum()});
    return result;
  }

  ArgValue argument(const ndg::Argument& stored) {
    const IntSpan ints = items(stored.ints());
    const std::span<const double> floats = items(stored.floats());
    const auto only = [&](const auto& list) {
      require(list.size() == 1, "argument '", stored.name()->string_view(), "' has ", list.size(), " values");
      return list[0];
    };
    switch (stored.kind()) {
      case ndg::ArgKind::None:
        return {};
      case ndg::ArgKind::Bool:
        return only(ints) != 0;
      case ndg::ArgKind::Int:
        return only(ints);
      case ndg::ArgKind::Float:
        return only(floats);
      case ndg::ArgKind::DataType:
        return data_type_from_code(only(ints));
      case ndg::ArgKind::String:
        return string(stored.text());
      case ndg::ArgKind::Ints:
        return ints;
      case ndg::ArgKind::Floats:
        return Floats(floats);
      case ndg::ArgKind::Subgraph: {
        // Each is used once, or a short file could stand for exponentially many nodes.
        const auto position = static_cast<std::size_t>(only(ints));
        require(position < subgraphs_.size() && subgraphs_[position], "subgraph ", only(ints), " is missing or taken");
        return std::exchange(subgraphs_[position], nullptr);
      }
    }
    fail("argument '", stored.name()->string_view(), "' is of an unknown kind");
  }

  GraphNode node(const ndg::Node& stored, int first_output) {
    const DeclarableOp& op = find_op(stored.op()->string_view());
    const std::span<const int> inputs = items(stored.inputs());
    GraphNode result{&op,          {inputs.begin(), inputs.end()},     {},
                     first_output, take_values(stored.output_count()), string(stored.name())};
    naming_errors(op, [&] {
      const std::vector<ArgSchema>& declared = op.schema().args;
      result.args.resize(declared.size());
      for (const ndg::Argument* const given : *stored.args()) {
        const auto found = std::ranges::find(declared, given->name()->string_view(), &ArgSchema::name);
        require(found != declared.end(), "has no argument '", given->name()->string_view(), "'");
        result.args[found - declared.begin()] = argument(*given);
      }
      complete_args(op.schema(), result.args);
    });
    if (stored.traced() != nullptr) {
      for (const ndg::Type* const type : *stored.traced()) result.traced.push_back(info(nullptr, *type));
    }
    return result;
  }

  void read_body(Program& program, const List<ndg::Node>& nodes, const List<ndg::Output>& outputs) {
    int made = program.source_count();
    program.nodes.reserve(nodes.size());
    for (const ndg::Node* const stored : nodes) made += program.nodes.emplace_back(node(*stored, made)).output_count;
    for (const ndg::Output* const output : outputs) {
      program.outputs.push_back(info(output->name(), *output->type()));
      program.output_values.push_back(output->value());
    }
    program.finish();
  }

  const ModelFile& file_;
  Sections sections_;
  std::uint64_t room_;
  int64_t values_left_;
  std::size_t data_read_ = 0;
  std::vector<Subgraph> subgraphs_;
};

}  // namespace

Program read_ndg(const ModelFile& file) { return Reader(file).read(); }

}  // namespace ndops
