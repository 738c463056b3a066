#include "ndops/ops/math.h"
#include "ops/built_in_ops.h"
#include "ops/compute_type.h"
#include "ops/operands.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

DataType unsigned_type(DataType dtype) {
  return visit_word_type(size_of(dtype), []<class Word>() { return data_type_of<Word>(); });
}

ArraySpec integer_result(const NDArray& x, const NDArray& y) {
  const DataType common = promote(x.dtype(), y.dtype());
  require(is_integer(common), "no integer type holds both ", x.dtype(), " and ", y.dtype());
  return {common, broadcast_shapes(x.shape(), y.shape())};
}

/// No integer type holds both uint64 and a signed one. libnd4j converts the second operand to the first one's type.
void second_in_type_of_first(OpArgsHolder& call) {
  Arrays& arrays = call.getInArrs();
  const auto holds_integers = [](const NDArray& x) { return x.defined() && is_integer(x.dtype()); };
  if (arrays.size() != 2 || !std::ranges::all_of(arrays, holds_integers)) return;
  if (!is_integer(promote(arrays[0].dtype(), arrays[1].dtype()))) arrays[1] = arrays[1].as_type(arrays[0].dtype());
}

void on_integers(OpBuilder& op) {
  op.adapter(second_in_type_of_first).elementwise(ResultType::kPromoted).shapes(integer_result).not_differentiable();
}

void bitwise(OpBuilder& op) {
  op.input("x", kInteger)
      .input("y", kInteger)
      .with(on_integers)
      .sample("int32[2,3] int32[3]")
      .sample("uint8[3] uint8[]");
}

void shift(OpBuilder& op) {
  op.input("x", kInteger).input("count", kInteger).with(on_integers).sample("int32[2,3]:-9..9 int32[3]:0..4");
}

void rotation(OpBuilder& op) {
  op.input("x", kInteger)
      .input("count", kInteger)
      .not_differentiable()
      .sample("int32[2,3]=8,16,24,0,8,16 int32[3]=0,1,2");
}

NDArray rotated(const NDArray& x, const NDArray& count, bool leftwards) {
  // Every width is a power of two, so the low bits of a number are its remainder, whatever its sign.
  const int last = (8 * size_of(x.dtype())) - 1;
  const NDArray bits = x.as_type(unsigned_type(x.dtype()));
  const NDArray amount = count.as_type(bits.dtype());
  const NDArray forth = bitwise_and(amount, last);
  const NDArray back = bitwise_and(-amount, last);
  return bitwise_or(shift_bits(bits, leftwards ? forth : back), rshift_bits(bits, leftwards ? back : forth))
      .as_type(x.dtype());
}

NDOPS_OP(bitwise_and).doc("The bits that are set in both x and y.").with(bitwise);
NDOPS_OP(bitwise_or).doc("The bits that are set in x or y.").with(bitwise);
NDOPS_OP(bitwise_xor).doc("The bits that are set in exactly one of x and y.").with(bitwise);

NDOPS_OP(shift_bits)
    .doc("x shifted left by count bits. A count that is negative, or not less than the type's width, gives 0.")
    .with(shift);

NDOPS_OP(rshift_bits)
    .doc(
        "x shifted right by count bits, keeping its sign. A count that is negative, or not less than the type's width, "
        "gives 0, or -1 for a negative x.")
    .with(shift);

NDOPS_OP(cyclic_shift_bits)
    .doc("x with its bits rotated left by count places, in x's type. A negative count rotates right.")
    .with(rotation)
    .composite([](const NDArray& x, const NDArray& count) { return rotated(x, count, true); });

NDOPS_OP(cyclic_rshift_bits)
    .doc("x with its bits rotated right by count places, in x's type. A negative count rotates left.")
    .with(rotation)
    .composite([](const NDArray& x, const NDArray& count) { return rotated(x, count, false); });

NDOPS_OP(toggle_bits)
    .doc("Each array with all its bits inverted.")
    .inputs("arrays", kInteger)
    .many_outputs()
    .not_differentiable()
    .composite([](ArraySpan arrays) {
      Arrays results;
      for (const NDArray& x : arrays) results.push_back(bitwise_xor(x, NDArray::scalar(-1, x.dtype())));
      return results;
    })
    .sample("int32[2,3]=-1,2,0,3,-4,5")
    .sample("int64[2]=-1,7 int8[3]=5,-128,0");

