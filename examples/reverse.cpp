// Trains an encoder-decoder to reverse sequences of digits, then lets it decode unseen ones by itself.

#include <iostream>
#include <ndops/ndops.hpp>
#include <numeric>
#include <random>
#include <set>

using namespace ndops;

namespace {

constexpr int64_t kLength = 8;
constexpr int64_t kDigits = 10;
constexpr int64_t kStart = kDigits;  // the token that comes before an answer
constexpr int64_t kWidth = 32;

/// No two samples are alike. Each is a sequence, the start token, and the sequence reversed.
ReaderPtr make_samples(int64_t count) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run gets the same data
  std::set<std::vector<int64_t>> seen;
  std::vector<int64_t> tokens;
  while (std::ssize(seen) < count) {
    std::vector<int64_t> sequence(kLength);
    for (int64_t& digit : sequence) digit = static_cast<int64_t>(random() % kDigits);
    if (!seen.insert(sequence).second) continue;
    tokens.insert(tokens.end(), sequence.begin(), sequence.end());
    tokens.push_back(kStart);
    tokens.insert(tokens.end(), sequence.rbegin(), sequence.rend());
  }
  return memory_reader(NDArray::vector(tokens).reshape({count, -1}));
}

Slot tokens_from(int64_t first) {
  std::vector<int64_t> columns(kLength);
  std::iota(columns.begin(), columns.end(), first);
  return {.source = Slot::Source::kDatum, .columns = columns};
}

/// Scores each token of the answer, from the source and the answer's tokens before it.
Arrays network(Layers& layers, ArraySpan in) {
  const auto embedded = [&](const NDArray& tokens) { return layers.embedding("tokens", tokens, kDigits + 1, kWidth); };
  const LstmResult encoded = layers.lstm("encoder", embedded(in[0]), kWidth);
  const NDArray decoded = layers.lstm("decoder", embedded(in[1]), kWidth, {.h = encoded.h, .c = encoded.c}).sequence;
  return {layers.dense("out", decoded + layers.attention("attention", decoded, encoded.sequence, 2), kDigits)};
}

/// Takes the best token at each step, and feeds it back.
NDArray decode(const Graph& model, const NDArray& source) {
  const NDArray tokens = NDArray::full({source.extent(0), kLength + 1}, kStart, kInt64);
  for (int64_t step = 0; step < kLength; ++step) {
    const NDArray logits = model.run({source, tokens(Slice{}, Slice{0, kLength})})[0];
    tokens(Slice{}, step + 1).assign(argmax(logits(Slice{}, step), {1}));
  }
  return tokens(Slice{}, Slice{1});
}

}  // namespace

int main() try {
  const auto [training, unseen] = split_samples(make_samples(20000), 0.05);
  // In training, the decoder gets the right answer one step late.
  const BatchLayout layout = {
      .input = tokens_from(0), .decoder = tokens_from(kLength), .target = tokens_from(kLength + 1)};
  const Graph model =
      build_model({{"source", kInt64, {-1, kLength}}, {"answer", kInt64, {-1, kLength}}}, {"logits"}, network);
  Trainer trainer(model,
                  {.loss = "cross_entropy", .learning_rate = 0.01, .clip_norm = 1, .schedule = "cosine", .epochs = 4});
  trainer.fit({.training = training, .layout = layout}, progress_bar(std::cout, false));

  Loader loader(unseen, layout, {.batch_size = unseen->sample_count()});
  const NDArray source = loader.next()->input();
  const NDArray answer = decode(trainer.model(), source);
  const NDArray mistakes = reduce_sum(answer != reverse(source, {1}), {1});
  const auto share = reduce_mean(mistakes == 0).item<double>();
  std::cout << source[0] << " becomes " << answer[0] << '\n'
            << "reversed without a mistake: " << 100 * share << "% of " << source.extent(0) << " unseen sequences\n";
  return share >= 0.95 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
