#pragma once

#include "ndops/data/reader.h"
#include "ndops/graph/graph.h"

namespace NDOPS_API ndops {

/// The map from a datum x to (x - mean) / deviation. The arrays have one shape, which broadcasts to a datum's.
struct Standardization {
  NDArray mean;
  NDArray deviation;
};

/// The mean and the standard deviation of each element over all samples, in float64. Elements along the `pooled_axes`
/// of a datum share theirs: {1, 2} gives one pair for each channel of a [C,H,W] image. What is constant gets a
/// deviation of 1. Throws if there are no samples, or a value isn't finite.
Standardization fit_standardization(const ReaderPtr& reader, IntSpan pooled_axes = {});

/// The reader with standardised data, which are float32 unless its own are float64.
ReaderPtr standardized(ReaderPtr reader, const Standardization& standardization);

/// The model, taking raw data: it first standardises the named input, or else its first. The numbers are constants,
/// which are saved with it and never trained.
Graph with_standardization(const Graph& model, const Standardization& standardization, const std::string& input = {});

}  // namespace ndops
