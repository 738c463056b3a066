// Trains LeNet-5 on Fashion-MNIST, whose gzipped IDX files Debian's dataset-fashion-mnist installs. `make lenet` runs
// it.

#include <unistd.h>

#include <iostream>
#include <ndops/ndops.hpp>

using namespace ndops;

namespace {

Arrays lenet(Layers& layers, ArraySpan in) {
  NDArray x = maxpool2d(relu(layers.conv("conv1", in[0], 6, {5, 5}, {.padding = Padding::kSame})));
  x = maxpool2d(relu(layers.conv("conv2", x, 16, {5, 5})));
  x = relu(layers.dense("dense1", flatten_2d(x), 120));
  x = relu(layers.dense("dense2", x, 84));
  return {layers.dense("out", x, 10)};
}

ReaderPtr images_in(const std::filesystem::path& folder, const std::string& part) {
  return array_file_reader(folder / (part + "-images-idx3-ubyte.gz"),
                           {.labels = folder / (part + "-labels-idx1-ubyte.gz")});
}

}  // namespace

int main(int argc, char** argv) try {
  require(argc == 3 || argc == 4, "usage: lenet DATA_FOLDER MODEL.ndg [DEVICE]");
  const DeviceScope device(parse_device(argc == 4 ? argv[3] : "cpu"));
  const auto [training, validation] = split_samples(images_in(argv[1], "train"), 0.05);

  // The model takes raw pixels, and starts by standardising them.
  const Graph model = with_standardization(build_model({{"images", kFloat32, {-1, 1, 28, 28}}}, {"logits"}, lenet),
                                           fit_standardization(training, {0, 1}));
  Trainer trainer(model, {.loss = "cross_entropy",
                          .learning_rate = 0.005,
                          .weight_decay = 0.05,
                          .schedule = "linear",
                          .warmup_steps = 300,
                          .epochs = 5,
                          .batch_size = 64});
  double seconds = 0;
  double waited = 0;
  for (const EpochResult& epoch :
       trainer.fit({training, validation}, progress_bar(std::cout, isatty(STDOUT_FILENO) != 0))) {
    seconds += epoch.seconds;
    waited += epoch.seconds_waiting_for_data;
  }
  trainer.model().save(argv[2]);

  const double accuracy = trainer.evaluate(images_in(argv[1], "t10k")).accuracy.value_or(0);
  std::cout.precision(4);
  std::cout << "the loop waited on data for " << 100 * waited / seconds << "% of its " << seconds << " s\n"
            << "test accuracy: " << 100 * accuracy << "%\n";
  return accuracy >= 0.89 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
