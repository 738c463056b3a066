// Verifies a SameDiff FlatBuffer, and decodes it.

#include <cstring>

#include "array/memory_ceiling.h"
#include "graph/limits.h"
#include "graph/samediff/source.h"
#include "samediff_generated.h"

namespace ndops::samediff {
namespace {

using Texts = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;
using Tables = flatbuffers::Vector<flatbuffers::Offset<flat::Unverified>>;

class Reader {
 public:
  Reader(Bytes bytes, bool is_in_container, Allowance& allowance)
      : first_(reinterpret_cast<const std::uint8_t*>(bytes.data())),
        size_(std::min<std::size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1)),
        is_in_container_(is_in_container),
        allowance_(allowance) {}

  Source read() {
    const auto* graph = root_as<flat::Graph>();
    if (graph == nullptr || graph->variables() == nullptr || graph->nodes() == nullptr) {
      fail(is_in_container_ ? "its graph is damaged"
                            : "it is not an .ndg, ONNX or SameDiff file, or it is truncated or damaged");
    }
    require(is_in_container_ || graph->placeholders() != nullptr,
            "it is a SameDiff graph from before 2019, whose layout is another and isn't supported; export the model "
            "again with ND4J 1.0.0-beta4 or later");
    // Four bytes of the file, or far fewer of an archive, can stand for one of these, which takes hundreds.
    check_node_count(graph->nodes()->size());
    require_host_memory(static_cast<double>((graph->nodes()->size() * sizeof(SourceNode)) +
                                            (graph->variables()->size() * sizeof(SourceVariable))));
    for_each<flat::Variable>(graph->variables(), "variable", [&](const auto& table) { read_variable(table); });
    for_each<flat::Node>(graph->nodes(), "node", [&](const auto& table) { read_node(table); });
    for_each<flat::UpdaterState>(graph->updater_states(), "updater state",
                                 [&](const auto& table) { read_updater_state(table); });
    source_.losses = texts(graph->losses());
    source_.training_config = string(graph->training_config());
    read_outputs();
    if (is_in_container_) read_metadata();
    return std::move(source_);
  }

 private:
  /// Java's files needn't be aligned, and the allowance bounds the number of tables.
  flatbuffers::Verifier verifier() const {
    constexpr flatbuffers::uoffset_t kDeepest = 8;
    return {first_, size_, kDeepest, std::numeric_limits<flatbuffers::uoffset_t>::max(), false};
  }

  /// Null if the file isn't of that form.
  template <class Table>
  const Table* root_as() const {
    if (size_ < 2 * sizeof(flatbuffers::uoffset_t) || !verifier().VerifyBuffer<Table>(nullptr)) return nullptr;
    return flatbuffers::GetRoot<Table>(first_);
  }

  template <class Table, class Visit>
  void for_each(const Tables* tables, std::string_view what, const Visit& visit) {
    for (flatbuffers::uoffset_t k = 0; tables != nullptr && k < tables->size(); ++k) {
      // An offset, and a table's own offset to its layout.
      allowance_.spend(2 * sizeof(flatbuffers::uoffset_t));
      const auto* table = reinterpret_cast<const Table*>(tables->Get(k));
      flatbuffers::Verifier checker = verifier();
      require(table->Verify(checker), what, " number ", k, " is damaged");
      visit(*table);
    }
  }

  std::string string(const flatbuffers::String* stored) {
    if (stored == nullptr) return {};
    allowance_.spend(stored->size() + sizeof(flatbuffers::uoffset_t));
    return stored->str();
  }

  Names texts(const Texts* stored) {
    Names result;
    for (flatbuffers::uoffset_t k = 0; stored != nullptr && k < stored->size(); ++k) {
      result.push_back(string(stored->Get(k)));
    }
    return result;
  }

  template <class List, class T>
  void append(List& list, const flatbuffers::Vector<T>* stored) {
    if (stored == nullptr) return;
    allowance_.spend(stored->size() * sizeof(T));
    for (std::size_t k = 0; k < stored->size(); ++k) {
      T item;
      std::memcpy(&item, stored->Data() + (k * sizeof(T)), sizeof(T));
      list.push_back(static_cast<typename List::value_type>(flatbuffers::EndianScalar(item)));
    }
  }

