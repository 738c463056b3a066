#pragma once

#include <cstdint>

namespace ndops {

/// While one lives, its thread's random ops take their keys from it, and leave the process's stream alone.
class OwnRandomStream {
 public:
  OwnRandomStream(std::int64_t its_seed, std::int64_t first_count);
  OwnRandomStream(const OwnRandomStream&) = delete;
  OwnRandomStream& operator=(const OwnRandomStream&) = delete;
  ~OwnRandomStream();

  std::int64_t seed;
  std::int64_t count;

 private:
  OwnRandomStream* outer_;
};

}  // namespace ndops
