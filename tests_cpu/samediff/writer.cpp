#include "samediff/writer.h"

#include <flatbuffers/flatbuffers.h>
#include <zip.h>

#include "support/seeds.h"

namespace ndops::test {
namespace {

using Offset = flatbuffers::Offset<void>;

std::string bytes_of(const NDArray& array, Order order) {
  std::string bytes(array.byte_size(), '\0');
  (order == Order::kF ? array.transpose() : array).read(bytes.data(), bytes.size());
  return bytes;
}

std::vector<int64_t> shape_info(IntSpan shape, Order order) {
  std::vector<int64_t> info = {std::ssize(shape)};
  info.insert(info.end(), shape.begin(), shape.end());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    info.push_back(element_count(IntSpan(order == Order::kC ? shape.subspan(axis + 1) : shape.first(axis))));
  }
  info.insert(info.end(), {element_count(shape) == 0 ? 8 : 0, 1, order == Order::kC ? 'c' : 'f'});
  return info;
}

std::string output_name(const FlatNode& node, std::size_t k) { return k == 0 ? node.name : text(node.name, ":", k); }

class Writer {
 public:
  explicit Writer(const Model& model) : model_(model) {}

  std::string write() {
    std::vector<FlatVariable> variables(model_.variables.begin(), model_.variables.end());
    Names placeholders;
    int id = 0;
    for (const FlatVariable& variable : variables) {
      ids_[variable.name] = {++id, 0};
      if (variable.kind == kPlaceholder) placeholders.push_back(variable.name);
    }
    for (const FlatNode& node : model_.nodes) {
      ++id;
      for (std::size_t k = 0; k < node.types.size(); ++k) {
        ids_[output_name(node, k)] = {id, k};
        variables.push_back({output_name(node, k), static_cast<int>(node.types[k])});
      }
    }
    std::map<int, Offset> slots = {
        {1, each(variables, [&](const FlatVariable& item) { return variable(item); })},
        {2, each(model_.nodes, [&](const FlatNode& item) { return node(item); })},
        {3, model_.writes_outputs_as_ids ? pairs(model_.outputs) : texts(model_.outputs)},
        {6, texts(model_.losses)},
        {8, each(model_.updater_state, [&](const auto& entry) { return updater_state(entry.first, entry.second); })}};
    if (model_.lists_placeholders) slots[5] = texts(placeholders);
    if (!model_.training_config.empty()) slots[7] = string(model_.training_config);
    if (!model_.metadata.empty()) {
      slots[9] = each(model_.metadata, [&](const auto& entry) { return string(entry.first); });
      slots[10] = each(model_.metadata, [&](const auto& entry) { return string(entry.second); });
    }
    builder_.Finish(table(slots));
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }

 private:
  template <class T>
  void put(int slot, T value) {
    builder_.AddElement<T>(4 + (2 * slot), value, 0);
  }
  Offset table(const std::map<int, Offset>& slots, const std::function<void()>& put_numbers = [] {}) {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const auto& [slot, offset] : slots) builder_.AddOffset(4 + (2 * slot), offset);
    put_numbers();
    return {builder_.EndTable(start)};
  }
  template <class T>
  Offset numbers(const std::vector<T>& items) {
    return builder_.CreateVector(items).Union();
  }
  template <class Items, class Write>
  Offset each(const Items& items, const Write& write) {
    std::vector<Offset> offsets;
    offsets.reserve(items.size());
    for (const auto& item : items) offsets.push_back(write(item));
    return numbers(offsets);
  }
  Offset string(const std::string& value) { return builder_.CreateString(value).Union(); }
  Offset texts(const Names& items) {
    return each(items, [&](const std::string& item) { return string(item); });
  }
  /// An unknown name gives an id that nothing has.
  Offset pair(const std::string& name) {
    const std::pair<int, int> id = ids_.contains(name) ? ids_[name] : std::pair(-7, 0);
    return table({}, [&] {
      put(0, id.first);
      put(1, id.second);
    });
  }
  Offset pairs(const Names& names) {
    return each(names, [&](const std::string& name) { return pair(name); });
  }