  /// Notes a type that ndops hasn't.
  bool is_supported(int type, const std::string& place) {
    if (!held_as(type)) source_.lacks.add(text("ND4J's element type ", type), place);
    return held_as(type).has_value();
  }

  /// Undefined if its type isn't supported. `place` names it, and `type_if_empty` is 0 if there is no better one.
  NDArray array(const flat::Array& table, const std::string& place, bool may_be_plain, int type_if_empty = 0) {
    StoredArray stored;
    if (table.buffer() != nullptr)
      stored.bytes = std::as_bytes(std::span(table.buffer()->data(), table.buffer()->size()));
    // A writer of early 2019 called every empty array a double one.
    stored.type = stored.bytes.empty() && type_if_empty != 0 ? type_if_empty : table.dtype();
    if (!is_supported(stored.type, place)) return {};
    Dims numbers;
    append(numbers, table.shape());
    try {
      if (is_shape_info(numbers) && !(may_be_plain && fills(numbers, stored))) {
        lay_out_by_shape_info(stored, numbers);
        stored.is_big_endian = table.order() == 1;
      } else {
        require(may_be_plain, "its shape-info is damaged");
        lay_out_densely(stored, numbers, table.order() == 1 ? Order::kF : Order::kC);
        // Some containers keep the place of an array whose elements are elsewhere, or were dropped.
        if (stored.bytes.empty() && std::ranges::count(numbers, 0) == 0) return {};
      }
      return decode_array(stored, allowance_);
    } catch (const Error& error) {
      fail_with(error.code(), place, ": ", error.cause());
    }
  }

  /// Whether the numbers, as extents, account for exactly the bytes.
  static bool fills(IntSpan numbers, const StoredArray& stored) {
    double bytes = size_of(held_as(stored.type).value_or(kUInt8));
    for (const int64_t extent : numbers) bytes *= static_cast<double>(extent);
    return bytes > 0 && bytes == static_cast<double>(stored.bytes.size());
  }

  void read_variable(const flat::Variable& table) {
    SourceVariable& variable = source_.variables.emplace_back();
    variable.name = string(table.name());
    const std::string place = text("variable '", variable.name, "'");
    require(!variable.name.empty(), "variable number ", source_.variables.size() - 1, " has no name");
    require(table.id() != nullptr, place, " has no id");
    require(table.kind() <= static_cast<int>(VariableKind::kSequence), place, " is of the unknown kind ", table.kind());
    variable.id = {table.id()->first(), table.id()->second()};
    variable.kind = static_cast<VariableKind>(table.kind());
    variable.type = table.dtype();
    if (table.shape() != nullptr) append(variable.shape.emplace(), table.shape());
    variable.waits_for = texts(table.waits_for());
    if (variable.kind == VariableKind::kSequence) source_.lacks.add("a stored sequence of arrays", place);
    if (is_supported(variable.type, place) && table.array() != nullptr && variable.kind != VariableKind::kComputed) {
      variable.array = array(*table.array(), place, is_in_container_, variable.type);
    }
  }

  void read_node(const flat::Node& table) {
    SourceNode& node = source_.nodes.emplace_back();
    node.id = table.id();
    node.name = string(table.name());
    node.op_name = string(table.op_name());
    node.family = static_cast<Family>(table.family());
    node.number = table.number();
    const std::string place = text("node '", node.name, "'");

    for (flatbuffers::uoffset_t k = 0; table.inputs() != nullptr && k < table.inputs()->size(); ++k) {
      allowance_.spend(sizeof(flatbuffers::uoffset_t));
      node.inputs.emplace_back(table.inputs()->Get(k)->first(), table.inputs()->Get(k)->second());
    }
    std::vector<std::int32_t> first_outputs;
    append(first_outputs, table.first_outputs());
    if (node.inputs.empty()) {
      for (const std::int32_t id : first_outputs) node.inputs.emplace_back(id, 0);
    }
    node.output_names = texts(table.output_names());
    append(node.output_types, table.output_types());
    for (const int type : node.output_types) is_supported(type, place);

    append(node.arguments.getTArgs(), table.reals());
    append(node.arguments.getIArgs(), table.integers());
    append(node.arguments.getBArgs(), table.flags());
    node.arguments.getSArgs() = texts(table.strings());
    std::vector<int> types;
    append(types, table.types());
    for (const int type : types) {
      if (is_supported(type, place)) node.arguments.getDArgs().push_back(held_as(type).value_or(kFloat32));
    }
    append(node.axes, table.axes());
    if (table.scalar() != nullptr) node.scalar = array(*table.scalar(), place, true);
    for_each<flat::Property>(table.properties(), "property", [&](const auto& stored) { read_property(stored, node); });

    node.waits_for = texts(table.waits_for());
    for (std::string& name : texts(table.waits_for_variables())) node.waits_for.push_back(std::move(name));
  }

