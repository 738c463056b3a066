#pragma once

#include "cpu/map_axes.h"
#include "cpu/thread_rooms.h"
#include "cpu/tile_program.h"

namespace ndops::cpu {

/// Shorter rows are taken several to a block.
inline constexpr int64_t kShortMapRow = kTileElements / 4;

/// The two axes that blocks span, and the largest block.
struct MapBlocking {
  MapAxis rows;
  MapAxis columns;
  int64_t block_rows = 1;
  int64_t block_columns = 1;
};

/// One call of a fused chain. Its program comes from the thread's bounded cache.
struct TiledCall {
  /// The operands are the inputs, then the outputs. They and the blocking are borrowed.
  TiledCall(const KernelCall& call, std::span<const ArrayView> all, const MapBlocking& blocks);

  std::span<const ArrayView> operands;
  const MapBlocking& blocking;
  std::shared_ptr<const TileProgram> program;
};

/// One thread's part in a call.
class TileRunner {
 public:
  TileRunner(const TiledCall& call, std::byte* memory);
  TileRunner(const TileRunner&) = delete;
  TileRunner& operator=(const TileRunner&) = delete;
  ~TileRunner();

  /// Computes the block that starts at that row and column past `origin`. For a program with a reduction, it returns
  /// the elements to reduce: dense, in their compute type, and valid until the next call.
  const void* run(const MapOffsets& origin, int64_t row, int64_t column, int64_t rows, int64_t columns);

 private:
  Pitch pitch_of(std::size_t k) const { return {call_.blocking.rows.strides[k], call_.blocking.columns.strides[k]}; }

  const TiledCall& call_;
  const TileProgram& program_;
  SmallVector<void*, 128> places_;
  std::array<std::byte*, std::tuple_size_v<MapOffsets>> blocks_;  // where each operand's latest block starts
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

/// `parallel_for`, where `body(runner, begin, end)` also gets a runner of its own.
template <class Body>
void parallel_for_with_runner(const TiledCall& call, int64_t count, int64_t grain, const Body& body) {
  constexpr int64_t kMostOnStack = 32 * kTileElements;
  const auto run = [&](int64_t begin, int64_t end, std::byte* memory) {
    TileRunner runner(call, memory);
    body(runner, begin, end);
  };
  if (call.program->bytes > kMostOnStack)
    return parallel_for_with_room<std::byte>(count, grain, call.program->bytes, run);
  parallel_for(count, grain, [&](int64_t begin, int64_t end) {
    alignas(kLineBytes) std::array<std::byte, kMostOnStack> memory;
    run(begin, end, memory.data());
  });
}

}  // namespace ndops::cpu
