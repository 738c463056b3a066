#include "data/slot_filler.h"

#include <cstring>

#include "array/array_access.h"
#include "data/convert.h"

namespace ndops {
namespace {

using Source = Slot::Source;

Scalar element_at(DataType type, const std::byte* memory, int64_t position) {
  return visit_type(type, [&]<class T>() { return Scalar(reinterpret_cast<const T*>(memory)[position]); });
}

}  // namespace

SlotFiller::SlotFiller(const Reader& reader, const Slot& slot, const char* name)
    : name_(name), source_(slot.source), source_spec_(source_spec(reader)) {
  const bool is_own_type = source_ == Source::kDatum || source_ == Source::kLabel;
  spec_.dtype = slot.dtype.value_or(is_own_type ? source_spec_.dtype : kFloat32);
  const Dims own_shape = slot.columns.empty() ? source_spec_.shape : Dims{std::ssize(slot.columns)};
  spec_.shape = slot.shape.value_or(own_shape);
  require(element_count(spec_.shape) == element_count(own_shape), "the ", name_, " slot has the shape ", spec_.shape,
          ", but a sample gives it ", element_count(own_shape), " values (shape ", own_shape, ")");
  may_be_rounded_ = !slot.holds_ids && (is_floating(source_spec_.dtype) || size_of(source_spec_.dtype) == 1);

  fetched_type_ = spec_.dtype;
  if (is_integer(spec_.dtype) && promote(source_spec_.dtype, spec_.dtype) != spec_.dtype)
    fetched_type_ = is_floating(source_spec_.dtype) ? kFloat64 : source_spec_.dtype;
  choose_columns(slot.columns);
  const bool takes_all = runs_.size() == 1 && runs_[0].length == element_count(source_spec_.shape);
  if (takes_all && fetched_type_ == spec_.dtype) return;
  whole_sample_ = NDArray::empty(source_spec_.shape, fetched_type_);
  whole_sample_memory_ = detail::ArrayAccess::acquire(whole_sample_, Device{}, Access::kWrite);
}

ArraySpec SlotFiller::source_spec(const Reader& reader) const {
  if (source_ == Source::kDatum) return reader.sample_spec();
  if (source_ == Source::kResponse) {
    const std::optional<Dims> shape = reader.response_shape();
    if (!shape) fail("the ", name_, " slot takes responses, but the reader has none");
    return {kFloat64, *shape};
  }
  require(reader.class_count() > 0, "the ", name_, " slot takes labels, but the reader has none");
  return source_ == Source::kLabel ? ArraySpec{kInt64, {}} : ArraySpec{kBool, {reader.class_count()}};
}

void SlotFiller::choose_columns(const std::vector<int64_t>& columns) {
  const int64_t width = element_count(source_spec_.shape);
  if (columns.empty()) runs_.push_back({0, width});
  for (const int64_t given : columns) {
    require(given >= -width && given < width, "column ", given, " of the ", name_,
            " slot is out of range for samples of ", width, " values");
    const int64_t column = given < 0 ? given + width : given;
    if (runs_.empty() || runs_.back().first + runs_.back().length != column) runs_.push_back({column, 0});
    ++runs_.back().length;
  }
}

void SlotFiller::check_reader(const Reader& reader) const {
  const ArraySpec given = source_spec(reader);
  require(given == source_spec_, "the ", name_, " slot was made for samples of ", source_spec_,
          ", but the reader gives ", given);
}

void SlotFiller::fetch(const Reader& reader, int64_t index, std::byte* destination) const {
  if (source_ == Source::kDatum) {
    reader.fetch_datum(index, fetched_type_, destination);
    return;
  }
  if (source_ == Source::kResponse) {
    reader.fetch_response(index, fetched_type_, destination);
    return;
  }
  const int64_t label = reader.fetch_label(index);
  const int64_t classes = source_ == Source::kLabel ? reader.class_count() : source_spec_.shape[0];
  require(label >= 0 && label < classes, "sample ", index, " has the label ", label, ", but there are ", classes,
          " classes");
  if (source_ == Source::kLabel) {
    convert_elements(kInt64, &label, fetched_type_, destination, 1);
    return;
  }
  const int64_t one = 1;
  std::memset(destination, 0, classes * size_of(fetched_type_));
  convert_elements(kInt64, &one, fetched_type_, destination + (label * size_of(fetched_type_)), 1);
}

/// A fraction, a NaN or too great a number would otherwise pass for some other id.
void SlotFiller::check_exact(int64_t index, const Run& run, const std::byte* converted) const {
  for (int64_t k = 0; k < run.length; ++k) {
    const auto value = element_at(fetched_type_, whole_sample_memory_, run.first + k).as<double>();
    require(element_at(spec_.dtype, converted, k).as<double>() == value, "the ", name_, " slot is of type ",
            spec_.dtype, ", which can't hold the value ", value, " of sample ", index, ", column ", run.first + k);
  }
}

void SlotFiller::fill(const Reader& reader, int64_t index, std::byte* row) {
  if (!whole_sample_.defined()) {
    fetch(reader, index, row);
    return;
  }
  fetch(reader, index, whole_sample_memory_);
  for (const Run& run : runs_) {
    convert_elements(fetched_type_, whole_sample_memory_ + (run.first * size_of(fetched_type_)), spec_.dtype, row,
                     run.length);
    if (fetched_type_ != spec_.dtype) check_exact(index, run, row);
    row += run.length * size_of(spec_.dtype);
  }
}

}  // namespace ndops
