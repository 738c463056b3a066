#pragma once

#include "ndops/ops/kernel.h"

// One training step of word2vec (Mikolov and others, 2013), for the ops that differ only in how they are given it.

namespace ndops {

/// A batch of examples. Each list has a row for each example, in which a negative index is padding.
struct WordBatch {
  int64_t size = 1;
  std::vector<int64_t> context;  ///< The rows of syn0 whose mean is the example's vector.
  std::vector<int64_t> locked;   ///< Empty, or 1 for each context word that mustn't change.
  /// Empty, or for each example how many context words, at the end of its row, are the only ones to be trained.
  std::vector<int64_t> labels;
  std::vector<int64_t> nodes;      ///< The predicted word's path through the Huffman tree, as rows of syn1,
  std::vector<int64_t> codes;      ///< and the branch that it takes at each.
  std::vector<int64_t> positives;  ///< The predicted word's row of syn1_negative.
  std::vector<int64_t> seeds;
  std::vector<double> rates;
  int64_t negative_count = 0;
};

/// Copies each input of the call to its output, and trains the outputs. The arrays from `first_table` on are syn0,
/// syn1, syn1_negative, sigmoid_table and negative_table, and the last is the vector to infer.
void train_words(const KernelCall& call, std::size_t first_table, const WordBatch& batch);

}  // namespace ndops
