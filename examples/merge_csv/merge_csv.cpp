// Trains on features from two CSV files and labels from a third. Row i of each file is about the same machine.
// The data is made up: a machine is hot by its temperature and load, or else worn by its vibration and hours.

#include <iostream>
#include <ndops/ndops.hpp>

using namespace ndops;

int main(int argc, char** argv) try {
  require(argc == 3, "usage: merge_csv DATA_FOLDER MODEL.ndg");
  const std::filesystem::path folder = argv[1];
  // The reader finds out by itself that usage.csv has semicolons and decimal commas.
  const ReaderPtr machines =
      merge_features({csv_reader(folder / "sensors.csv"), csv_reader(folder / "usage.csv", {.ignore = {"machine"}})},
                     csv_reader(folder / "labels.csv", {.label = "state"}));
  const auto [training, held_out] = split_samples(machines, 0.25);

  const ValueInfo input = {"features", kFloat32, {-1, machines->sample_spec().shape[0]}};
  const Graph network = build_model({input}, {"logits"}, [&](Layers& layers, ArraySpan in) {
    return Arrays{layers.dense("out", relu(layers.dense("hidden", in[0], 16)), machines->class_count())};
  });
  Trainer trainer(with_standardization(network, fit_standardization(training)),
                  {.loss = "cross_entropy", .learning_rate = 0.03, .epochs = 20});
  trainer.fit({training}, progress_bar(std::cout, false));
  trainer.model().save(argv[2]);

  const double accuracy = trainer.evaluate(held_out).accuracy.value_or(0);
  std::cout << "accuracy on " << held_out->sample_count() << " held-out machines: " << 100 * accuracy << "%\n";
  return accuracy >= 0.9 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
