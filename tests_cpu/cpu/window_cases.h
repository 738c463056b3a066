#pragma once

#include <limits>

#include "cpu/arrays.h"
#include "ndops/ops/registry.h"

// The windows on which convolution and pooling are tested.

namespace ndops::test::windows {

/// A window that slides over [images, input..., channels].
struct Case {
  int64_t images;
  Dims input;
  int64_t channels;
  Dims window;
  Dims strides;
  Dims dilations;
  Dims pad_before;
  Dims pad_after;
  int64_t outputs = 0;  ///< This and `groups` are for convolution only.
  int64_t groups = 1;

  Dims output() const {
    Dims extents;
    for (std::size_t k = 0; k < input.size(); ++k) {
      const int64_t room = input[k] + pad_before[k] + pad_after[k] - ((window[k] - 1) * dilations[k]) - 1;
      extents.push_back((room / strides[k]) + 1);
    }
    return extents;
  }
  Dims x_shape() const { return join({{images}, input, {channels}}); }
  Dims w_shape() const { return join({window, {channels / groups, outputs}}); }
  Dims y_shape(int64_t last) const { return join({{images}, output(), {last}}); }

  /// Calls `visit(position, tap, pixel)`, in order, for each tap that isn't in the padding.
  void for_each_tap(const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
    const Dims extents = output();
    const int64_t positions = element_count(extents);
    const int64_t taps = element_count(window);
    for (int64_t position = 0; position < images * positions; ++position) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        int64_t pixel = position / positions;
        int64_t inner_positions = positions;
        int64_t inner_taps = taps;
        bool is_inside = true;
        for (std::size_t k = 0; k < input.size(); ++k) {
          inner_positions /= extents[k];
          inner_taps /= window[k];
          const int64_t at = (position / inner_positions % extents[k] * strides[k]) +
                             (tap / inner_taps % window[k] * dilations[k]) - pad_before[k];
          is_inside = is_inside && at >= 0 && at < input[k];
          pixel = (pixel * input[k]) + at;
        }
        if (is_inside) visit(position, tap, pixel);
      }
    }
  }

  NDArray run(const char* op, const char* mode, ArraySpan inputs, const Keyword& own, const Dims& extents = {}) const {
    return call_op(op, inputs,
                   {{"mode", mode},
                    own,
                    {"extents", extents},
                    {"strides", strides},
                    {"dilations", dilations},
                    {"pad_before", pad_before},
                    {"pad_after", pad_after}})
        .front();
  }
  NDArray convolve(const char* mode, ArraySpan inputs, const Dims& extents = {}) const {
    return run("convolution", mode, inputs, {"groups", groups}, extents);
  }
  NDArray pool(const char* mode, ArraySpan inputs, const Dims& extents = {}) const {
    return run("pool", mode, inputs, {"window", window}, extents);
  }

  std::string name() const {
    return text("x ", x_shape(), ", window ", window, ", strides ", strides, ", dilations ", dilations, ", padding ",
                pad_before, pad_after, ", groups ", groups);
  }
};