  Offset array(const std::optional<FlatArray>& item) {
    if (!item) return {};
    const std::vector<std::int8_t> bytes(item->bytes.begin(), item->bytes.end());
    return table({{0, numbers(item->shape)}, {1, bytes.empty() ? Offset() : numbers(bytes)}}, [&] {
      put<std::uint8_t>(2, item->type);
      put<std::uint8_t>(3, item->order);
    });
  }

  Offset variable(const FlatVariable& item) {
    return table({{0, pair(item.name)},
                  {1, string(item.name)},
                  {3, item.shape ? numbers(*item.shape) : Offset()},
                  {4, array(item.array)},
                  {7, item.waits_for.empty() ? Offset() : texts(item.waits_for)}},
                 [&] {
                   put<std::uint8_t>(2, item.type);
                   put<std::uint8_t>(6, item.kind);
                 });
  }

  Offset node(const FlatNode& item) {
    std::vector<Offset> properties;
    const auto add = [&](const std::string& name, int slot, Offset value) {
      properties.push_back(table({{0, string(name)}, {slot, value}}));
    };
    for (const auto& [name, values] : item.long_properties) add(name, 2, numbers(values));
    for (const auto& [name, flag] : item.flag_properties) add(name, 5, numbers<std::uint8_t>({flag}));
    for (const auto& [name, value] : item.string_properties) add(name, 6, texts({value}));
    Names outputs;
    std::vector<std::uint8_t> types;
    for (const DataType type : item.types) {
      outputs.push_back(output_name(item, types.size()));
      types.push_back(static_cast<std::uint8_t>(type));
    }
    return table({{1, string(item.name)},
                  {4, numbers(properties)},
                  {6, pairs(item.inputs)},
                  {8, numbers(item.reals)},
                  {9, numbers(item.integers)},
                  {10, numbers(item.flags)},
                  {11, numbers(item.axes)},
                  {15, texts(outputs)},
                  {16, string(item.op)},
                  {17, numbers(types)},
                  {18, array(item.scalar)},
                  {19, texts(item.waits_for)},
                  {23, texts(item.strings)}},
                 [&] {
                   put(0, ids_[item.name].first);
                   put<std::uint8_t>(2, item.family);
                   put(3, item.number);
                 });
  }

  Offset updater_state(const std::string& name, const std::map<std::string, FlatArray>& state) {
    return table({{0, string(name)},
                  {1, each(state, [&](const auto& entry) { return string(entry.first); })},
                  {2, each(state, [&](const auto& entry) { return array(entry.second); })}});
  }

  const Model& model_;
  flatbuffers::FlatBufferBuilder builder_;
  std::map<std::string, std::pair<int, int>> ids_;
};

/// What Java's ObjectOutputStream writes for a LinkedHashMap of Pairs of Longs.
class Manifest {
 public:
  std::string write(const std::map<std::string, std::pair<int64_t, int64_t>>& entries) {
    bytes_ = "\xAC\xED" + number_bytes(5, 2) + "s";
    begin_class("java.util.LinkedHashMap", 2, 1);
    bytes_ += "Z" + utf("accessOrder") + "x";
    begin_class("java.util.HashMap", 3, 2);
    bytes_ += "F" + utf("loadFactor") + "I" + utf("threshold") + "xp";
    ++handles_;
    bytes_ += number_bytes(0x3F400000, 4) + number_bytes(12, 4) + "w\x08" + number_bytes(16, 4) +
              number_bytes(entries.size(), 4);
    for (const auto& [name, place] : entries) {
      bytes_ += "t" + utf(name);
      ++handles_;
      write_pair(place.first, place.second);
    }
    return bytes_ + "x" + '\0';
  }

 private:
  static std::string utf(const std::string& value) { return number_bytes(value.size(), 2) + value; }
  static std::string reference(int handle) { return "q" + number_bytes(0x7E0000 + handle, 4); }

