// Calls an op and its backprop op, then runs the graph that `make demo` saves.

#include <iostream>
#include <ndops/ndops.hpp>

using namespace ndops;

int main(int argc, char** argv) try {
  require(argc == 2, "usage: quickstart FOLDER, where FOLDER holds the files that `make demo` leaves");
  const std::filesystem::path folder = argv[1];

  const NDArray x = NDArray::vector<float>({-2, 0.5, 3});
  std::cout << "relu:    " << relu(x) << "\nrelu_bp: " << call_op("relu_bp", {x, ones_as(x)})[0] << '\n';

  const Graph graph = Graph::load(folder / "digits.ndg");
  const NDArray digits = graph.run_named({{"images", load_npy(folder / "images.npy")}}).at("digits");
  std::cout << "the first digits: " << digits(Slice{0, 10}) << '\n';
  require(digits.to_vector<int64_t>() == load_npy(folder / "predicted.npy").to_vector<int64_t>(),
          "they differ from the trained network's");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
