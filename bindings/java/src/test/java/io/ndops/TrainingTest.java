package io.ndops;

import static io.ndops.Checks.assertClosed;
import static io.ndops.Checks.assertCollected;
import static io.ndops.Checks.assertFails;
import static io.ndops.Checks.assertInvalid;
import static io.ndops.Checks.assertShape;
import static io.ndops.Checks.assertValues;
import static io.ndops.Checks.onAnotherThread;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.lang.ref.WeakReference;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TrainingTest {
  private static final List<Port> INPUTS = List.of(Port.of("x", DataType.FLOAT32, -1, 4));
  private static final int HALTED = 9;

  @TempDir Path folder;

  /** For a JVM of its own: trains with a checkpoint, halts without warning at a step, or else saves the model. */
  public static void main(String[] arguments) {
    noisyRun(options().checkpoint(Path.of(arguments[0])), Long.parseLong(arguments[1])).save(Path.of(arguments[2]));
  }

  @Test
  void aHaltedRunResumesInANewJvmToTheBitsOfAnUnbrokenOne() throws Exception {
    Path checkpoint = folder.resolve("run.ndg");
    Path resumed = folder.resolve("resumed.ndg");
    assertEquals(HALTED, runJvm(checkpoint, 11, resumed));
    String halfway = bitsOf(Graph.load(checkpoint)).get("out.weight");
    // Were it to start again, it would halt at step 0.
    assertEquals(0, runJvm(checkpoint, 0, resumed));
    Map<String, String> unbroken = bitsOf(noisyRun(options(), -1));
    assertEquals(unbroken, bitsOf(Graph.load(resumed)));
    assertNotEquals(halfway, unbroken.get("out.weight"));
  }

  @Test
  void stepsAreThoseWorkedByHandAndGoOnFromACheckpoint() {
    Map<String, NDArray> batch = Map.of("x", NDArray.of(1f, 2f), "target", NDArray.of(2f, 4f));
    TrainOptions options = new TrainOptions().updater("sgd").learningRate(0.1)
        .lossFunction((output, target) -> Ops.square(output.sub(target)));
    try (Trainer first = new Trainer(line(), options); Trainer second = new Trainer(line(), options)) {
      Metrics before = first.step(batch);
      assertEquals(10, before.loss());
      assertFalse(before.accuracy().isPresent());
      first.saveCheckpoint(folder.resolve("step.ndg"));
      second.loadCheckpoint(folder.resolve("step.ndg"));
      assertEquals(2.5, second.evaluate(batch).loss(), 1e-6);
      second.step(batch);
      assertEquals(2, second.stepsDone());
      assertEquals(1.5, second.model().weights().get("w").getDouble(), 1e-6);
    }
  }

  @Test
  void fitLearnsAndReportsEachEpoch() throws Exception {
    ByteArrayOutputStream shown = new ByteArrayOutputStream();
    TrainOptions options = options().epochs(30).learningRate(0.02).metricsFile(folder.resolve("metrics.csv"));
    try (DataReader.Split parts = samples(0).split(0.2, 1); Trainer trainer = new Trainer(classifier(), options)) {
      List<EpochResult> results = trainer.fit(FitData.of(parts), Progress.bar(new PrintStream(shown), false));
      EpochResult last = results.get(29);
      assertEquals(30, last.epoch());
      assertEquals(0.02, last.learningRate());
      assertTrue(last.validation().get().accuracy().getAsDouble() > 0.8, last.toString());
      assertEquals(last.validation().get().loss(), trainer.evaluate(parts.validation()).loss());
      assertTrue(shown.toString().lines().toList().get(29).startsWith("epoch 30/30 [####"));
      assertEquals(31, Files.readAllLines(folder.resolve("metrics.csv")).size());
    }
  }

  @Test
  void aLoadedGraphIsFineTunedUnderANewHead() {
    classifier().withMetadata(Map.of("task", "signs")).save(folder.resolve("base.ndg"));
    Graph base = Graph.load(folder.resolve("base.ndg")).withRoles(Map.of("norm.bias", WeightInfo.Role.CONSTANT));
    assertEquals("signs", base.metadata().get("task"));
    assertEquals(2, base.weightInfos().stream().filter(info -> info.role() == WeightInfo.Role.STATISTIC).count());
    Graph model = Layers.buildModel(INPUTS, List.of("logits"),
        (layers, in) -> List.of(layers.dense("head", base.run(in, List.of("features")).get(0), 2)));
    TrainOptions options = options().frozen("hidden.*", "norm.weight").frozenStatistics(true).learningRate(0.03);
    try (Trainer trainer = new Trainer(model, options.epochs(20))) {
      assertTrue(trainer.fit(samples(2)).get(19).training().accuracy().getAsDouble() > 0.9);
      Map<String, String> changed = bitsOf(trainer.model());
      changed.entrySet().removeAll(bitsOf(model).entrySet());
      assertEquals(List.of("head.bias", "head.weight"), List.copyOf(changed.keySet()));
    }
  }

  @Test
  void theProgressFunctionCanReadTheTrainerAndStopItButOtherThreadsAreRefused() {
    Trainer stopped = new Trainer(classifier(), options());
    List<Long> steps = new ArrayList<>();
    List<EpochResult> results = stopped.fit(FitData.of(samples(0)), progress -> {
      assertInvalid("in use", () -> stopped.step(Map.of()));
      assertDoesNotThrow(() -> onAnotherThread(() -> assertInvalid("in use", stopped::model)));
      if (progress.endsEpoch()) steps.add(stopped.stepsDone());
      return steps.size() < 2;
    });
    assertEquals(2, results.size());
    assertEquals(List.of(7L, 14L), steps);
    assertEquals(3, stopped.fit(samples(0)).size());
    Trainer whole = new Trainer(classifier(), options());
    whole.fit(samples(0));
    assertEquals(bitsOf(whole.model()), bitsOf(stopped.model()));
  }

  @Test
  void anInterruptStopsFit() {
    Trainer trainer = new Trainer(classifier(), options().epochs(1_000_000_000));
    Thread.currentThread().interrupt();
    assertTrue(trainer.fit(samples(0)).size() <= 1);
    assertTrue(Thread.interrupted());
  }

  @Test
  void whatAFunctionThrowsComesOutOfFitUnchanged() {
    RuntimeException mine = new IllegalStateException("mine");
    FitData data = FitData.of(samples(0));
    List<Runnable> calls = List.of(
        () -> new Trainer(classifier(), options()).fit(data, progress -> fail(mine)),
        () -> new Trainer(classifier(), options().lossFunction((output, target) -> fail(mine))).fit(data),
        () -> new Trainer(classifier(), options().learningRateFunction((step, epoch) -> fail(mine))).fit(data),
        () -> new Trainer(classifier(), options())
            .fit(data.layout(BatchLayout.DEFAULT.transform((sample, key) -> fail(mine)))));
    for (Runnable call : calls) assertSame(mine, assertThrows(RuntimeException.class, call::run));
  }

  @Test
  void closingTheTrainerAndItsReaderDuringFitLetsThatCallComplete() {
    Trainer trainer = new Trainer(classifier(), options());
    DataReader reader = samples(0);
    List<EpochResult> results = trainer.fit(FitData.of(reader), progress -> {
      trainer.close();
      reader.close();
      return true;
    });
    assertEquals(3, results.size());
    assertClosed(trainer::model);
  }

  @Test
  void aTrainerKeepsItsFunctionsButIsCollectedThoughTheyReferToIt() throws Exception {
    Trainer[] kept = new Trainer[1];
    kept[0] = new Trainer(classifier(), options().learningRateFunction((step, epoch) -> 0.001 * kept.length));
    Checks.collect();
    assertEquals(0.001, kept[0].fit(samples(0)).get(0).learningRate());
    WeakReference<Trainer> forgotten = trainerInACycle();
    assertCollected(() -> forgotten.get() == null);
  }

  @Test
  void layersTakeTheirOptionsAndShareWeightsByName() {
    try (Layers layers = new Layers(1)) {
      NDArray images = NDArray.rand(2, 4, 6, 6);
      NDArray steps = NDArray.rand(2, 5, 4);
      assertShape(layers.conv("c", images, 8, 3), 2, 8, 4, 4);
      assertShape(layers.conv("d", images, 8, new long[] {3, 1}, new LayerOptions().stride(2).padding("same")),
          2, 8, 3, 3);
      assertShape(layers.groupNorm("g", layers.batchNorm("b", images), 2), 2, 4, 6, 6);
      NDList lstm = layers.lstm("l", steps, 3, new LayerOptions().lengths(NDArray.of(5, 2)).bidirectional(true));
      assertShape(lstm.get(0), 2, 5, 6);
      assertShape(lstm.get(2), 2, 2, 3);
      assertShape(layers.attention("a", steps, 2, new LayerOptions().context(NDArray.rand(2, 3, 4))), 2, 5, 4);
      assertShape(layers.rmsNorm("r", layers.layerNorm("n", steps)), 2, 5, 4);
      assertValues(layers.embedding("e", NDArray.of(1), 3, 2, new LayerOptions().initializer("ones")), 1, 1);
      assertValues(layers.dense("f", NDArray.ones(1, 3), 1, new LayerOptions().initializer("ones").bias(false)), 3);
      assertValues(layers.parameter("p", new long[] {3}, "normal"),
          layers.parameter("p", new long[] {3}, "normal").toDoubleArray());
      assertInvalid("no input 'mask'", () -> layers.dense("h", steps, 2, new LayerOptions().mask(steps)));
      assertInvalid("momentum", () -> layers.dense("h", steps, 2, new LayerOptions().momentum(0.5)));
    }
  }

  @Test
  void eachMethodOfTheOptionsSetsOneThatTheLibraryHas() {
    for (Class<?> type : List.of(TrainOptions.class, CsvOptions.class)) {
      Map<String, String> known = type == CsvOptions.class ? CsvOptions.describe() : TrainOptions.describe();
      for (Method method : type.getMethods()) {
        if (method.getReturnType() != type || method.getName().endsWith("Function")) continue;
        assertTrue(known.containsKey(method.getName().replaceAll("[A-Z]", "_$0").toLowerCase()), method.toString());
      }
    }
    assertFails(NdopsException.Code.NOT_FOUND, "'epoch'", () -> new Trainer(line(), options().set("epoch", 3)));
  }

  @Test
  void oneProcessTrainsAlone() {
    assertEquals(List.of(0, 1), List.of(Ndops.processRank(), Ndops.processCount()));
  }

  /** w * x, from w = 0. */
  static Graph line() {
    return Layers.buildModel(List.of(Port.of("x", DataType.FLOAT32, -1)), List.of("y"),
        (layers, in) -> List.of(in.get(0).mul(layers.parameter("w", new long[0], "zeros"))));
  }

  private static Graph classifier() {
    return Layers.buildModel(INPUTS, List.of("logits", "features"), 3, (layers, in) -> {
      NDArray hidden = Ops.relu(layers.batchNorm("norm", layers.dense("hidden", in.get(0), 32)));
      return List.of(layers.dense("out", layers.dropout(hidden, 0.1), 2), hidden);
    });
  }

  /** The class is the sign of that column. */
  private static DataReader samples(int column) {
    NDArray x = NDArray.of(new Random(0).doubles(400, -1, 1).toArray(), 100, 4);
    return DataReader.ofLabels(x, x.get(Index.all(), Index.at(column)).gt(0));
  }

  private static TrainOptions options() {
    return new TrainOptions().loss("cross_entropy").epochs(3).batchSize(16).seed(7);
  }

  /** Its weights depend on the updater's state, the order of the data, dropout and a transform's random numbers. */
  private static Graph noisyRun(TrainOptions options, long lastStep) {
    options.checkpointSteps(2).learningRateFunction((step, epoch) -> {
      if (step == lastStep) Runtime.getRuntime().halt(HALTED);
      return 0.01 / (1 + epoch);
    });
    try (Trainer trainer = new Trainer(classifier(), options)) {
      BatchLayout noisy = BatchLayout.DEFAULT.transform((sample, key) -> sample.addi(NDArray.randn(4).mul(0.1)));
      trainer.fit(FitData.of(samples(0)).layout(noisy));
      return trainer.model();
    }
  }

  private static int runJvm(Path checkpoint, long lastStep, Path model) throws Exception {
    return new ProcessBuilder(System.getProperty("java.home") + "/bin/java", "-Xcheck:jni",
        "--enable-native-access=ALL-UNNAMED", "-Dndops.native.dir=" + System.getProperty("ndops.native.dir"),
        "-cp", System.getProperty("java.class.path"), TrainingTest.class.getName(), checkpoint.toString(),
        Long.toString(lastStep), model.toString()).inheritIO().start().waitFor();
  }

  /** Different floats print differently. */
  private static Map<String, String> bitsOf(Graph model) {
    Map<String, String> bits = new TreeMap<>();
    model.weights().forEach((name, weight) -> bits.put(name, Arrays.toString(weight.toDoubleArray())));
    return bits;
  }

  private static WeakReference<Trainer> trainerInACycle() {
    Trainer[] self = new Trainer[1];
    self[0] = new Trainer(line(), options().learningRateFunction((step, epoch) -> self.length));
    return new WeakReference<>(self[0]);
  }

  private static <T> T fail(RuntimeException exception) {
    throw exception;
  }
}
