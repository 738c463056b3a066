import io.ndops.Graph;
import io.ndops.NDArray;
import io.ndops.Ndops;
import java.nio.file.Path;
import java.util.Map;

/**
 * Runs a graph on one input, and prints a line "OUTPUT VALUE" for each element of its results.
 * Usage: RunGraph GRAPH INPUT_NAME FILE.npy [OPS_LIBRARY]
 */
public final class RunGraph {
  private RunGraph() {}

  public static void main(String[] arguments) {
    if (arguments.length > 3) {
      Ndops.loadOpsLibrary(Path.of(arguments[3]));
    }
    try (Graph graph = Graph.load(Path.of(arguments[0]));
        NDArray input = NDArray.loadNpy(Path.of(arguments[2]))) {
      graph.run(Map.of(arguments[1], input)).forEach(RunGraph::print);
    }
  }

  private static void print(String name, NDArray result) {
    try (result) {
      for (float value : result.toFloatArray()) {
        System.out.println(name + " " + value);
      }
    }
  }
}