  /// False if the stream has the class already, and so only refers to it.
  bool begin_class(const std::string& name, int flags, int field_count) {
    const auto [found, is_new] = classes_.emplace(name, handles_);
    if (!is_new) {
      bytes_ += reference(found->second);
      return false;
    }
    ++handles_;
    bytes_ += "r" + utf(name) + number_bytes(1, 8) + static_cast<char>(flags) + number_bytes(field_count, 2);
    return true;
  }

  void write_pair(int64_t key, int64_t value) {
    bytes_ += "s";
    if (begin_class("org.nd4j.common.primitives.Pair", 2, 2)) {
      bytes_ += "L" + utf("key") + "t" + utf("Ljava/lang/Object;") + "L" + utf("value") + reference(handles_++) + "xp";
    }
    ++handles_;
    write_long(key);
    write_long(value);
  }

  /// Java shares the objects of small numbers.
  void write_long(int64_t value) {
    if (longs_.contains(value)) {
      bytes_ += reference(longs_[value]);
      return;
    }
    bytes_ += "s";
    if (begin_class("java.lang.Long", 2, 1)) {
      bytes_ += "J" + utf("value") + "x";
      begin_class("java.lang.Number", 2, 0);
      bytes_ += "xp";
    }
    longs_[value] = handles_++;
    bytes_ += number_bytes(value, 8);
  }

  std::string bytes_;
  int handles_ = 0;
  std::map<std::string, int> classes_;
  std::map<int64_t, int> longs_;
};

}  // namespace

std::string number_bytes(std::uint64_t number, int width, bool is_big_endian) {
  std::string bytes;
  for (int k = 0; k < width; ++k) bytes += static_cast<char>(number >> (8U * (is_big_endian ? width - 1 - k : k)));
  return bytes;
}

FlatArray with_shape_info(const NDArray& array, Order order, bool is_big_endian) {
  std::string bytes = bytes_of(array, order);
  const int width = size_of(array.dtype());
  for (auto element = bytes.begin(); is_big_endian && element != bytes.end(); element += width) {
    std::reverse(element, element + width);
  }
  return {shape_info(array.shape(), order), bytes, static_cast<int>(array.dtype()), is_big_endian ? 1 : 0};
}

FlatArray with_extents(const NDArray& array, Order order) {
  return {{array.shape().begin(), array.shape().end()},
          bytes_of(array, order),
          static_cast<int>(array.dtype()),
          order == Order::kF ? 1 : 0};
}

FlatArray string_array(IntSpan shape, const Names& strings, bool is_early) {
  std::string offsets = (is_early ? number_bytes(strings.size(), 8) : "") + number_bytes(0, 8);
  std::string characters;
  for (const std::string& string : strings) offsets += number_bytes((characters += string).size(), 8, is_early);
  return {shape_info(shape, Order::kC), offsets + characters, kUtf8, 1};
}

std::string Model::constant(const NDArray& array, std::string name) {
  if (name.empty()) name = text("sd_var_", variables.size());
  variables.push_back({name, static_cast<int>(array.dtype()), kConstant, {}, with_shape_info(array)});
  return name;
}

std::string Model::trainable(std::string name, const NDArray& array) {
  constant(array, std::move(name));
  variables.back().kind = kTrainable;
  return variables.back().name;
}

std::string Model::placeholder(std::string name, DataType dtype, std::vector<int64_t> shape) {
  variables.push_back({name, static_cast<int>(dtype), kPlaceholder, std::move(shape)});
  return name;
}

std::string Model::add(FlatNode node) {
  if (node.name.empty()) node.name = text(node.op, "_", nodes.size());
  return nodes.emplace_back(std::move(node)).name;
}

std::string Model::op(std::string op, Names inputs, std::string name, DataType dtype) {
  return add({.name = std::move(name), .op = std::move(op), .inputs = std::move(inputs), .types = {dtype}});
}

