#pragma once

#include <memory_resource>
#include <vector>

#include "lists.h"

namespace ndops_python {

/// The input arrays of one call of an op. A Python number among them gets its type from the arrays beside it.
class Inputs {
 public:
  explicit Inputs(std::pmr::memory_resource* memory) : entries_(memory), handles_(memory) {}

  /// None, or a null handle, leaves the input out. The schema is null in libnd4j's form.
  void add(nb::handle value, const ndops_input_schema* schema);
  /// Call it after the last `add`.
  void give_numbers_types();

  const ndops_array* const* data() const { return handles_.data(); }
  size_t size() const { return handles_.size(); }
  bool are_tiny() const;

  /// Whether a number that the arrays' half type can't hold was made float32, so that results need narrowing.
  bool widens_halves() const { return widens_halves_; }

  /// The results of `call`, which reads `data()`, in the types that they would have without any such widening.
  template <class Call>
  nb::list results_of(bool is_tiny, const Call& call) {
    nb::list results = python_list(list_from(is_tiny, call).get());
    if (!widens_halves_) return results;
    if (!is_comparison(results)) return narrowed(results);
    // As with `==`, an element equals the number that it was made from.
    make_numbers(false);
    return python_list(list_from(is_tiny, call).get());
  }

 private:
  struct Entry {
    nb::object value;
    const ndops_input_schema* schema;
    Array array;
    bool is_number;
  };

  void make_numbers(bool may_widen);
  Array number_array(const Entry& entry, bool may_widen);
  static bool is_comparison(const nb::list& results);
  nb::list narrowed(const nb::list& results) const;

  std::pmr::vector<Entry> entries_;
  std::pmr::vector<const ndops_array*> handles_;
  ndops_dtype float_type_ = 0;    // The widest of the arrays' floating types.
  ndops_dtype integer_type_ = 0;  // The first of their integer types.
  bool has_arrays_ = false;
  bool widens_halves_ = false;
};

}  // namespace ndops_python