  void read_property(const flat::Property& table, SourceNode& node) {
    Property property;
    append(property.integers, table.ints());
    append(property.integers, table.longs());
    append(property.integers, table.flags());
    append(property.reals, table.doubles());
    property.strings = texts(table.strings());
    node.properties.emplace(string(table.name()), std::move(property));
  }

  void read_updater_state(const flat::UpdaterState& table) {
    const std::string variable = string(table.variable());
    const Names keys = texts(table.keys());
    const std::size_t count = table.arrays() == nullptr ? 0 : table.arrays()->size();
    require(keys.size() == count, "the updater of '", variable, "' has ", keys.size(), " keys for ", count, " arrays");
    for (flatbuffers::uoffset_t k = 0; k < count; ++k) {
      allowance_.spend(variable.size() / 2);
      const std::string name = text(variable, "/updater/", keys[k]);
      const NDArray state = array(*table.arrays()->Get(k), text("'", name, "'"), is_in_container_);
      if (state.defined()) source_.updater_state.emplace(name, state);
    }
  }

  /// They are ids or names, depending on the writer. Bytes can pass as both, so the one that names variables counts.
  void read_outputs() {
    std::map<Id, const std::string*> names_by_id;
    std::set<std::string_view> names;
    const auto* by_name = root_as<flat::OutputsByName>();
    const auto* by_id = root_as<flat::OutputsById>();
    if (by_id != nullptr && (by_id->outputs() == nullptr || by_id->outputs()->size() == 0)) return;
    for (const SourceVariable& variable : source_.variables) {
      names_by_id.emplace(variable.id, &variable.name);
      names.insert(variable.name);
    }
    const auto is_known = [&](const flatbuffers::String* name) { return names.contains(string(name)); };
    if (by_name != nullptr && by_name->outputs() != nullptr &&
        std::all_of(by_name->outputs()->begin(), by_name->outputs()->end(), is_known)) {
      source_.outputs = texts(by_name->outputs());
      return;
    }
    require(by_id != nullptr, "its list of outputs is damaged");
    for (const flat::Pair* id : *by_id->outputs()) {
      const auto found = names_by_id.find({id->first(), id->second()});
      require(found != names_by_id.end(), "its output ", id->first(), ":", id->second(), " is no variable's id");
      allowance_.spend(found->second->size());
      source_.outputs.push_back(*found->second);
    }
  }

  void read_metadata() {
    const auto* table = root_as<flat::ContainerMetadata>();
    require(table != nullptr, "its metadata is damaged");
    const Names keys = texts(table->keys());
    const Names values = texts(table->values());
    for (std::size_t k = 0; k < std::min(keys.size(), values.size()); ++k) {
      if (!keys[k].empty()) source_.metadata[keys[k]] = values[k];
    }
  }

  const std::uint8_t* first_;
  std::size_t size_;
  bool is_in_container_;
  Allowance& allowance_;
  Source source_;
};

}  // namespace

const Property& SourceNode::property(std::string_view key) const {
  static const Property kNone;
  const auto found = properties.find(key);
  return found == properties.end() ? kNone : found->second;
}

void Lacks::add(const std::string& what, const std::string& place) { first_places_.emplace(what, place); }

void Lacks::add(const Lacks& others) { first_places_.insert(others.first_places_.begin(), others.first_places_.end()); }

void Lacks::throw_if_any() const {
  if (first_places_.empty()) return;
  std::string list;
  for (const auto& [what, place] : first_places_) list += text("\n  ", what, " (", place, ")");
  fail_with(ErrorCode::kNotFound, "the model needs what ndops doesn't support:", list);
}

Source read_flat_graph(Bytes bytes, bool is_in_container, Allowance& allowance) {
  return Reader(bytes, is_in_container, allowance).read();
}

}  // namespace ndops::samediff