std::string Model::logic(const std::string& op, Names inputs, std::string name) {
  const std::map<std::string, int> numbers = {{"switch", 30},         {"merge", 60}, {"loop_cond", 70},
                                              {"next_iteration", 80}, {"exit", 90},  {"enter", 100}};
  return add(
      {.name = std::move(name), .op = op, .family = kLogic, .number = numbers.at(op), .inputs = std::move(inputs)});
}

std::array<std::string, 2> Model::branch(const std::string& data, const std::string& predicate, std::string name) {
  name = logic("switch", {data, predicate}, std::move(name));
  nodes.back().types.push_back(kFloat64);
  return {name, name + ":1"};
}

std::string Model::enter(const std::string& data, const std::string& frame_name, bool is_constant) {
  logic("enter", {data});
  nodes.back().string_properties["frameName"] = frame_name;
  nodes.back().flag_properties["isConstant"] = is_constant;
  return nodes.back().name;
}

Names Model::loop(const Names& initial, const Body& condition, const Body& body, bool is_javas) {
  const std::string outer = std::exchange(frame, text("while_", nodes.size()));
  const auto next_name = [&](std::size_t k) { return text(frame, "/next_", k); };
  Names merged;
  for (const std::string& value : initial)
    merged.push_back(logic("merge", {enter(value, frame), next_name(merged.size())}));
  if (is_javas) {
    const std::string counter = trainable(frame + "/counter", NDArray::scalar(0));
    const std::string count = logic("merge", {counter, frame + "/count"}, frame + "/count");
    add({.op = "add_scalar", .family = kScalar, .inputs = {count}, .scalar = with_shape_info(NDArray::scalar(1))});
  }
  std::string predicate = condition(merged)[0];
  if (!is_javas) predicate = logic("loop_cond", {predicate});
  Names current;
  Names exits;
  for (const std::string& value : merged) {
    const auto [leaving, staying] = branch(value, predicate);
    exits.push_back(logic("exit", {leaving}));
    current.push_back(is_javas ? staying : op("identity", {staying}));
  }
  const Names next = body(current);
  for (std::size_t k = 0; k < next.size(); ++k) logic("next_iteration", {next[k]}, next_name(k));
  frame = outer;
  return exits;
}

std::string Model::bytes() const { return Writer(*this).write(); }

Graph Model::load() const { return load_text(bytes()); }

Graph load_text(std::string_view bytes) {
  offer_as_seed(bytes);
  Graph graph = Graph::load_bytes(std::as_bytes(std::span(bytes)));
  offer_as_seed(graph);
  return graph;
}

Names names_of(std::span<const ValueInfo> infos) {
  Names names;
  for (const ValueInfo& info : infos) names.push_back(info.name);
  return names;
}

NDArray value_of(const Graph& graph, const std::string& name, const NamedArrays& inputs) {
  return graph.run_named(inputs, {name}).at(name);
}

std::filesystem::path shared_folder(std::string_view name) {
  const char* const shared = std::getenv("NDOPS_SHARED_DIR");
  return std::filesystem::path(shared != nullptr ? shared : NDOPS_SOURCE_DIR "/../shared") / name;
}

std::string container(const Model& model, const NamedArrays& blobs) {
  constexpr int kHeaderBytes = 32;
  std::string body = model.bytes();
  std::map<std::string, std::pair<int64_t, int64_t>> places;
  for (const auto& [name, array] : blobs) {
    places[name] = {kHeaderBytes + body.size(), array.byte_size()};
    body += bytes_of(array, Order::kC);
  }
  const std::string manifest = Manifest().write(places);
  return "SDNB" + number_bytes(1, 4) + number_bytes(kHeaderBytes + body.size(), 8) + number_bytes(manifest.size(), 8) +
         number_bytes(kHeaderBytes, 8) + body + manifest;
}

std::string zip_archive(const std::map<std::string, std::string>& members) {
  const TempDir folder;
  zip_t* const archive = zip_open((folder / "a.zip").c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, bytes] : members) {
    zip_file_add(archive, name.c_str(), zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
  }
  EXPECT_EQ(zip_close(archive), 0);
  return read_file(folder / "a.zip");
}

}  // namespace ndops::test
