#include "faults.h"

#include "ndops/ops/declarable_op.h"
#include "ndops/ops/lists.h"
#include "ndops/testing/layouts.h"
#include "values.h"

namespace ndops::checks {
namespace {

constexpr int64_t kMostCells = 1 << 14;

constexpr int64_t two_to(int power) { return int64_t{1} << power; }

int64_t draw_integer(Dice& dice) {
  if (dice.one_in(2)) return dice.below(12) - 3;
  if (!dice.one_in(3)) return dice.pick(kBadIntegers);
  return dice.pick<int64_t>({32, 33, 63, 64, 65, 257, 65536, -two_to(31), two_to(32), two_to(32) + 1, two_to(59),
                             two_to(62), kMost - 1, kLeast + 1});
}

double draw_float(Dice& dice) {
  return dice.one_in(3) ? dice.pick({-1.0, -0.0, 0.5, 1.0, 2.0, 3.0, 1e-42, 3e38, -3e38, 1e4}) : dice.pick(kBadFloats);
}

DataType draw_type(Dice& dice) { return dice.one_in(16) ? DataType{99} : dice.pick(kAllDataTypes); }

std::string draw_text(Dice& dice) {
  if (dice.one_in(2)) return dice.pick({"", "no such thing", "float32", "same", "\xff\xfe", "...", "ii->ii", "%s%n"});
  std::string letters;  // close enough to a formula to get past a parser's first check
  for (int64_t k = dice.below(10); k > 0; --k) letters += dice.pick({"i", "j", "k", "b", ",", "->", "...", " ", "."});
  return letters;
}

int64_t draw_huge_extent(Dice& dice) { return dice.pick({two_to(44), two_to(44) + 1, 3 * two_to(48), two_to(56)}); }

int64_t draw_extent(Dice& dice) {
  return dice.one_in(6) ? draw_huge_extent(dice) : dice.pick<int64_t>({0, 0, 0, 1, 1, 1, 2, 3, 5, 17, 33, 70});
}

template <class List, class Draw>
void spoil_list(List& list, Dice& dice, const Draw& draw) {
  const int64_t way = list.empty() ? 0 : dice.below(12);
  if (way == 0) {
    for (int64_t k = dice.one_in(12) ? 40 : 1 + dice.below(3); k > 0; --k) list.push_back(draw(dice));
  } else if (way == 1) {
    list.resize(dice.below(list.size()));
  } else if (way == 2) {
    std::ranges::fill(list, draw(dice));
  } else {
    const int64_t position = dice.below(list.size());
    list[position] = draw(dice);
  }
}

/// Prefers the lists that the call uses.
void spoil_arguments(OpArgsHolder& call, Dice& dice) {
  const auto wants = [&](int size, int odds) { return dice.one_in(size > 0 ? odds : 10); };
  if (wants(call.getNumSArgs(), 2)) return spoil_list(call.getSArgs(), dice, draw_text);
  if (wants(call.getNumDArgs(), 3)) return spoil_list(call.getDArgs(), dice, draw_type);
  if (wants(call.getNumBArgs(), 3)) return spoil_list(call.getBArgs(), dice, [](Dice& own) { return own.one_in(2); });
  if (wants(call.getNumTArgs(), 2)) return spoil_list(call.getTArgs(), dice, draw_float);
  spoil_list(call.getIArgs(), dice, draw_integer);
}

Dims spoiled_shape(Dims shape, Dice& dice) {
  const int64_t axis = dice.below(std::max<std::size_t>(shape.size(), 1));
  switch (shape.empty() ? dice.below(2) : dice.below(10)) {
    case 0:
      shape.insert_at(dice.one_in(2) ? axis : shape.size(), draw_extent(dice));
      return shape;
    case 1: {
      const int rank = dice.pick({0, 0, 7, kMaxRank - 1, kMaxRank});
      return rank <= std::ssize(shape) ? Dims() : join({Dims::filled(rank - shape.size(), 1), shape});
    }
    case 2:
      shape.erase_at(axis);
      return shape;
    case 3:
      std::ranges::fill(shape, dice.below(2));
      return shape;
    case 4:
      shape[axis] = dice.one_in(2) ? draw_huge_extent(dice) : two_to(31) - dice.below(2);
      shape[(axis + 1 + dice.below(std::max<std::size_t>(shape.size() - 1, 1))) % shape.size()] = 0;
      return shape;
    default:
      shape[axis] = draw_extent(dice);
      return shape;
  }
}

NDArray with_bad_elements(const NDArray& array, Dice& dice) {
  const bool is_real = is_floating(array.dtype());
  const DataType dtype = is_real || dice.one_in(2) ? array.dtype() : dice.pick({kInt64, kInt64, kUInt64, kFloat64});
  NDArray copy = copy_as(array, dtype);
  const auto draw = [&] { return is_floating(dtype) ? Scalar(draw_float(dice)) : Scalar(draw_integer(dice)); };
  if (dice.one_in(4)) return NDArray::full(array.shape(), draw(), dtype);
  for (int64_t count = 1 + dice.below(3); count > 0 && array.size() > 0; --count) {
    Dims index = array.shape();
    for (int64_t& position : index) position = dice.below(position);
    copy.set(index, draw());
  }
  return copy;
}

NDArray spoiled_array(const NDArray& array, Dice& dice) {
  if (!is_plain(array)) return dice.one_in(2) ? array : random_array({dice.pick(kAllDataTypes), {2, 3}}, 1);
  const int64_t way = dice.below(24);
  if (way < 9) return stretched(array, spoiled_shape(array.shape(), dice), dice);
  if (way < 17) return with_bad_elements(array, dice);
  if (way < 20) return copy_as(array, dice.pick(kAllDataTypes));
  if (way < 22) return array.rank() <= 6 ? GuardedArray(array, dice.pick(kAllLayouts)).array() : array;
  if (way < 23) return dice.one_in(2) ? placeholder(array.dtype(), array.shape()) : make_list({array, NDArray()});
  return {};
}

void spoil_count(Arrays& arrays, Dice& dice) {
  const int64_t first = dice.below(arrays.size());
  const int64_t second = dice.below(arrays.size());
  const int64_t way = dice.below(4);
  if (way == 0) arrays.erase_at(first);
  if (way == 1) arrays.push_back(dice.one_in(2) ? arrays[first] : NDArray::scalar(draw_integer(dice)));
  if (way == 2) std::swap(arrays[first], arrays[second]);
  if (way == 3) arrays[first] = arrays[second];
}

/// One extent, or the type, changes in every array that has it. They still agree, so the call gets past more checks.
void spoil_together(Arrays& arrays, Dice& dice) {
  const NDArray model = dice.pick(arrays);
  if (!is_plain(model)) return;
  const bool changes_type = model.rank() == 0 || dice.one_in(4);
  const DataType dtype = dice.pick(kAllDataTypes);
  const int64_t from = changes_type ? 0 : dice.pick(model.shape());
  const int64_t to = draw_extent(dice);
  const int64_t emptied = changes_type || is_small({to}) || dice.one_in(2) ? -1 : dice.pick(model.shape());
  for (NDArray& array : arrays) {
    if (!is_plain(array)) continue;
    if (changes_type) {
      if (array.dtype() == model.dtype()) array = copy_as(array, dtype);
      continue;
    }
    Dims shape = array.shape();
    for (int64_t& extent : shape) extent = extent == from ? to : extent == emptied ? 0 : extent;
    if (array.shape() != shape) array = stretched(array, shape, dice);
  }
}

std::string describe(const NDArray& array) {
  if (!array.defined()) return "_";
  if (is_list(array)) return text("list of ", array.item<int64_t>());
  if (array.is_traced()) return text("placeholder ", array.spec());
  std::string words = text(array.spec(), array.is_contiguous() ? "" : text("/", array.strides()));
  if (array.size() > 8 || array.size() == 0) return words;
  const char* separator = "=";
  const auto append = [&](const auto& values) {
    for (const auto value : values) words += text(std::exchange(separator, ","), value);
  };
  if (is_floating(array.dtype())) {
    append(array.to_vector<double>());
  } else if (array.dtype() == kBool) {
    // As bytes, since an output may lie over an input of another type.
    append(
        NDArray::wrap_read_only(array.strided_data(), {kUInt8, array.shape(), array.strides()}).to_vector<int64_t>());
  } else {
    append(array.to_vector<int64_t>());
  }
  return words;
}

}  // namespace

bool is_small(IntSpan shape) {
  double cells = 1;
  for (const int64_t extent : shape) cells *= static_cast<double>(std::max<int64_t>(extent, 1));
  return cells <= kMostCells;
}

bool is_plain(const NDArray& array) {
  return array.defined() && !array.is_traced() && !is_list(array) && is_small(array.shape());
}

ArgValue draw_argument(Dice& dice) {
  switch (dice.below(9)) {
    case 0:
      return {};
    case 1:
      return dice.one_in(2);
    case 2:
      return draw_float(dice);
    case 3:
      return draw_type(dice);
    case 4:
      return draw_text(dice);
    case 5:
      return dice.one_in(3) ? Floats() : Floats{draw_float(dice), draw_float(dice)};
    case 6: {
      Dims integers = Dims::filled(dice.below(5));
      for (int64_t& integer : integers) integer = draw_integer(dice);
      return integers;
    }
    default:
      return draw_integer(dice);
  }
}

NDArray stretched(const NDArray& model, IntSpan shape, Dice& dice) {
  const int64_t count = element_count(shape);
  if (count > two_to(20) && count < two_to(44)) return stretched(model, {two_to(44)}, dice);
  if (is_small(shape)) return array_like(model, shape, dice.bits());
  Dims stored = shape;
  while (!is_small(stored)) *std::ranges::max_element(stored) = 1;
  const NDArray elements = array_like(model, stored, dice.bits());
  Dims strides = elements.strides();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= stored[axis] == shape[axis] ? 1 : 0;
  NDArray view = NDArray::wrap_read_only(elements.strided_data(), {model.dtype(), shape, strides}, [elements] {});
  view.freeze();
  return view;
}

void add_fault(OpArgsHolder& call, Dice& dice) {
  Arrays& arrays = call.getInArrs();
  const bool has_arguments = call.getNumIArgs() + call.getNumTArgs() + call.getNumDArgs() + call.getNumSArgs() > 0;
  try {
    if (arrays.empty()) {
      dice.one_in(5) ? arrays.push_back(NDArray::vector<int64_t>({draw_integer(dice)})) : spoil_arguments(call, dice);
    } else if (dice.one_in(has_arguments ? 3 : 10)) {
      spoil_arguments(call, dice);
    } else if (dice.one_in(3)) {
      spoil_together(arrays, dice);
    } else if (dice.one_in(8)) {
      spoil_count(arrays, dice);
    } else {
      NDArray& array = arrays[dice.below(arrays.size())];
      array = spoiled_array(array, dice);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): no array can have that shape, so no caller can pass one
  }
}

std::string describe(ArraySpan arrays) {
  std::string words;
  for (const NDArray& array : arrays) words += text(words.empty() ? "" : " ", describe(array));
  return words;
}

std::string describe(const OpArgsHolder& call) {
  std::string words = describe(ArraySpan(call.getInArrs()));
  const auto append = [&](const char* separator, const auto& values) {
    for (const auto& value : values) words += text(std::exchange(separator, ","), value);
  };
  append(" t=", call.getTArgs());
  append(" i=", call.getIArgs());
  append(" b=", call.getBArgs());
  Dims codes;  // one may be no type, and have no name
  for (const DataType dtype : call.getDArgs()) codes.push_back(static_cast<int64_t>(dtype));
  append(" d=", codes);
  append(" s=", call.getSArgs());
  return words;
}

}  // namespace ndops::checks