/// Each spans several tiles and parts.
inline const std::vector<Case> kLargeCases = {
    {4, {23, 21}, 5, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 19},
    {3, {19, 17}, 70, {3, 2}, {2, 1}, {1, 2}, {2, 0}, {0, 3}, 9},
    {7, {30, 29}, 6, {2, 3}, {1, 2}, {2, 1}, {0, 1}, {1, 1}, 6, 6},
    {2, {27, 26}, 12, {1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, 51, 3},
    {1, {40, 41}, 9, {1, 1}, {2, 2}, {1, 1}, {0, 0}, {0, 0}, 130},
    {5, {700}, 4, {5}, {3}, {2}, {11}, {12}, 10, 2},
    {2, {9, 10, 11}, 3, {2, 3, 2}, {1, 1, 1}, {2, 1, 1}, {1, 0, 1}, {0, 2, 0}, 8},
    {1, {110}, 600, {2}, {1}, {1}, {1}, {0}, 3},
};

/// Each reaches a kernel, or an edge of one, that its arguments choose.
inline const std::vector<Case> kSpecialCases = {
    // Several bands to an image, the first and last of which reach into the padding.
    {2, {47, 30}, 2, {5, 3}, {1, 1}, {1, 1}, {3, 1}, {4, 1}, 3},
    // Slices of channels, and pixels that are spread out in a band's copy.
    {1, {5, 6}, 64, {3, 3}, {2, 1}, {1, 1}, {0, 0}, {0, 0}, 24},
    {2, {4, 3}, 288, {1, 1}, {2, 2}, {1, 1}, {0, 0}, {0, 0}, 7},
    // One product.
    {2, {5, 7}, 13, {1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, 37},
    {1, {25, 26}, 40, {1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, 55},
    // Mostly padding.
    {2, {3, 4}, 3, {3, 2}, {1, 1}, {50000, 70000}, {50000, 0}, {50000, 70000}, 36, 1},
    // A filter for each channel.
    {2, {6, 19}, 35, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 35, 35},
    {1, {9, 27}, 32, {2, 3}, {2, 2}, {2, 1}, {1, 0}, {3, 2}, 32, 32},
    {1, {5, 11}, 40, {5, 5}, {1, 1}, {1, 1}, {2, 6}, {2, 0}, 40, 40},
    {1, {7, 18}, 33, {5, 5}, {2, 2}, {1, 1}, {2, 2}, {2, 2}, 33, 33},
    {1, {4, 9}, 32, {7, 7}, {1, 1}, {1, 1}, {3, 3}, {3, 3}, 32, 32},
    {2, {5, 7}, 37, {2, 3}, {1, 1}, {1, 2}, {1, 2}, {0, 1}, 37, 37},
    {3, {21}, 34, {4}, {3}, {1}, {5}, {1}, 34, 34},
    // The same with one vector of channels, and with less than two.
    {2, {12, 13}, 8, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 8, 8},
    {1, {7, 18}, 11, {5, 5}, {2, 2}, {1, 1}, {2, 2}, {2, 2}, 11, 11},
    {2, {12, 13}, 16, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 16, 16},
    {2, {21, 26}, 23, {5, 5}, {2, 2}, {1, 1}, {2, 2}, {2, 2}, 23, 23},
    // Several filters for each channel.
    {1, {6, 7}, 5, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 15, 5},
    // The input gradient as a convolution with reversed filters.
    {2, {13, 11}, 32, {3, 2}, {1, 1}, {1, 2}, {2, 1}, {0, 1}, 5},
    {2, {12, 13}, 6, {2, 3}, {1, 1}, {1, 1}, {0, 2}, {0, 1}, 9, 3},
    {2, {12, 13}, 33, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}, 33, 33},
    // The same with strides, where the pixels' phases differ in their numbers of taps, padding and pixels.
    {2, {23, 26}, 32, {3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}, 5},
    {3, {29, 22}, 12, {5, 4}, {3, 2}, {1, 1}, {2, 1}, {0, 1}, 6, 3},
    {2, {25, 14}, 35, {5, 2}, {2, 1}, {1, 3}, {2, 1}, {2, 2}, 35, 35},
    {2, {21, 26}, 33, {5, 5}, {2, 2}, {1, 1}, {2, 2}, {2, 2}, 33, 33},
    {3, {9, 12, 11}, 4, {2, 3, 3}, {2, 2, 2}, {1, 1, 1}, {0, 1, 0}, {0, 0, 0}, 6, 2},
    {2, {400}, 6, {3}, {3}, {1}, {0}, {0}, 4, 2},
    // Windows that lie end to end.
    {3, {8, 11}, 6, {2, 2}, {2, 2}, {1, 1}, {0, 1}, {0, 0}, 2},
    {3, {9, 8}, 43, {2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}, 2},
    // One window, which is summed in blocks.
    {2, {15, 14}, 3, {15, 14}, {1, 1}, {1, 1}, {0, 0}, {0, 0}, 2},
};

/// The listed cases, then small ones with any mixture of arguments.
inline std::vector<Case> all_cases(Random& random) {
  std::vector<Case> cases = kLargeCases;
  cases.insert(cases.end(), kSpecialCases.begin(), kSpecialCases.end());
  for (int trial = 0; trial < 80; ++trial) {
    const int64_t groups = random.between(1, 3);
    Case job{random.between(1, 3),          {},    groups * random.between(1, 3), {}, {}, {}, {}, {},
             groups * random.between(1, 3), groups};
    for (int64_t rank = random.between(1, 3); rank > 0; --rank) {
      job.window.push_back(random.between(1, 3));
      job.strides.push_back(random.between(1, 3));
      job.dilations.push_back(random.between(1, 2));
      job.pad_before.push_back(random.between(0, 3));
      job.pad_after.push_back(random.between(0, 2));
      const int64_t reach = ((job.window.back() - 1) * job.dilations.back()) + 1;
      job.input.push_back(std::max(random.between(1, 7), reach - job.pad_before.back() - job.pad_after.back()));
    }
    cases.push_back(job);
  }
  return cases;
}

inline void spoil(const NDArray& x) {
  Numbers values = numbers_of(x);
  values[values.size() / 3] = std::numeric_limits<Number>::quiet_NaN();
  values.back() = std::numeric_limits<Number>::infinity();
  store(x, values);
}

}  // namespace ndops::test::windows
