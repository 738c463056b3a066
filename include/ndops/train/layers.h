#pragma once

#include "ndops/graph/graph.h"
#include "ndops/ops/nn.h"
#include "ndops/train/initializer.h"

// Layers: ops with weights of their own. An initialiser that is left out is PyTorch's default for the layer.

namespace NDOPS_API ndops {

struct DenseOptions {
  bool bias = true;
  std::optional<Initializer> initializer = std::nullopt;
  std::optional<Initializer> bias_initializer = std::nullopt;
};

/// Each list has a number for each spatial axis, or one for all.
struct ConvOptions {
  Dims stride = {1};
  Dims pad = {0};
  Dims dilation = {1};
  Padding padding = Padding::kValid;
  DataFormat data_format = DataFormat::kNCHW;
  bool bias = true;
  std::optional<Initializer> initializer = std::nullopt;
  std::optional<Initializer> bias_initializer = std::nullopt;
};

struct BatchNormOptions {
  /// A batch's share in the running statistics.
  double momentum = 0.1;
  double epsilon = 1e-5;
  /// The channels are axis 1, or the last.
  DataFormat data_format = DataFormat::kNCHW;
};

struct EmbeddingOptions {
  DataType dtype = kFloat32;
  std::optional<Initializer> initializer = std::nullopt;
};

struct LstmOptions {
  /// [batch]: how many steps of each sample count. By default all.
  NDArray lengths = {};
  /// As LstmResult's. By default 0.
  NDArray h = {};
  NDArray c = {};
  bool bidirectional = false;
  std::optional<Initializer> initializer = std::nullopt;
  std::optional<Initializer> recurrent_initializer = std::nullopt;
  std::optional<Initializer> bias_initializer = std::nullopt;
};

struct LstmResult {
  /// [batch, steps, units], or 2 * units for two directions.
  NDArray sequence;
  /// The last states: [batch, units], or [2, batch, units].
  NDArray h;
  NDArray c;
};

struct MultiHeadOptions {
  /// Broadcast over [batch, heads, queries, keys]: bool, true where a query may attend, or floats to add to the scores.
  NDArray mask = {};
  /// Whether query i sees only keys 0 to i.
  bool is_causal = false;
  bool bias = true;
  std::optional<Initializer> initializer = std::nullopt;
};

/// Makes each layer's weights when its name is first used, from the seed and their names, and shares them when it is
/// used again. In a trace they become the graph's parameters, "<name>.weight", "<name>.bias" and so on. They have the
/// input's type if that is floating, and else float32. One thread at a time may use it.
class Layers {
 public:
  explicit Layers(std::uint64_t seed = 0);
  Layers(Layers&&) noexcept;
  Layers& operator=(Layers&&) noexcept;
  ~Layers();

  /// A weight for a layer of one's own.
  NDArray parameter(const std::string& name, IntSpan shape, const Initializer& initializer, DataType dtype = kFloat32);

  /// x @ weight + bias, along the last axis.
  NDArray dense(const std::string& name, const NDArray& x, int64_t outputs, const DenseOptions& options = {});
  /// A convolution along the one, two or three axes that x has besides the batch and the channels.
  NDArray conv(const std::string& name, const NDArray& x, int64_t outputs, IntSpan window,
               const ConvOptions& options = {});
  /// The rows of a table of `count` by `features` that the ids name.
  NDArray embedding(const std::string& name, const NDArray& ids, int64_t count, int64_t features,
                    const EmbeddingOptions& options = {});
  /// x is [batch, steps, features].
  LstmResult lstm(const std::string& name, const NDArray& x, int64_t units, const LstmOptions& options = {});
  /// Multi-head attention of x to `context`, which may be x. Both are [batch, steps, features], and the result has x's
  /// shape.
  NDArray attention(const std::string& name, const NDArray& x, const NDArray& context, int64_t heads,
                    const MultiHeadOptions& options = {});

  /// These two work along the last axis.
  NDArray layer_norm(const std::string& name, const NDArray& x, double epsilon = 1e-5);
  NDArray rms_norm(const std::string& name, const NDArray& x, double epsilon = 1e-6);
  NDArray group_norm(const std::string& name, const NDArray& x, int64_t groups, double epsilon = 1e-5,
                     DataFormat data_format = DataFormat::kNCHW);
  /// Uses the batch's statistics in a Trainer's step, and the running ones at all other times.
  NDArray batch_norm(const std::string& name, const NDArray& x, const BatchNormOptions& options = {});
  /// In a Trainer's step, zeroes that share of the elements and scales the rest up. At all other times it gives x.
  static NDArray dropout(const NDArray& x, double rate);

  /// Any of the above by its name, with the inputs and arguments that `kinds` lists. An initialiser is given as text.
  Arrays apply(std::string_view kind, const std::string& name, ArraySpan inputs, std::span<const Keyword> keywords);
  static std::vector<OpSchema> kinds();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Graph::trace for a function that uses layers.
///
///     const Graph model = build_model({{"x", kFloat32, {-1, 64}}}, {"logits"}, [](Layers& layers, ArraySpan in) {
///       return Arrays{layers.dense("out", relu(layers.dense("hidden", in[0], 128)), 10)};
///     });
Graph build_model(const std::vector<ValueInfo>& inputs, const Graph::Names& output_names,
                  const std::function<Arrays(Layers&, ArraySpan)>& function, std::uint64_t seed = 0);

}  // namespace ndops
