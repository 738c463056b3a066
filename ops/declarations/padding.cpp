// Padding, and the ops that move blocks of pixels to and from the batch or the channels.

#include "ndops/ops/rearrange.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/rearranging.h"

namespace ndops {
namespace {

NDArray padded_with(const NDArray& x, IntSpan paddings, const NDArray& value) {
  Dims shape = x.shape();
  Dims begin;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    begin.push_back(paddings[2 * axis]);
    shape[axis] = checked_add(checked_add(shape[axis], begin.back()), paddings[(2 * axis) + 1]);
  }
  if (x.shape() == shape) return x;
  return overwrite_subarray(broadcast(value, shape), x, begin, Dims::filled(x.rank(), 1));
}

NDArray mirrored(NDArray x, IntSpan paddings, PadMode mode) {
  const int64_t edge = mode == PadMode::kReflect ? 1 : 0;
  const Dims shape = x.shape();
  // The last axis goes first, so that its short reversed runs are copied while the array is smallest.
  for (int axis = x.rank(); axis-- > 0;) {
    const int64_t before = paddings[2 * int64_t{axis}];
    const int64_t after = paddings[(2 * int64_t{axis}) + 1];
    if (before == 0 && after == 0) continue;
    const int64_t most = std::max<int64_t>(shape[axis] - edge, 0);
    require(std::max(before, after) <= most, "axis ", axis, " of shape ", IntSpan(shape), " has ", most,
            " element(s) to mirror, but the paddings are ", paddings);
    const NDArray front = reverse(narrow(x, axis, edge, before), {axis});
    const NDArray back = reverse(narrow(x, axis, most - after, after), {axis});
    x = concat({front, x, back}, axis);
  }
  return x;
}

void takes_paddings(OpBuilder& op) {
  op.input("x").ints_arg("paddings").within(0).in_list(ArgList::kNone).or_input();
  op.adapter([](OpArgsHolder& call) {
    check_pairs(call, 1);
    // In libnd4j a value has x's type, which may be bool, but an operand is a number.
    Arrays& arrays = call.getInArrs();
    if (arrays.size() > 2 && arrays[2].defined() && arrays[2].dtype() == kBool) arrays[2] = arrays[2].as_type(kUInt8);
  });
}

NDOPS_OP(pad)
    .doc(
        "x with paddings[k] = (before, after) more elements along each axis k. Before a b c, two elements are `value` "
        "twice (constant), c b (reflect) or b a (symmetric).")
    .with(takes_paddings)
    .choice_arg("mode", {"constant", "reflect", "symmetric"})
    .float_operand("value", 0)
    .composite([](const NDArray& x, const NDArray& value, IntSpan paddings, PadMode mode) {
      require(paddings.size() == 2 * x.shape().size(), "needs two paddings for each axis of shape ", x.shape(),
              ", but got ", paddings);
      if (mode != PadMode::kConstant) return mirrored(x, paddings, mode);
      return padded_with(x, paddings, operand_as(value, x.dtype()));
    })
    .sample("[2,3] int32[2,2]=1,0,2,1 t=3 i=0")
    .sample("[2,3] int64[2,2]=1,0,2,1 i=1")
    .sample("[3] int32[1,2]=3,1 i=2");

NDOPS_OP(mirror_pad)
    .doc("pad in its mode reflect or symmetric. A rank-0 x counts as a vector of length 1.")
    .with(takes_paddings)
    .choice_arg("mode", {"reflect", "symmetric"})
    .composite([](const NDArray& x, IntSpan paddings, int64_t mode) {
      return pad(x.rank() == 0 ? reshaped(x, {1}) : x, paddings, mode == 0 ? PadMode::kReflect : PadMode::kSymmetric);
    })
    .sample("[2,3] int32[2,2]=0,1,2,1 i=0")
    .sample("[3] int32[2]=3,2 i=1");

/// The arguments of both directions between [batch, space..., rest...] and blocks in the batch. Returns a block's size.
int64_t check_blocks(const NDArray& x, IntSpan block_shape, IntSpan margins) {
  require(x.shape().size() > block_shape.size(), "shape ", x.shape(),
          " lacks a batch axis and an axis for each of the block's ", block_shape);
  require(margins.size() == 2 * block_shape.size(), "the block ", block_shape,
          " needs two margins for each axis, but got ", margins);
  return element_count(block_shape);
}

NDArray to_batch(const NDArray& x, IntSpan block_shape, IntSpan paddings) {
  const int64_t block_size = check_blocks(x, block_shape, paddings);
  const auto count = static_cast<int>(block_shape.size());
  const IntSpan rest = x.shape().subspan(count + 1);
  const NDArray padded = pad(x, join({{0, 0}, paddings, Dims::filled(2 * rest.size())}));
  Dims cut = {x.extent(0)};
  Dims grid;
  Dims block_axes;
  Dims grid_axes;
  for (int k = 0; k < count; ++k) {
    require(padded.extent(k + 1) % block_shape[k] == 0, "the padded shape ", padded.shape(),
            " isn't made of whole blocks ", block_shape);
    grid.push_back(padded.extent(k + 1) / block_shape[k]);
    grid_axes.push_back(std::ssize(cut));
    block_axes.push_back(std::ssize(cut) + 1);
    cut.append(IntSpan{grid.back(), block_shape[k]});
  }
  cut.push_back(element_count(rest));
  const NDArray moved = permuted(reshaped(padded, cut), join({block_axes, {0}, grid_axes, {std::ssize(cut) - 1}}));
  return reshaped(moved, join({{checked_multiply(x.extent(0), block_size)}, grid, rest}));
}

NDArray from_batch(const NDArray& x, IntSpan block_shape, IntSpan crops) {
  const int64_t block_size = check_blocks(x, block_shape, crops);
  require(x.extent(0) % block_size == 0, "the batch of shape ", x.shape(), " isn't a multiple of the size of block ",
          block_shape);
  const int64_t count = std::ssize(block_shape);
  Dims whole = x.shape();
  whole[0] /= block_size;
  const Dims cut =
      join({block_shape, {whole[0]}, x.shape().subspan(1, count), {element_count(x.shape().subspan(count + 1))}});
  Dims order = {count};
  Dims begin = Dims::filled(x.rank());
  Dims size = whole;
  for (int64_t k = 0; k < count; ++k) {
    order.append(IntSpan{count + 1 + k, k});
    whole[k + 1] = checked_multiply(whole[k + 1], block_shape[k]);
    begin[k + 1] = crops[2 * k];
    size[k + 1] = whole[k + 1] - checked_add(crops[2 * k], crops[(2 * k) + 1]);
    require(size[k + 1] >= 0, "the crops ", crops, " exceed the extent ", whole[k + 1], " of axis ", k + 1);
  }
  order.push_back((2 * count) + 1);
  return subarray(reshaped(permuted(reshaped(x, cut), order), whole), begin, size, Dims::filled(x.rank(), 1));
}

void check_image(const NDArray& x) { require(x.rank() == 4, "x must have rank 4, not shape ", x.shape()); }

template <bool kToBatch>
void square_blocks(OpBuilder& op) {
  op.input("x").ints_arg(kToBatch ? "paddings" : "crops").within(0).in_list(ArgList::kNone).or_input();
  op.int_arg("block_size").within(1);
  op.composite([](const NDArray& x, IntSpan margins, int64_t block_size) {
    check_image(x);
    return (kToBatch ? to_batch : from_batch)(x, {block_size, block_size}, margins);
  });
}

template <bool kToBatch>
void any_blocks(OpBuilder& op) {
  op.input("x").ints_arg("block_shape").within(1).in_list(ArgList::kNone).or_input();
  op.ints_arg(kToBatch ? "paddings" : "crops").within(0).in_list(ArgList::kNone).or_input();
  op.adapter([](OpArgsHolder& call) { check_pairs(call, 2); }).composite(kToBatch ? &to_batch : &from_batch);
}

NDOPS_OP(space_to_batch_nd)
    .doc(
        "Pads the spatial axes of [batch, space..., rest...] with zeros, paddings[k] = (before, after), and makes an "
        "image of each position within a block: result[p * batch + n, g...] = padded[n, (g * block_shape + q)...], "
        "where p numbers the positions q in row-major order.")
    .with(any_blocks<true>)
    .sample("[2,3,2] int32[1]=2 int32[1,2]=1,0")
    .sample("[1,2,2] int32[2]=2,3 int32[2,2]=0,0,0,1");
NDOPS_OP(batch_to_space_nd)
    .doc("The inverse of space_to_batch_nd: it interleaves the images, then cuts off crops[k] = (before, after).")
    .with(any_blocks<false>)
    .sample("[4,2,2] int32[1]=2 int32[1,2]=1,0")
    .sample("[6,1,2] int32[2]=2,3 int32[2,2]=0,0,0,1");
NDOPS_OP(space_to_batch)
    .doc("space_to_batch_nd of [batch, height, width, channels] with a square block.")
    .with(square_blocks<true>)
    .sample("[1,3,2,2] int32[2,2]=1,0,0,2 i=2");
NDOPS_OP(batch_to_space)
    .doc("batch_to_space_nd of [batch, height, width, channels] with a square block.")
    .with(square_blocks<false>)
    .sample("[4,1,2,2] int32[2,2]=0,0,1,0 i=2");

enum class ImageLayout : std::uint8_t { kNchw, kNhwc };

void depth_blocks(OpBuilder& op) {
  op.input("x").int_arg("block_size").within(1).choice_arg("data_format", {"NCHW", "NHWC"});
}

NDOPS_OP(space_to_depth)
    .doc(
        "Moves each square block of pixels into the channels: channel c of the pixel at (i, j) within a block becomes "
        "channel (i * block_size + j) * channels + c.")
    .with(depth_blocks)
    .composite([](const NDArray& x, int64_t block, ImageLayout layout) {
      const bool is_nhwc = layout == ImageLayout::kNhwc;
      check_image(x);
      const int64_t batch = x.extent(0);
      const int64_t channels = x.extent(is_nhwc ? 3 : 1);
      const int64_t height = x.extent(is_nhwc ? 1 : 2);
      const int64_t width = x.extent(is_nhwc ? 2 : 3);
      require(height % block == 0 && width % block == 0, "height ", height, " and width ", width,
              " must be multiples of the block size ", block);
      const int64_t rows = height / block;
      const int64_t columns = width / block;
      const int64_t depth = element_count({block, block, channels});
      if (is_nhwc) {
        const NDArray cut = reshaped(x, {batch, rows, block, columns, block, channels});
        return reshaped(cut.permute({0, 1, 3, 2, 4, 5}), {batch, rows, columns, depth});
      }
      const NDArray cut = reshaped(x, {batch, channels, rows, block, columns, block});
      return reshaped(cut.permute({0, 3, 5, 1, 2, 4}), {batch, depth, rows, columns});
    })
    .sample("[1,2,4,3] i=2,1")
    .sample("[1,3,4,2] i=2,0");

NDOPS_OP(depth_to_space)
    .doc("The inverse of space_to_depth.")
    .with(depth_blocks)
    .composite([](const NDArray& x, int64_t block, ImageLayout layout) {
      const bool is_nhwc = layout == ImageLayout::kNhwc;
      check_image(x);
      const int64_t batch = x.extent(0);
      const int64_t depth = x.extent(is_nhwc ? 3 : 1);
      const int64_t rows = x.extent(is_nhwc ? 1 : 2);
      const int64_t columns = x.extent(is_nhwc ? 2 : 3);
      require(depth % checked_multiply(block, block) == 0, "the ", depth,
              " channels must be a multiple of the square of the block size ", block);
      const int64_t channels = depth / block / block;
      const int64_t height = checked_multiply(rows, block);
      const int64_t width = checked_multiply(columns, block);
      if (is_nhwc) {
        const NDArray cut = reshaped(x, {batch, rows, columns, block, block, channels});
        return reshaped(cut.permute({0, 1, 3, 2, 4, 5}), {batch, height, width, channels});
      }
      const NDArray cut = reshaped(x, {batch, block, block, channels, rows, columns});
      return reshaped(cut.permute({0, 3, 4, 1, 5, 2}), {batch, channels, height, width});
    })
    .sample("[1,1,2,8] i=2,1")
    .sample("[1,8,2,1] i=2,0");

}  // namespace

NDArray pad(const NDArray& x, IntSpan paddings, PadMode mode, double value) {
  return pad_op({x, NDArray::scalar(value)}, {paddings, mode});
}

}  // namespace ndops
