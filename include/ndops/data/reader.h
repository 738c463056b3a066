#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ndops/array/ndarray.h"

namespace NDOPS_API ndops {

/// A set of samples, each a datum and perhaps a label (a class's number) or a response (real numbers).
///
/// `load` comes before everything else; whatever takes a reader calls it. After that the reader doesn't change, and any
/// number of threads may fetch from it at once. An index out of range throws.
class Reader {
 public:
  virtual ~Reader() = default;

  /// Reads and checks the source. Loading again does nothing.
  virtual void load() = 0;
  /// A reader of the same samples. It shares what has been loaded.
  virtual std::shared_ptr<Reader> clone() const = 0;

  virtual int64_t sample_count() const = 0;
  /// The type in which a datum is stored, and its shape.
  virtual ArraySpec sample_spec() const = 0;
  /// 0 if there are no labels.
  virtual int64_t class_count() const { return 0; }
  /// A name for each class, or none if the labels are only numbers.
  virtual std::vector<std::string> class_names() const { return {}; }
  /// Nothing if there are no responses.
  virtual std::optional<Dims> response_shape() const { return std::nullopt; }

  /// Writes a datum's elements in row-major order, converted to `dtype`.
  virtual void fetch_datum(int64_t index, DataType dtype, void* destination) const = 0;
  /// These two throw unless they are overridden.
  virtual int64_t fetch_label(int64_t index) const;
  virtual void fetch_response(int64_t index, DataType dtype, void* destination) const;
};

using ReaderPtr = std::shared_ptr<Reader>;

}  // namespace ndops
