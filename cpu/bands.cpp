#include "cpu/bands.h"

#include "cpu/blocks.h"

namespace ndops::cpu {
namespace {

/// The padded pixels that `outputs` windows span along an axis.
int64_t span_of(const Convolution& job, std::size_t axis, int64_t outputs) {
  return ((outputs - 1) * job.sliding.strides[axis]) + ((job.window()[axis] - 1) * job.sliding.dilations[axis]) + 1;
}

bool reads_padding(const Convolution& job) {
  for (std::size_t axis = 0; axis < job.input().size(); ++axis) {
    if (job.sliding.pad_before[axis] > 0 || span_of(job, axis, job.output()[axis]) > job.input()[axis]) return true;
  }
  return false;
}

Scratch offsets_along(const Axes& axes) {
  Scratch table = Scratch::of<int64_t>(count_of(axes));
  auto* const offsets = table.as<int64_t>();
  offsets[0] = 0;
  int64_t filled = 1;
  for (std::size_t k = axes.size(); k-- > 0;) {
    const int64_t size = filled * axes[k].extent;
    const int64_t stride = axes[k].strides[0];
    for (int64_t at = filled, step = stride; at < size; at += filled, step += stride) {
      for (int64_t inner = 0; inner < filled; ++inner) offsets[at + inner] = offsets[inner] + step;
    }
    filled = size;
  }
  return table;
}

}  // namespace

bool Bands::suit(const Convolution& job) {
  constexpr double kMostGrowth = 4;
  double padded = 1;
  double taps = 1;
  for (std::size_t axis = 0; axis < job.input().size(); ++axis) {
    padded *= static_cast<double>(span_of(job, axis, job.output()[axis]));
    taps *= static_cast<double>(job.output()[axis]) * static_cast<double>(job.window()[axis]);
  }
  return padded <= kMostGrowth * (taps + static_cast<double>(element_count(job.input())));
}

Bands::Bands(const Convolution& job, int64_t sharers)
    : job_(job), positions_([&] {
        choose_size(sharers);
        choose_layout();
        Axes axes = {{images_, {strides_[0]}}};
        for (std::size_t axis = 0; axis < job.output().size(); ++axis) {
          axes.push_back({axis == 0 ? lines_ : job.output()[axis], {strides_[axis + 1] * job.sliding.strides[axis]}});
        }
        return offsets_along(axes);
      }()) {}

void Bands::choose_size(int64_t sharers) {
  constexpr int64_t kMostPositions = 512;
  constexpr int64_t kLeastPositions = 96;  // to pay for fetching the filters
  constexpr int64_t kMostValues = 49152;   // leaves most of an L2 cache to the filters and results
  const IntSpan output = job_.output();
  extents_ = Dims::filled(job_.x.rank());
  int64_t line_values = extents_.back() = job_.channels();
  for (std::size_t axis = 1; axis < output.size(); ++axis) {
    line_values *= extents_[axis + 1] = span_of(job_, axis, output[axis]);
  }
  const int64_t line_positions = element_count(output.subspan(1));
  const int64_t stride = job_.sliding.strides[0];
  const int64_t shared_lines = (span_of(job_, 0, 1) - 1) / stride;  // which neighbouring bands both copy
  const int64_t lines = std::max({std::min(kMostPositions / line_positions, kMostValues / line_values / stride),
                                  ceil_div(kLeastPositions, line_positions), shared_lines});
  const int64_t multiple = job_.images() == 1 ? sharers : 1;
  lines_ = ceil_div(output[0], ceil_div(ceil_div(output[0], lines), multiple) * multiple);
  per_image_ = ceil_div(output[0], lines_);
  images_ = ceil_div(job_.images(), ceil_div(job_.images(), std::max<int64_t>(lines / output[0], 1)));
  extents_[0] = images_;
  extents_[1] = span_of(job_, 0, lines_);
}

void Bands::choose_layout() {
  // Pixels that lie a multiple of this apart compete for a few sets of the L1 cache.
  constexpr int64_t kCrowdingStride = 64;
  constexpr int64_t kFloatsInALine = 16;
  const int last = job_.x.rank() - 1;
  const bool is_planar = job_.x.strides()[last] != 1;
  const bool is_crowded = !is_planar && job_.channels() % kCrowdingStride == 0;
  strides_ = job_.x.strides();
  if (!reads_padding(job_) && !(is_crowded && element_count(job_.window()) > 1)) return;
  copy_size_ = is_planar ? 1 : job_.channels() + (is_crowded ? kFloatsInALine : 0);
  for (int axis = last - 1; axis >= 0; --axis) {
    strides_[axis] = std::exchange(copy_size_, checked_multiply(copy_size_, extents_[axis]));
  }
  if (is_planar) strides_[last] = std::exchange(copy_size_, checked_multiply(copy_size_, job_.channels()));
}

int64_t Bands::first_position(int64_t band) const {
  const int64_t line =
      (std::min(band / per_image_ * images_, job_.images()) * job_.output()[0]) + (band % per_image_ * lines_);
  return line * element_count(job_.output().subspan(1));
}

Scratch Bands::terms(Order order) const {
  Axes axes;
  for (std::size_t axis = 0; axis < job_.window().size(); ++axis) {
    axes.push_back({job_.window()[axis], {strides_[axis + 1] * job_.sliding.dilations[axis]}});
  }
  axes.insert_at(order == Order::kChannelsOutside ? 0 : axes.size(),
                 Axis{job_.channels() / job_.groups, {strides_.back()}});
  return offsets_along(axes);
}

void Bands::copy_box(float* to, const float* from, IntSpan from_strides, IntSpan extents) const {
  if (std::ranges::min(extents) <= 0) return;
  Axes axes;
  for (std::size_t k = 0; k < extents.size(); ++k) axes.push_back({extents[k], {strides_[k], from_strides[k]}});
  sort_axes(axes, 0);
  merge_axes(axes);
  const Axis columns = pop_axis(axes);
  const Axis rows = pop_axis(axes);
  const CopyBlock copy_block = block_copier(sizeof(float));
  Cursor cursor(axes, 0);
  for (int64_t left = count_of(axes); left > 0; --left, cursor.next()) {
    copy_block(to + cursor[0], {rows.strides[0], columns.strides[0]}, from + cursor[1],
               {rows.strides[1], columns.strides[1]}, rows.extent, columns.extent);
  }
}

Bands::Reader::Reader(const Bands& bands, float* room) : bands_(bands), copy_(room) {
  std::fill_n(copy_, bands.copy_size_, 0.0F);
}

const float* Bands::Reader::read(int64_t band) const {
  const Convolution& job = bands_.job_;
  const Dims& strides = bands_.strides_;
  const int64_t image = band / bands_.per_image_ * bands_.images_;
  const int64_t line = (band % bands_.per_image_ * bands_.lines_ * job.sliding.strides[0]) - job.sliding.pad_before[0];
  const float* const x = job.x.as<float>() + (image * job.x.strides()[0]);
  if (bands_.copy_size_ == 0) return x + (line * job.x.strides()[1]);

  Dims box = bands_.extents_;
  box[0] = std::min(box[0], job.images() - image);
  int64_t corner = 0;
  for (std::size_t axis = 1; axis < job.input().size(); ++axis) {
    const int64_t before = std::min(job.sliding.pad_before[axis], box[axis + 1]);
    box[axis + 1] = std::min(box[axis + 1] - before, job.input()[axis]);
    corner += before * strides[axis + 1];
  }
  const int64_t lines = box[1];
  const int64_t begin = std::clamp<int64_t>(-line, 0, lines);
  const int64_t end = std::clamp(job.input()[0] - line, begin, lines);
  const auto fill = [&](int64_t first, int64_t last, const float* from, IntSpan from_strides) {
    box[1] = last - first;
    bands_.copy_box(copy_ + corner + (first * strides[1]), from, from_strides, box);
  };
  if (begin < end) fill(begin, end, x + ((line + begin) * job.x.strides()[1]), job.x.strides());
  // Only the padding along the first axis moves from band to band.
  if (bands_.per_image_ > 1) {
    constexpr float kZero = 0;
    fill(0, begin, &kZero, Dims::filled(box.size()));
    fill(end, lines, &kZero, Dims::filled(box.size()));
  }
  return copy_;
}

}  // namespace ndops::cpu
