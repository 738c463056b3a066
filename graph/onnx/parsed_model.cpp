#include "graph/onnx/parsed_model.h"

#include <google/protobuf/io/coded_stream.h>

#include <functional>

#include "graph/limits.h"

namespace ndops::onnx {
namespace {

using google::protobuf::io::CodedInputStream;

enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

void require_intact(bool condition) {
  require(condition, "it is truncated or damaged, or isn't an .ndg, ONNX or SameDiff file");
}

const std::uint8_t* start_of(Bytes bytes) { return reinterpret_cast<const std::uint8_t*>(bytes.data()); }

void merge(Bytes bytes, google::protobuf::MessageLite& message) {
  if (bytes.empty()) return;
  CodedInputStream stream(start_of(bytes), static_cast<int>(bytes.size()));
  // A graph lies three messages inside the one around it, and its types take some more.
  stream.SetRecursionLimit((3 * Program::kDeepest) + 32);
  require_intact(message.MergePartialFromCodedStream(&stream) && stream.ConsumedEntireMessage());
}

/// Reads up to the end of a field's value if that is a number, and else to its start. Gives the bytes that remain.
int read_length(CodedInputStream& stream, std::uint32_t wire_type) {
  if (wire_type == kFixed64) return 8;
  if (wire_type == kFixed32) return 4;
  std::uint64_t number = 0;
  require_intact((wire_type == kVarint || wire_type == kDelimited) && stream.ReadVarint64(&number));
  if (wire_type == kVarint) return 0;
  require_intact(number <= std::numeric_limits<int>::max());
  return static_cast<int>(number);
}

/// Visits the fields of bytes or messages, with their numbers, their values and where their tags start.
template <class Visit>
void for_each_part(Bytes bytes, const Visit& visit) {
  CodedInputStream stream(start_of(bytes), static_cast<int>(bytes.size()));
  for (std::size_t start = 0; start < bytes.size(); start = stream.CurrentPosition()) {
    const std::uint32_t tag = stream.ReadTag();
    require_intact(tag != 0);
    const int length = read_length(stream, tag % 8);
    require_intact(stream.Skip(length));
    if (tag % 8 == kDelimited)
      visit(static_cast<int>(tag / 8), bytes.subspan(stream.CurrentPosition() - length, length), start);
  }
}

/// Parses the bytes into the message, except for one field of bytes or messages, whose values go to `take` instead.
void merge_except(Bytes bytes, google::protobuf::MessageLite& message, int field,
                  const std::function<void(Bytes)>& take) {
  std::size_t done = 0;
  for_each_part(bytes, [&](int number, Bytes value, std::size_t start) {
    if (number != field) return;
    merge(bytes.subspan(done, start - done), message);
    done = value.data() + value.size() - bytes.data();
    take(value);
  });
  merge(bytes.subspan(done), message);
}

/// Refuses too many nodes before they take memory, and too deep a nest by name, which the parser wouldn't.
class Survey {
 public:
  void of_model(Bytes model) {
    for_each_part(model, [&](int field, Bytes value, std::size_t /*start*/) {
      if (field == ModelProto::kGraphFieldNumber) of_nodes(value, GraphProto::kNodeFieldNumber, 0);
      if (field == ModelProto::kFunctionsFieldNumber) of_nodes(value, ndops_onnx::FunctionProto::kNodeFieldNumber, 0);
    });
  }

 private:
  template <class Visit>
  static void for_each(Bytes bytes, int wanted, const Visit& visit) {
    for_each_part(bytes, [&](int field, Bytes value, std::size_t /*start*/) {
      if (field == wanted) visit(value);
    });
  }

  void of_nodes(Bytes owner, int field, int depth) {
    check_depth(depth);
    for_each(owner, field, [&](Bytes node) {
      check_node_count(++count_);
      for_each(node, ndops_onnx::NodeProto::kAttributeFieldNumber, [&](Bytes attribute) {
        for_each(attribute, ndops_onnx::AttributeProto::kGFieldNumber,
                 [&](Bytes graph) { of_nodes(graph, GraphProto::kNodeFieldNumber, depth + 1); });
      });
    });
  }

  std::size_t count_ = 0;
};

}  // namespace

ParsedModel::ParsedModel(Bytes bytes) : structure_size_(bytes.size()) {
  require(!bytes.empty(), "it is empty");
  require(bytes.size() <= std::numeric_limits<int>::max(), "it isn't an .ndg or SameDiff file, and has ", bytes.size(),
          " bytes, where an ONNX file has under 2 GiB; a larger model keeps its weights as external data");
  Survey().of_model(bytes);
  merge_except(bytes, proto_, ModelProto::kGraphFieldNumber, [&](Bytes graph_bytes) {
    GraphProto& graph = *proto_.mutable_graph();
    merge_except(graph_bytes, graph, GraphProto::kInitializerFieldNumber, [&](Bytes tensor_bytes) {
      TensorProto& tensor = *graph.add_initializer();
      merge_except(tensor_bytes, tensor, TensorProto::kRawDataFieldNumber, [&](Bytes elements) {
        left_in_file_[&tensor] = elements;
        structure_size_ -= elements.size();
      });
    });
  });
  require_intact(proto_.has_graph());
}

Bytes ParsedModel::raw_data(const TensorProto& tensor) const {
  const auto found = left_in_file_.find(&tensor);
  return found != left_in_file_.end() ? found->second : std::as_bytes(std::span(tensor.raw_data()));
}

}  // namespace ndops::onnx
