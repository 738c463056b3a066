#include "cpu/windows.h"

#include <numeric>

#include "cpu/threshold.h"

namespace ndops::cpu {

Windows::Windows(IntSpan input, IntSpan window, IntSpan output, const Sliding& sliding)
    : reaches_(Scratch::of<Reach>(std::accumulate(output.begin(), output.end(), int64_t{0}))),
      pixels_per_image_(element_count(input)),
      positions_per_image_(element_count(output)) {
  auto* reach = reaches_.as<Reach>();
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t dilation = sliding.dilations[axis];
    axes_.push_back({input[axis], window[axis], output[axis], dilation, reach});
    for (int64_t position = 0; position < output[axis]; ++position) {
      const int64_t start = (position * sliding.strides[axis]) - sliding.pad_before[axis];
      const int64_t first = ceil_div(std::max<int64_t>(-start, 0), dilation);
      const int64_t end = std::min(window[axis], ceil_div(std::max<int64_t>(input[axis] - start, 0), dilation));
      *reach++ = {first, start + (first * dilation), std::max<int64_t>(end - first, 0)};
    }
  }
}

int64_t Windows::most_taps() const {
  int64_t taps = 1;
  for (const SpatialAxis& axis : axes_) taps *= std::min(axis.window, axis.input);
  return taps;
}

Windows::Walker::Walker(const Windows& windows, int64_t position)
    : windows_(windows), at_(Dims::filled(windows.axes_.size())) {
  for (std::size_t axis = at_.size(); axis-- > 0;) {
    at_[axis] = position % windows.axes_[axis].output;
    position /= windows.axes_[axis].output;
  }
  image_ = position;
}

}  // namespace ndops::cpu