NDOPS_OP(bitwise_count)
    .doc("How many bits of |x| are set, in x's type.")
    .input("x", kInteger)
    .elementwise(ResultType::kPromoted)
    .not_differentiable()
    .sample("int32[2,3]:-99..99");

NDOPS_OP(bits_hamming_distance)
    .doc("The number of bits in which two arrays of one type and size differ, as an int64 of rank 0.")
    .input("x", kInteger)
    .input("y", kInteger)
    .not_differentiable()
    .composite([](const NDArray& x, const NDArray& y) {
      require(x.dtype() == y.dtype(), "x is ", x.dtype(), " but y is ", y.dtype());
      require(x.size() == y.size(), "x has ", x.size(), " elements but y has ", y.size());
      const NDArray differing = bitwise_xor(reshaped(x, {x.size()}), reshaped(y, {x.size()}));
      return reduce(bitwise_count_op({differing.as_type(unsigned_type(x.dtype()))}).as_type(kInt64), ReduceMode::kSum,
                    {0}, false);
    })
    .sample("int32[2,3] int32[2,3]");

NDOPS_OP(compare_and_bitpack)
    .doc(
        "x > threshold, packed eight to a uint8 along the last axis, with the first in the highest bit. Bools are "
        "packed as they are.")
    .input("x")
    .input("threshold")
    .not_differentiable()
    .composite([](const NDArray& x, const NDArray& threshold) {
      require(x.rank() > 0 && x.extent(-1) % 8 == 0, "the last extent of x must be a multiple of 8, but its shape is ",
              x.shape());
      const NDArray limit = operand_as(threshold, threshold.dtype());
      const Dims groups = join({x.shape().first(x.rank() - 1), {x.extent(-1) / 8, 8}});
      const NDArray flags = reshaped(x.dtype() == kBool ? x : x > limit, groups);
      const NDArray bits = shift_bits(flags.as_type(kUInt8), (7 - iota(8)).as_type(kUInt8));
      return reduce(bits, ReduceMode::kSum, {x.rank()}, false).as_type(kUInt8);
    })
    .sample("[2,16] []=0")
    .sample("bool[8] bool[]");

NDOPS_OP(bitcast)
    .doc(
        "The bytes of x as another type. For a narrower type a new last axis holds the parts of each element, in the "
        "machine's byte order; for a wider one x's last axis must hold them, and is removed.")
    .aliases({"BitCast"})
    .input("x")
    .dtype_arg("dtype")
    .in_list(ArgList::kI)
    .adapter([](OpArgsHolder& call) {
      if (call.getNumDArgs() > 0) call.getIArgs() = {static_cast<int64_t>(call.getDArgs()[0])};
    })
    .not_differentiable()
    .shapes([](const NDArray& x, DataType dtype) {
      require(dtype != kBool || x.dtype() == kBool, "the bytes of ", x.dtype(), " aren't all valid as bool");
      const int from = size_of(x.dtype());
      const int to = size_of(dtype);
      if (to <= from) return ArraySpec{dtype, to == from ? Dims(x.shape()) : join({x.shape(), {from / to}})};
      require(x.rank() > 0 && x.extent(-1) == to / from, "one ", dtype, " is made of ", to / from, " of ", x.dtype(),
              ", so that must be the last extent, but the shape is ", x.shape());
      return ArraySpec{dtype, Dims(x.shape().first(x.rank() - 1))};
    })
    .sample("float32[2,3] i=9")
    .sample("float64[3] d=uint16")
    .sample("float16[3,4] i=10");

}  // namespace

NDArray bitwise_and(const Operand& x, const Operand& y) { return call_arithmetic(bitwise_and_op, x, y); }
NDArray bitwise_or(const Operand& x, const Operand& y) { return call_arithmetic(bitwise_or_op, x, y); }
NDArray bitwise_xor(const Operand& x, const Operand& y) { return call_arithmetic(bitwise_xor_op, x, y); }
NDArray toggle_bits(const NDArray& x) { return toggle_bits_op({&x, 1}); }
NDArray shift_bits(const Operand& x, const Operand& count) { return call_arithmetic(shift_bits_op, x, count); }
NDArray rshift_bits(const Operand& x, const Operand& count) { return call_arithmetic(rshift_bits_op, x, count); }
NDArray bitcast(const NDArray& x, DataType dtype) { return bitcast_op({&x, 1}, {dtype}); }

}  // namespace ndops
