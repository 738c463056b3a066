#include "graph/onnx/operator.h"

#include "ops/binding.h"
#include "ops/inlined_ops.h"

namespace ndops::onnx {
namespace {

constexpr std::size_t kFirstAttribute = 2;

std::map<std::string, Operator, std::less<>>& table() {
  static auto* const instance = new std::map<std::string, Operator, std::less<>>;  // other statics may load models
  return *instance;
}

std::vector<std::string> split(std::string_view words, char separator) {
  std::vector<std::string> parts;
  while (!words.empty()) {
    const std::size_t end = std::min(words.find(separator), words.size());
    parts.emplace_back(words.substr(0, end));
    words.remove_prefix(std::min(end + 1, words.size()));
  }
  return parts;
}

Attribute parse_attribute(std::string_view word) {
  const std::size_t colon = word.find(':');
  return {std::string(word.substr(0, colon)), word.at(colon + 1),
          split(word.substr(std::min(colon + 3, word.size())), '|')};
}

ArgKind arg_kind_of(char kind) {
  using enum ArgKind;
  return std::array{kInt, kFloat, kString, kInts, kFloats, kString, kDataType, kInt, kInt}.at(
      std::string_view("ifsIFSdty").find(kind));
}

}  // namespace

int64_t Node::opset() const { return call_.arg(0).as_int(); }
int64_t Node::output_count() const { return call_.arg(1).as_int(); }

ArraySpan Node::inputs() const {
  std::size_t count = call_.inputs.size();
  while (count > 0 && !has_input(count - 1)) --count;
  return call_.inputs.first(count);
}

bool Node::has_input(std::size_t position) const {
  return position < call_.inputs.size() && call_.inputs[position].defined();
}

const NDArray& Node::operator[](std::size_t position) const {
  require(has_input(position), "input ", position, " is missing");
  return call_.inputs[position];
}

NDArray Node::optional(std::size_t position) const { return has_input(position) ? call_.inputs[position] : NDArray(); }
Dims Node::ints_in(std::size_t position) const { return integers_in((*this)[position], text("input ", position)); }
Floats Node::floats_in(std::size_t position) const { return Floats((*this)[position].to_vector<double>()); }

const ArgValue& Node::attribute(std::string_view name, bool is_required) const {
  const ArgValue& value = call_.arg(name);
  require(value.has_value() || !is_required, "attribute '", name, "' is missing");
  return value;
}

bool Node::has(std::string_view name) const { return attribute(name, false).has_value(); }

int64_t Node::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : attribute(name, true).as_int();
}

bool Node::flag(std::string_view name, bool fallback) const { return integer(name, fallback ? 1 : 0) != 0; }

double Node::real(std::string_view name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : attribute(name, true).as_float();
}

std::string Node::string(std::string_view name, const char* fallback) const {
  return fallback != nullptr && !has(name) ? fallback : attribute(name, true).as_string();
}

DataType Node::type(std::string_view name, std::optional<DataType> fallback) const {
  return fallback && !has(name) ? *fallback : attribute(name, true).as_data_type();
}

Dims Node::integers(std::string_view name) const { return has(name) ? Dims(call_.arg(name).as_ints()) : Dims(); }
Floats Node::reals(std::string_view name) const { return has(name) ? Floats(call_.arg(name).as_floats()) : Floats(); }
std::vector<std::string> Node::strings(std::string_view name) const { return split(string(name, ""), ','); }
NDArray Node::tensor(std::string_view name) const { return has(name) ? (*this)[integer(name)] : NDArray(); }

bool declare(std::initializer_list<Row> rows) {
  for (const Row& row : rows) {
    Operator& entry = table()[row.name];
    entry.since = row.since;
    std::vector<ArgSchema> args = {{.name = "opset", .kind = ArgKind::kInt, .least = row.since},
                                   {.name = "output_count", .kind = ArgKind::kInt, .least = 1}};
    for (const std::string& word : split(row.attributes, ' ')) entry.attributes.push_back(parse_attribute(word));
    args.reserve(kFirstAttribute + entry.attributes.size());
    for (const Attribute& attribute : entry.attributes) {
      args.push_back({.name = attribute.name, .kind = arg_kind_of(attribute.kind), .optional = true});
    }
    const auto body = [run = row.lowering.run](const Call& call) { return run(Node(call)); };
    entry.op = &declare_inlined_op(text("onnx.", row.name), std::move(args), body, row.uses_lists);
  }
  return true;
}

const std::map<std::string, Operator, std::less<>>& operators() { return table(); }

}  // namespace ndops::onnx
