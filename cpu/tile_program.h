#pragma once

#include "cpu/blocks.h"
#include "cpu/map.h"
#include "cpu/map_axes.h"

// A fused chain runs on one small block of its arrays at a time, so that what lies between its steps stays in the L1
// cache. The steps are the row functions and conversions that the primitives use, and so give the same bits.

namespace ndops::cpu {

/// The elements of a block. A few of those, with the operands' next ones, fill half of a 32 KiB cache.
inline constexpr int64_t kMapTile = 512;
/// Shorter rows are taken several at a time.
inline constexpr int64_t kShortMapRow = kMapTile / 2;

/// The two axes that blocks span, and the largest block.
struct MapBlocking {
  MapAxis rows;
  MapAxis columns;
  int64_t block_rows = 1;
  int64_t block_columns = 1;
};

/// A MapProgram, translated for the types and strides of one call.
class TileProgram {
 public:
  /// The operands are the inputs, then the outputs; a program with a reduction writes to none.
  TileProgram(const MapProgram& program, std::span<const ArrayView> operands, const MapBlocking& blocking,
              int64_t element_count);

  /// Time per element, in additions.
  int cost() const { return cost_; }

 private:
  friend class TileRunner;
  static constexpr int kNone = -1;

  struct Value {
    DataType dtype;
    bool is_number;  ///< Whether it is the same all over a block, so that only one element is computed.
    bool is_in_array = false;
    int last_use = kNone;
    int converted = kNone;  ///< The latest value that is this one in another type.
    int64_t place = 0;      ///< In a runner's memory.
  };
  /// Step k makes the value after the inputs and k others. It has one of the two functions.
  struct Step {
    RowFunction row;
    ConvertRow convert;
    std::array<int, 3> inputs;
    unsigned scalars;
    bool is_number;
  };
  enum class Access : std::uint8_t { kDirect, kCopied, kStreamed };
  struct Operand {
    std::byte* data;
    int width;
    Pitch pitch;
    int value;
    Access access;
    bool is_prefetched;
    CopyBlock copy;
  };

  int add_step(Step step, DataType dtype);
  int converted(int value, DataType dtype);
  int copied(int value, bool as_number);
  int translate(const MapProgram::Instruction& instruction, std::span<const int> values);
  Operand operand_for(const ArrayView& view, std::size_t k, int value, const MapBlocking& blocking) const;
  void bind_output(Operand& output, bool streams);
  void assign_places(int64_t block_elements);

  int input_count_;
  int cost_ = 0;
  int result_ = 0;
  int row_step_count_ = 0;
  bool prefetches_;
  bool streams_ = false;
  int64_t bytes_ = 0;
  SmallVector<Value, 40> values_;
  SmallVector<Step, 24> steps_;
  SmallVector<Operand, 16> operands_;
};

/// One thread's memory for a program.
class TileRunner {
 public:
  explicit TileRunner(const TileProgram& program);
  TileRunner(const TileRunner&) = delete;
  TileRunner& operator=(const TileRunner&) = delete;
  ~TileRunner();

  /// Computes the block that starts at that row and column past `origin`. For a program with a reduction, it returns
  /// the elements to reduce: dense, in their compute type, and valid until the next call.
  const void* run(const MapOffsets& origin, int64_t row, int64_t column, int64_t rows, int64_t columns);

 private:
  const TileProgram& program_;
  // Most programs fit here, so that a thread which joins in late needn't allocate.
  alignas(64) std::array<std::byte, 64 * kMapTile> own_memory_;
  std::optional<Scratch> more_memory_;
  SmallVector<void*, 64> places_;
  SmallVector<std::byte*, std::tuple_size_v<MapOffsets>> blocks_;  // where each operand's latest block starts
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

}  // namespace ndops::cpu
