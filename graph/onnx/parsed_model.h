#pragma once

#include <ndops_onnx.pb.h>

#include <span>
#include <unordered_map>

namespace ndops::onnx {

using ndops_onnx::AttributeProto;
using ndops_onnx::FunctionProto;
using ndops_onnx::GraphProto;
using ndops_onnx::ModelProto;
using ndops_onnx::NodeProto;
using ndops_onnx::SparseTensorProto;
using ndops_onnx::TensorProto;
using ndops_onnx::ValueInfoProto;

template <class T>
using Repeated = google::protobuf::RepeatedPtrField<T>;
using Bytes = std::span<const std::byte>;

/// An ONNX file's messages. The main graph's initializers, which are nearly all of most files, keep their elements in
/// the file's bytes, so those must outlive this.
class ParsedModel {
 public:
  explicit ParsedModel(Bytes bytes);

  const ModelProto& proto() const { return proto_; }
  /// The tensor's `raw_data`, wherever it is kept.
  Bytes raw_data(const TensorProto& tensor) const;
  /// The file's size without the initializers' elements.
  std::size_t structure_size() const { return structure_size_; }

 private:
  google::protobuf::Arena arena_;  // without one, parsing leaks if memory runs out
  ModelProto& proto_ = *ModelProto::default_instance().New(&arena_);
  std::unordered_map<const TensorProto*, Bytes> left_in_file_;
  std::size_t structure_size_;
};

}  // namespace ndops::onnx
