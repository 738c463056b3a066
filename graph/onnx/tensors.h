#pragma once

#include <filesystem>
#include <map>

#include "array/mapped_file.h"
#include "graph/onnx/parsed_model.h"
#include "ndops/array/ndarray.h"

namespace ndops::onnx {

/// The type that has ONNX's number, if ndops has it.
std::optional<DataType> element_type(int64_t number);
/// What ONNX calls the type, in lower case.
std::string element_type_name(int64_t number);

/// Makes arrays of a model's tensors, whose elements may lie in other files.
class TensorReader {
 public:
  /// The path is empty for a model from memory.
  TensorReader(const ParsedModel& model, std::filesystem::path path) : model_(model), path_(std::move(path)) {}

  /// Throws unless `element_type` knows the tensor's type.
  NDArray read(const TensorProto& tensor);
  /// Where each of a sparse tensor's values lies in the row-major order of the whole, as an int64 vector.
  NDArray positions(const SparseTensorProto& tensor);

 private:
  struct DataFile {
    std::shared_ptr<const MappedFile> contents;
    /// Tensors that couldn't be used in place, by offset, size and type. Tied weights share one.
    std::map<std::tuple<int64_t, int64_t, DataType>, NDArray> copies;
    int64_t copied_bytes = 0;
  };

  NDArray read_external(const TensorProto& tensor, DataType dtype, IntSpan shape, int64_t byte_size);
  DataFile& open(const std::string& location);

  const ParsedModel& model_;
  std::filesystem::path path_;
  std::map<std::filesystem::path, DataFile> files_;
};

}  // namespace ndops::onnx
