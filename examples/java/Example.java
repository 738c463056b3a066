import io.ndops.DataType;
import io.ndops.GradientTape;
import io.ndops.Graph;
import io.ndops.NDArray;
import io.ndops.Ndops;
import io.ndops.Ops;
import io.ndops.Scope;
import io.ndops.ValueAndGrad;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * Calls an op and its backprop op, runs the graph that {@code make demo} saves, and trains a small network.
 *
 * <pre>java -cp ndops.jar Example.java DEMO_FOLDER</pre>
 */
public final class Example {
  private Example() {}

  public static void main(String[] args) {
    check(args.length == 1, "give the folder that holds digits.ndg, images.npy and predicted.npy");
    // A scope closes the arrays that are made inside it.
    Scope.run(Example::callAnOp);
    Scope.run(() -> runAGraph(Path.of(args[0])));
    Scope.run(Example::train);
  }

  private static void callAnOp() {
    NDArray x = NDArray.of(-2f, 0.5f, 3f);
    NDArray y = Ops.lrelu(x, 0.25);
    NDArray dx = Ops.lreluBp(x, NDArray.ones(3), 0.25);
    System.out.println("lrelu:    " + y + "\nlrelu_bp: " + dx);
    check(Arrays.equals(y.toFloatArray(), new float[] {-0.5f, 0.5f, 3}), "wrong result");
    check(Arrays.equals(dx.toFloatArray(), new float[] {0.25f, 1, 1}), "wrong gradient");
  }

  private static void runAGraph(Path demo) {
    try (Graph graph = Graph.load(demo.resolve("digits.ndg"))) {
      NDArray images = NDArray.loadNpy(demo.resolve("images.npy"));
      long[] digits = graph.run(Map.of("images", images)).get("digits").toLongArray();
      System.out.println("the first digits: " + Arrays.toString(Arrays.copyOf(digits, 10)));
      check(Arrays.equals(digits, NDArray.loadNpy(demo.resolve("predicted.npy")).toLongArray()), "other predictions");
    }
  }

  /** Learns whether a point lies in the unit circle. */
  private static void train() {
    Ndops.setSeed(1);
    NDArray points = NDArray.randn(256, 2);
    NDArray labels = Ops.reduceSum(points.mul(points), 1).lt(1).castTo(DataType.INT64);
    List<NDArray> weights =
        List.of(NDArray.randn(2, 16), NDArray.zeros(16), NDArray.randn(16, 2).muli(0.1), NDArray.zeros(2));

    double[] losses = new double[300];
    for (int step = 0; step < losses.length; step++) {
      try (ValueAndGrad result = GradientTape.valueAndGrad(w -> loss(w, points, labels), weights)) {
        losses[step] = result.value().getDouble();
        for (int k = 0; k < weights.size(); k++) {
          try (NDArray update = result.gradients().get(k).mul(0.5)) {
            weights.get(k).subi(update);
          }
        }
      }
    }
    System.out.printf("the loss fell from %.3f to %.3f%n", losses[0], losses[losses.length - 1]);
    check(losses[losses.length - 1] < losses[0] / 4, "it didn't learn");
  }

  private static NDArray loss(List<NDArray> w, NDArray points, NDArray labels) {
    NDArray logits = Ops.xwPlusB(Ops.reluLayer(points, w.get(0), w.get(1)), w.get(2), w.get(3));
    return Ops.reduceMean(Ops.sparseSoftmaxCrossEntropyLossWithLogits(labels, logits));
  }

  private static void check(boolean holds, String otherwise) {
    if (!holds) throw new IllegalStateException(otherwise);
  }
}
