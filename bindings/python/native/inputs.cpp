#include "inputs.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

namespace ndops_python {
namespace {

ndops_dtype wider_float(ndops_dtype a, ndops_dtype b) {
  if (a == 0 || a == b) return b;
  return a == NDOPS_FLOAT64 || b == NDOPS_FLOAT64 ? NDOPS_FLOAT64 : NDOPS_FLOAT32;
}

double real_value(const ndops_value& number) {
  if (number.kind == NDOPS_KIND_UINT) return static_cast<double>(static_cast<uint64_t>(number.integer));
  return number.kind == NDOPS_KIND_FLOAT ? number.real : static_cast<double>(number.integer);
}

/// By the formats' own limits, since an array made while tracing may have no elements to read back.
bool half_holds(ndops_dtype half, double value) {
  if (!std::isfinite(value) || value == 0) return true;
  const bool is_brain = half == NDOPS_BFLOAT16;
  int exponent = 0;
  const double significand = std::ldexp(std::frexp(value, &exponent), is_brain ? 8 : 11);
  return std::trunc(significand) == significand && exponent > (is_brain ? -126 : -14) &&
         exponent <= (is_brain ? 128 : 16);
}

}  // namespace

void Inputs::add(nb::handle value, const ndops_input_schema* schema) {
  Entry entry{{}, schema, {}, false};
  if (value.is_valid() && !value.is_none()) {
    entry.is_number = !is_array(value) && is_number(value);
    if (entry.is_number) {
      entry.value = nb::borrow(value);
    } else {
      entry.array = to_array(value);
    }
  }
  handles_.push_back(entry.array.is_valid() ? entry.array.get() : nullptr);
  entries_.push_back(std::move(entry));
}

void Inputs::give_numbers_types() {
  if (std::ranges::none_of(entries_, &Entry::is_number)) return;
  for (const Entry& entry : entries_) {
    if (!entry.array.is_valid() || (entry.schema != nullptr && entry.schema->argument != nullptr)) continue;
    has_arrays_ = true;
    const ndops_dtype dtype = entry.array.info().dtype;
    if (is_floating(dtype)) {
      float_type_ = wider_float(float_type_, dtype);
    } else if (dtype != NDOPS_BOOL && integer_type_ == 0) {
      integer_type_ = dtype;
    }
  }
  make_numbers(true);
}

void Inputs::make_numbers(bool may_widen) {
  for (size_t k = 0; k < entries_.size(); ++k) {
    if (!entries_[k].is_number) continue;
    entries_[k].array = number_array(entries_[k], may_widen);
    handles_[k] = entries_[k].array.get();
  }
}

Array Inputs::number_array(const Entry& entry, bool may_widen) {
  const ndops_value number = to_number(entry.value, float_type_ != 0);
  const std::string_view types = entry.schema != nullptr ? entry.schema->types : "any";
  // The op converts a number such as a learning rate itself.
  const bool is_converted = entry.schema != nullptr && entry.schema->argument != nullptr;

  if (number.kind == NDOPS_KIND_BOOL && (types == "any" || types == "bool")) return scalar_array(number, NDOPS_BOOL);
  const bool is_integer = number.kind != NDOPS_KIND_FLOAT && types != "floating";
  // An integer stays one, since it may be an index, unless the half that it meets would round it.
  const bool is_rounded = is_half(float_type_) && !half_holds(float_type_, real_value(number));
  if (is_integer && (!is_rounded || is_converted || types != "any")) {
    if (number.kind == NDOPS_KIND_UINT) return scalar_array(number, NDOPS_UINT64);
    return scalar_array(number, !is_converted && holds(integer_type_, number.integer) ? integer_type_ : NDOPS_INT64);
  }
  if (is_converted || !has_arrays_) return scalar_array(number, NDOPS_FLOAT64);
  const bool widens = is_rounded && may_widen;
  widens_halves_ = widens_halves_ || widens;
  return scalar_array(number, float_type_ == 0 || widens ? NDOPS_FLOAT32 : float_type_);
}

bool Inputs::are_tiny() const {
  const auto is_given = [](const Entry& entry) { return entry.array.is_valid(); };
  const auto is_large = [](const Entry& entry) { return entry.array.is_valid() && !entry.array.is_tiny(); };
  return std::ranges::any_of(entries_, is_given) && std::ranges::none_of(entries_, is_large) && computes_on_host();
}

bool Inputs::is_comparison(const nb::list& results) {
  return results.size() == 1 && to_array(results[0]).info().dtype == NDOPS_BOOL;
}

nb::list Inputs::narrowed(const nb::list& results) const {
  nb::list arrays;
  for (const nb::handle result : results) {
    const Array array = to_array(result);
    arrays.append(array.info().dtype == NDOPS_FLOAT32 ? converted_copy(array, float_type_) : array);
  }
  return arrays;
}

}  // namespace ndops_python
