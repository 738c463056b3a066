import io.ndops.DataReader;
import io.ndops.DataType;
import io.ndops.Graph;
import io.ndops.Layers;
import io.ndops.NDArray;
import io.ndops.Ndops;
import io.ndops.Ops;
import io.ndops.Port;
import io.ndops.TrainOptions;
import io.ndops.Trainer;
import java.util.List;

/** What mpirun starts for run.sh's test of Java. */
final class Training {
  private Training() {}

  private static double lossAfterTraining(DataReader samples, boolean dataParallel) {
    Graph model = Layers.buildModel(List.of(Port.of("x", DataType.FLOAT32, -1, 2)), List.of("logits"),
        (layers, in) -> List.of(layers.dense("out", Ops.tanh(layers.dense("hidden", in.get(0), 8)), 2)));
    TrainOptions options = new TrainOptions().loss("cross_entropy").updater("sgd").learningRate(0.1).batchSize(8);
    try (Trainer trainer = new Trainer(model, options.set("data_parallel", String.valueOf(dataParallel)))) {
      trainer.fit(samples);
      return trainer.evaluate(samples).loss();
    }
  }

  public static void main(String[] args) {
    Ndops.setSeed(1);
    NDArray points = NDArray.randn(41, 2);
    DataReader samples = DataReader.ofLabels(points, Ops.reduceProd(points, 1).gt(0));
    double together = lossAfterTraining(samples, true);
    double alone = lossAfterTraining(samples, false);
    if (Ndops.processCount() == 1 || !(Math.abs(together - alone) <= 1e-5)) {
      throw new AssertionError(Ndops.processCount() + " processes reach " + together + ", and one " + alone);
    }
    System.out.println("passed");
  }
}
