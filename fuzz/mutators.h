#pragma once

#include <random>
#include <string>

// Blind changes would hardly ever get past a checksum or a length. These mend them, so a finding is a file that any
// program can be given as it is.

namespace ndops::fuzz {

using Random = std::minstd_rand;
using Mutator = void (*)(std::string& bytes, Random& random);

/// libFuzzer's own changes.
void mutate_bytes(std::string& bytes, Random& random);
void mutate_checkpoint(std::string& bytes, Random& random);
void mutate_idx(std::string& bytes, Random& random);
void mutate_ndg(std::string& bytes, Random& random);
void mutate_numpy(std::string& bytes, Random& random);
void mutate_protobuf(std::string& bytes, Random& random);
void mutate_samediff(std::string& bytes, Random& random);

}  // namespace ndops::fuzz
