#pragma once

#include "cpu/convolution.h"
#include "ops/strided.h"

namespace ndops::cpu {

/// Cuts a float32 convolution's positions into cache-sized bands: a few whole images, or a few
/// lines (steps along the first spatial axis) of one. Within a band, the element under any tap of any window lies at
/// the sum of two offsets, the position's and the term's, so windows need not be laid out. A band is read in place, or
/// from a copy that includes its padding.
class Bands {
 public:
  /// False if the padded input would be far larger than the windows are.
  static bool suit(const Convolution& job);

  /// A lone image is cut into a multiple of `sharers` bands, if it has the lines.
  explicit Bands(const Convolution& job, int64_t sharers = 1);

  int64_t count() const { return ceil_div(job_.images(), images_) * per_image_; }
  /// Of `band`, which may be `count()`.
  int64_t first_position(int64_t band) const;

  /// The offsets of a band's positions.
  const int64_t* positions() const { return positions_.as<int64_t>(); }
  enum class Order : std::uint8_t { kChannelsOutside, kTapsOutside };
  /// The offsets of the first group's terms.
  Scratch terms(Order order) const;
  int64_t group_offset(int64_t group) const { return group * (job_.channels() / job_.groups) * strides_.back(); }

  /// The floats that a Reader needs.
  int64_t room_size() const { return copy_size_; }

  /// One thread's access to the bands.
  class Reader {
   public:
    Reader(const Bands& bands, float* room);
    /// Where the band's offsets start from, until the next call.
    const float* read(int64_t band) const;

   private:
    const Bands& bands_;
    float* copy_;
  };

 private:
  void choose_size(int64_t sharers);
  void choose_layout();
  /// Fills a box of a band's copy.
  void copy_box(float* to, const float* from, IntSpan from_strides, IntSpan extents) const;

  const Convolution& job_;
  int64_t images_ = 1;  // in a band
  int64_t lines_ = 1;   // of output, in a band's part of an image
  int64_t per_image_ = 1;
  Dims extents_;  // of the input that a band's windows span, padding included
  Dims strides_;
  int64_t copy_size_ = 0;
  Scratch positions_;
};

}  // namespace ndops::cpu
