package io.ndops;

import static io.ndops.Checks.assertFails;
import static io.ndops.Checks.assertInvalid;
import static io.ndops.Checks.assertShape;
import static io.ndops.Checks.assertValues;
import static io.ndops.Checks.counting;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ndops.NdopsException.Code;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class GraphsTest {
  private static final List<Port> PORTS = List.of(
      Port.of("x", DataType.FLOAT32, -1, 2).withAxisNames("batch", ""), Port.of("\ud835\udc66", DataType.FLOAT32));

  /** tests_cpu/small_models says what they hold. */
  private static final Path MODELS = Path.of(System.getProperty("ndops.test.models"));

  private final NDArray weight = NDArray.of(10f, 100f);
  private final NDArray x = counting(2, 2);
  private final NDArray y = NDArray.scalar(DataType.FLOAT32, 1);
  private final Map<String, NDArray> feeds = Map.of("x", x, "\ud835\udc66", y);

  private Graph traced() {
    return Graph.trace(PORTS, List.of("scaled", "less"), Map.of("w", weight),
        in -> List.of(in.get(0).mul(weight), in.get(0).sub(in.get(1))));
  }

  @Test
  void aGraphRunsByNameOrPositionWithChosenOutputs() {
    try (Graph graph = traced()) {
      NDMap all = graph.run(feeds);
      assertEquals(List.of("scaled", "less"), List.copyOf(all.keySet()));
      assertValues(all.get("scaled"), 0, 100, 20, 300);
      assertValues(graph.run(x, y).get(1), -1, 0, 1, 2);
      assertEquals(Set.of("less"), graph.run(feeds, List.of("less")).keySet());
      assertValues(graph.run(feeds, List.of("less", "scaled")).get("less"), -1, 0, 1, 2);
      assertValues(graph.run(List.of(NDArray.ones(1, 2), y), List.of("less", "scaled")).get(1), 10, 100);
    }
  }

  @Test
  void aGraphTellsItsPortsAndSharesItsWeights() {
    try (Graph graph = traced()) {
      assertEquals(PORTS, graph.inputs());
      assertEquals(Port.of("scaled", DataType.FLOAT32, -1, 2), graph.outputs().get(0));
      graph.weights().get("w").assign(2);
      assertValues(weight, 2, 2);
      weight.close();
      assertValues(graph.run(x, y).get(0), 0, 2, 4, 6);
    }
  }

  @Test
  void aSavedGraphLoadsFromItsPathOrItsBytes(@TempDir Path folder) throws IOException {
    Path file = folder.resolve("model.ndg");
    try (Graph graph = traced()) {
      graph.save(file);
    }
    byte[] bytes = Files.readAllBytes(file);
    for (Graph graph : List.of(Graph.load(file), Graph.load(bytes))) {
      NDArray result = graph.run(feeds).get("scaled");
      NDArray loadedWeight = graph.weights().get("w");
      graph.close();
      assertValues(result, 0, 100, 20, 300);
      assertValues(loadedWeight, 10, 100);
    }
    bytes[bytes.length / 2] ^= 1;
    assertFails(Code.FILE_ERROR, "", () -> Graph.load(bytes));
    assertFails(Code.FILE_ERROR, "", () -> Graph.load(new byte[0]));
    assertFails(Code.FILE_ERROR, "absent.ndg", () -> Graph.load(folder.resolve("absent.ndg")));
  }

  @Test
  void wrongFeedsAreNamed() {
    try (Graph graph = traced()) {
      assertInvalid("is missing", () -> graph.run(x));
      assertInvalid("takes 2", () -> graph.run(x, y, y));
      assertInvalid("takes 2", () -> graph.run(x, y, null));
      assertInvalid("[3]", () -> graph.run(NDArray.ones(3), y));
      assertInvalid("empty", () -> graph.run(Map.of("", x)));
      assertFails(Code.NOT_FOUND, "more", () -> graph.run(feeds, List.of("more")));
    }
  }

  @Test
  void whatTheTracedFunctionThrowsReachesTheCallerAndEndsTheTrace() {
    Error error = new StackOverflowError();
    FloatBuffer floats = ByteBuffer.allocateDirect(8).order(ByteOrder.nativeOrder()).asFloatBuffer();
    assertSame(error, assertThrows(Error.class, () -> Graph.trace(PORTS, in -> {
      // Its deleter runs while the exception is pending.
      in.get(0).add(NDArray.wrap(floats, 2));
      throw error;
    })));
    assertThrows(NullPointerException.class, () -> Graph.trace(PORTS, in -> null));
    assertThrows(NullPointerException.class, () -> Graph.trace(PORTS, in -> Collections.singletonList(null)));
    assertInvalid("returned 2 arrays for [only]", () -> Graph.trace(PORTS, List.of("only"), in -> in));
    assertInvalid("repeat", () -> Graph.trace(PORTS, List.of("same", "same"), in -> in));
    assertValues(x.add(1), 1, 2, 3, 4);
  }

  @Test
  void aTracedArrayHasNoElementsAndNoUnknownExtentToBuildIn() {
    NDArray[] escaped = new NDArray[1];
    try (Graph graph = Graph.trace(PORTS, in -> {
      NDArray input = in.get(0);
      assertShape(input, -1, 2);
      assertEquals(2, input.extent(1));
      assertInvalid("unknown", () -> input.extent(0));
      assertInvalid("unknown", input::size);
      assertInvalid("", () -> in.get(1).getDouble());
      escaped[0] = input.add(1).detach();
      return List.of(input.reshape(-1), input.dup());
    })) {
      assertEquals(List.of("output", "output_1"), graph.outputs().stream().map(Port::name).toList());
      assertShape(graph.run(NDArray.ones(5, 2), y).get(0), 10);
    }
    assertInvalid("", () -> escaped[0].add(1));
  }

  @Test
  void aGradientCanBeTraced() {
    try (Graph graph = Graph.trace(PORTS.subList(0, 1),
        in -> GradientTape.valueAndGrad(p -> p.get(0).mul(p.get(0)), in).gradients())) {
      assertValues(graph.run(x).get(0), 0, 2, 4, 6);
    }
  }

  @Test
  void aGraphListsWhatItHolds() {
    try (Graph graph = traced()) {
      assertEquals(List.of("batch", ""), graph.inputs().get(0).axisNames());
      assertEquals(List.of("", ""), Port.of("x", DataType.BOOL, 1, 2).axisNames());
      assertInvalid("has 2 axes, not 1", () -> PORTS.get(0).withAxisNames("batch"));
      assertTrue(graph.valueNames().containsAll(List.of("x", "w", "less")));
      assertEquals(Map.of("multiply", 1L, "subtract", 1L), graph.opCounts());
      WeightInfo info = graph.weightInfos().get(0);
      assertEquals(List.of("w", DataType.FLOAT32, WeightInfo.Role.PARAMETER),
          List.of(info.name(), info.dataType(), info.role()));
      assertArrayEquals(new long[] {2}, info.shape());
      assertTrue(graph.toDot().contains("\ud835\udc66"));
    }
  }

  @Test
  void anInputThatIsNotNeededMayBeLeftOut() {
    List<String> wanted = List.of("scaled");
    try (Graph graph = traced()) {
      assertEquals(List.of("x", "\ud835\udc66"), graph.requiredInputs());
      assertEquals(List.of("x"), graph.requiredInputs(wanted));
      assertValues(graph.run(Map.of("x", x), wanted).get("scaled"), 0, 100, 20, 300);
      assertValues(graph.run(List.of(x), wanted).get(0), 0, 100, 20, 300);
      assertValues(graph.run(Arrays.asList(x, null), wanted).get(0), 0, 100, 20, 300);
    }
  }

  @Test
  void graphsThatAreMadeOfOneOutliveIt() {
    Graph graph = traced();
    assertFails(Code.NOT_FOUND, "no option 'faster'", () -> graph.withOptions(Map.of("faster", true)));
    assertInvalid("float32[2]", () -> graph.withWeights(Map.of("w", x)));
    try (Graph plain = graph.withOptions(Map.of("reuse_memory", false));
        Graph reweighted = graph.withWeights(Map.of("w", NDArray.of(1f, 2f)));
        Graph byParameters = graph.gradients("scaled");
        Graph byInput = graph.gradients("scaled", List.of("x"))) {
      graph.close();
      assertEquals(List.of(false, true),
          List.of(plain.options().get("reuse_memory"), plain.options().get("drop_unused")));
      assertValues(plain.run(feeds).get("scaled"), 0, 100, 20, 300);
      assertValues(reweighted.run(feeds).get("scaled"), 0, 2, 2, 6);
      assertValues(byParameters.run(feeds).get("w.grad"), 2, 4);
      assertValues(byInput.run(feeds).get("x.grad"), 10, 100, 10, 100);
    }
  }

  @Test
  void aPlanNeedsOnlyShapesAndAProfileTimesEachKernel() {
    try (Graph traced = Graph.trace(PORTS.subList(0, 1), in -> List.of(Ops.reduceSum(in.get(0).mul(weight))));
        Graph graph = traced.withOptions(Map.of("fuse_elementwise", false))) {
      Map<String, NDArray> shapes = Map.of("x", NDArray.placeholder(DataType.FLOAT32, 1000, 2));
      for (PlanSummary plan : List.of(graph.plan(shapes), graph.prepare(shapes))) {
        assertEquals(2, plan.kernelCalls());
        assertTrue(plan.isComplete() && plan.arenaBytes() >= 8000);
      }
      List<StepTime> steps = graph.profile(Map.of("x", x));
      assertEquals(List.of("multiply", "reduce_sum"), steps.stream().map(StepTime::op).toList());
      assertTrue(steps.get(0).seconds() >= 0 && steps.get(1).start() >= steps.get(0).start());
    }
  }

  @Test
  void anOnnxFileOpensAsItIs() {
    NDArray row = NDArray.of(new float[][] {{3, 8}});
    try (Graph graph = Graph.load(MODELS.resolve("affine.onnx"));
        Graph checking = graph.withOptions(Map.of("check_nan", true))) {
      assertEquals(PORTS.subList(0, 1), graph.inputs());
      assertEquals("an example", graph.metadata().get("purpose"));
      assertValues(graph.run(row).get(0), 2, 4);
      assertValues(graph.run(Map.of("x", row), List.of("product")).get("product"), 3, 16);
      assertInvalid("'root'", () -> checking.run(Map.of("x", row.mul(-1))));
    }
  }

  @Test
  void aSameDiffFileOpensAsItIs() throws IOException {
    try (Graph graph = Graph.load(Files.readAllBytes(MODELS.resolve("scaling.fb")))) {
      assertEquals(List.of("loss"), graph.lossNames());
      assertTrue(graph.weightInfos().stream().anyMatch(info -> info.role() == WeightInfo.Role.STATE));
      assertValues(graph.run(Map.of("x", x), List.of("out")).get("out"), 0, 3, 4, 9);
      assertValues(graph.run(List.of(x), List.of("loss")).get(0), 0, 9, 16, 81);
      assertValues(graph.run(Map.of("x", x, "label", x), List.of("loss")).get("loss"), 0, 4, 4, 36);
    }
  }

  /** Doubles the magnitude of a number until it reaches 100. */
  private static List<NDArray> doubleUp(List<NDArray> in) {
    NDList magnitude = ControlFlow.cond(in.get(0).lt(0), v -> List.of(v.get(0).mul(-1)), v -> v, in);
    return ControlFlow.whileLoop(v -> v.get(0).lt(100), v -> List.of(v.get(0).mul(2)), magnitude);
  }

  @Test
  void branchesAndLoopsRunAtOnceOrInAGraph() {
    try (Graph graph = Graph.trace(PORTS.subList(1, 2), GraphsTest::doubleUp)) {
      Map.of(3, 192, -7, 112, 500, 500).forEach((start, end) -> {
        NDArray number = NDArray.scalar(DataType.FLOAT32, start);
        assertValues(doubleUp(List.of(number)).get(0), end);
        assertValues(graph.run(number).get(0), end);
      });
    }
  }

  @Test
  void aLongLoopKeepsNothingOfItsEarlierRounds() {
    long before = Checks.liveBytes();
    try (NDList last = ControlFlow.whileLoop(v -> v.get(0).lt(5000), v -> List.of(v.get(0).add(1)), List.of(y))) {
      assertValues(last.get(0), 5000);
    }
    assertTrue(Checks.liveBytes() <= before);
  }

  @Test
  void whatABranchOrALoopThrowsReachesTheCaller() {
    Error error = new StackOverflowError();
    Function<List<NDArray>, List<NDArray>> nested =
        in -> ControlFlow.whileLoop(v -> y, v -> ControlFlow.cond(v.get(0), w -> { throw error; }, w -> w, v), in);
    assertSame(error, assertThrows(Error.class, () -> nested.apply(List.of(y))));
    assertSame(error, assertThrows(Error.class, () -> Graph.trace(PORTS.subList(1, 2), nested)));
    assertThrows(NullPointerException.class, () -> ControlFlow.whileLoop(v -> null, v -> v, List.of(y)));
    assertValues(x.add(1), 1, 2, 3, 4);
  }
}
