// Connectionist temporal classification (Graves and others, 2006).

#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"
#include "ops/recurrence.h"
#include "ops/selection.h"

namespace ndops {
namespace {

/// Stands for log(0). It absorbs any float32, and unlike -inf it leaves no inf - inf in the gradient.
constexpr double kImpossible = -1e200;

NDArray log_of_sum(const NDArray& a, const NDArray& b) {
  const NDArray larger = stop_gradient(maximum(a, b));
  return larger + log(exp(a - larger) + exp(b - larger));
}

/// Moves the columns one to the right.
NDArray shifted(const NDArray& x, Scalar first) {
  return concat({constant_view(first, x.dtype(), {x.extent(0), 1}), narrow(x, 1, 0, x.extent(1) - 1)}, 1);
}

int64_t blank_class(int64_t blank, const NDArray& logits) {
  check_rank(logits, "logits", 3, "[batch, time, classes]");
  const int64_t classes = logits.extent(2);
  require(blank >= -classes && blank < classes, "the blank ", blank, " is none of the ", classes, " classes (shape ",
          logits.shape(), ")");
  return blank < 0 ? blank + classes : blank;
}

/// [batch, width]: the log-probabilities that the frames spell exactly the first 0, 1, ... labels. `emissions` is
/// [time, batch, 1 + width], for the blank and then each label.
NDArray prefix_log_probabilities(const NDArray& emissions, const NDArray& labels) {
  const int64_t width = labels.extent(1);
  // A label can follow its predecessor without a blank between them only if they differ.
  const NDArray may_follow = labels != shifted(labels, -1);
  const NDArray nothing = constant_view(kImpossible, kFloat64, labels.shape());
  const NDArray start = where(iota(width) == 0, 0, nothing);
  // Column k of the state: k labels are spelled and the last frame is a blank; the last frame is label k; k labels are
  // spelled, whatever the last frame is.
  const auto step = [&](const NDArray& frame, const Arrays& state) {
    const NDArray in_blank = state[2] + narrow(frame, 1, 0, 1);
    const NDArray in_label = log_of_sum(state[1], where(may_follow, state[2], state[0])) + narrow(frame, 1, 1, width);
    return Arrays{in_blank, in_label, log_of_sum(in_blank, shifted(in_label, kImpossible))};
  };
  return unroll(emissions, {start, nothing, start}, {}, step).state[2];
}

NDArray ctc_loss_body(const NDArray& given, const NDArray& logits, const NDArray& label_lengths,
                      const NDArray& logit_lengths, int64_t asked) {
  const int64_t blank = blank_class(asked, logits);
  check_rank(given, "labels", 2, "[batch, longest label sequence]");
  const int64_t batch = logits.extent(0);
  const int64_t longest = given.extent(1);
  const auto lengths = [&](const NDArray& array, std::string_view name) {
    return reshaped(with_shape(array, name, {batch}, "[batch]"), {batch, 1}).as_type(kInt64);
  };
  const NDArray counts = minimum(maximum(lengths(label_lengths, "label_lengths"), 0), longest);
  const NDArray is_padding = iota(longest) >= counts;
  const NDArray wide = with_shape(given, "labels", {batch, longest}, "[batch, longest label sequence]").as_type(kInt64);
  const NDArray is_class = wide >= 0 && wide < logits.extent(2) && wide != blank;
  const NDArray labels =
      checked(where(is_class, wide, blank), is_padding || is_class,
              text("a label is the blank, ", blank, ", or none of the ", logits.extent(2), " classes"));
  const NDArray blanks = constant_view(blank, kInt64, {batch, 1});
  const NDArray classes = concat({blanks, labels, blanks}, 1);

  const NDArray is_frame = expand_dims(iota(logits.extent(1)) < lengths(logit_lengths, "logit_lengths"), 2);
  // Log-probabilities grow with the sequence, and the gradient is the exponential of their differences, so float32
  // would lose most of its digits.
  NDArray emissions = take(log_softmax(where(is_frame, logits, 0)), classes, 2, 1).as_type(kFloat64);
  emissions = where(emissions < kImpossible, kImpossible, emissions);
  // A frame past the end is certainly a blank, which changes no probability.
  const NDArray certain_blank = where(iota(longest + 2) == 0, 0, NDArray::scalar(kImpossible));
  emissions = where(is_frame, emissions, certain_blank);

  const NDArray prefixes = prefix_log_probabilities(move_axis(emissions, 1, 0), narrow(classes, 1, 1, longest + 1));
  const NDArray whole = take(prefixes, reshaped(counts, {batch}), 1, 1);
  return where(whole < kImpossible / 2, std::numeric_limits<double>::infinity(), 0 - whole).as_type(logits.dtype());
}

NDOPS_OP(ctc_loss)
    .doc(
        "For each sample, minus the log of the probability that its frames spell its labels, once repeats are merged "
        "and blanks dropped. The logits are [batch, time, classes] and go through log_softmax, so log-probabilities "
        "will do too. The labels are [batch, longest label sequence]. The lengths, both [batch], say how much of each "
        "row counts; the rest may hold anything. Labels that can't be spelled in so few frames give +inf and a "
        "gradient of 0.")
    .input("labels", kInteger)
    .input("logits", kFloating)
    .input("label_lengths", kInteger)
    .input("logit_lengths", kInteger)
    .int_arg("blank", -1)
    .in_float32()
    .composite(&ctc_loss_body)
    .loss_grad({"logits"})
    .sample("int32[3,2]=1,1,0,1,0,0 [3,3,3] int32[3]=2,1,0 int32[3]=3,2,3 i=2");

NDOPS_OP(ctc_beam)
    .doc(
        "The most probable label sequences that a prefix beam search finds in log-probabilities [batch, time, "
        "classes], of which the first `lengths` [batch] frames count. `normalize` applies log_softmax first. Returns "
        "the `count` best for each sample: the sequences [batch, count, time], padded with 0, their log-probabilities "
        "and their lengths. If there are fewer, the rest are empty, at -inf. The integer results are int64 if the "
        "lengths have 64 bits, and else int32.")
    .input("logits", kFloating)
    .input("lengths", kInteger)
    .int_arg("blank", -1)
    .int_arg("beam_width", 25)
    .within(1, 1 << 16)
    .int_arg("count", 1)
    .within(1)
    .bool_arg("normalize")
    .outputs({"sequences", "log_probabilities", "sequence_lengths"})
    .on_host()
    .shapes([](const NDArray& logits, const NDArray& lengths, int64_t blank, int64_t beam_width, int64_t count) {
      blank_class(blank, logits);
      const int64_t batch = logits.extent(0);
      require(lengths.shape() == IntSpan{batch}, "logits of shape ", logits.shape(), " need ", batch,
              " lengths, not shape ", lengths.shape());
      require(count <= beam_width, "a beam of width ", beam_width, " can't give ", count, " sequences");
      const DataType index = size_of(lengths.dtype()) == 8 ? kInt64 : kInt32;
      return ArraySpecs{
          {index, {batch, count, logits.extent(1)}}, {logits.dtype(), {batch, count}}, {index, {batch, count}}};
    })
    .sample("[3,3,3] int32[3]=3,0,2 i=-1,4,2 b=1")
    .sample("[2,4,3]:-3..-0.1 int64[2]=4,3 i=0,2");

}  // namespace
}  // namespace ndops
