#include <iostream>
#include <ndops/ndops.hpp>

using namespace ndops;

namespace {
Arrays network(Layers& layers, ArraySpan in) {
  const ConvOptions same = {.padding = Padding::kSame};
  NDArray x = maxpool2d(relu(layers.conv("conv1", in[0] / 16, 16, {3, 3}, same)));
  x = maxpool2d(relu(layers.conv("conv2", x, 32, {3, 3}, same)));
  return {layers.dense("out", flatten_2d(x), 10)};
}
}  // namespace

int main(int argc, char** argv) try {
  require(argc == 2 || (argc == 4 && argv[2] == std::string("--device")), "usage: digits FILE.csv [--device cuda]");
  const DeviceScope device(parse_device(argc == 4 ? argv[3] : "cpu"));
  const auto [training, held_out] = split_samples(csv_reader(argv[1], {.label = "-1"}), 0.2);

  const ValueInfo input = {"images", kFloat32, {-1, 1, 8, 8}};
  Trainer trainer(build_model({input}, {"logits"}, network),
                  {.loss = "cross_entropy", .learning_rate = 0.01, .schedule = "cosine", .epochs = 15});
  trainer.fit({training}, progress_bar(std::cout, false));
  const double accuracy = trainer.evaluate(held_out).accuracy.value_or(0);
  std::cout.precision(3);
  std::cout << "accuracy on " << held_out->sample_count() << " held-out images: " << 100 * accuracy << "%\n";

  const Graph model = trainer.model();
  Graph::trace({input}, {"digits", "probabilities"}, [&](ArraySpan in) {
    const NDArray logits = model.run(in)[0];
    return Arrays{argmax(logits, {1}), softmax(logits)};
  }).save("digits.ndg");

  Loader loader(held_out, {}, {.batch_size = held_out->sample_count()});
  const NDArray images = loader.next()->input().reshape({-1, 1, 8, 8});
  save_npy("images.npy", images);
  save_npy("predicted.npy", argmax(model.run({images})[0], {1}));
  return accuracy >= 0.97 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
