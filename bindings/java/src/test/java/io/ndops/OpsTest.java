package io.ndops;

import static io.ndops.Checks.assertFails;
import static io.ndops.Checks.assertInvalid;
import static io.ndops.Checks.assertShape;
import static io.ndops.Checks.assertValues;
import static io.ndops.Checks.counting;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.ndops.NdopsException.Code;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class OpsTest {
  @Test
  void anOpIsFoundByNameOrAlias() {
    assertSame(Op.find("concat"), Op.find("concat_v2"));
    assertTrue(Op.list().contains(Op.find("Pow")));
    assertFails(Code.NOT_FOUND, "n\u00f6 \ud835\udc65", () -> Op.find("n\u00f6 \ud835\udc65"));
    assertInvalid("zero character", () -> Op.find("add\0"));
  }

  @Test
  void aSchemaTellsWhatTheDeclarationSays() {
    OpSchema conv = Op.find("conv2d").schema();
    assertEquals(7325441780195652299L, conv.hash());
    assertEquals(List.of("x", "weights", "bias"), conv.inputs().stream().map(OpSchema.Input::name).toList());
    assertEquals(OpSchema.Arity.OPTIONAL, conv.inputs().get(2).arity());
    OpSchema.Argument padding = conv.arguments().get(8);
    assertEquals(List.of("padding", OpSchema.Kind.INT, "i", 8, Optional.of(0L), List.of("valid", "same", "causal")),
        List.of(padding.name(), padding.kind(), padding.list(), padding.position(), padding.defaultValue(),
            padding.choices()));
    assertEquals(Optional.of("conv2d"), Op.find("conv2d_bp").schema().derivedFrom());
    assertEquals(Optional.of(0.01), Op.find("lrelu").schema().arguments().get(0).defaultValue());
    assertEquals(Optional.of("learning_rate"), Op.find("sgd_updater").schema().inputs().get(1).argument());
    assertTrue(Op.find("dropout").schema().isRandom() && Op.find("permute").schema().returnsView());
  }

  @Test
  void keywordsOfEachKindReachTheOp() {
    NDArray x = counting(2, 3);
    Op sum = Op.find("reduce_sum");
    assertShape(sum.callSingle(List.of(x), Map.of("axes", new int[] {1}, "keep_dims", true)), 2, 1);
    assertValues(sum.callSingle(List.of(x), Map.of("axes", new long[] {0})), 3, 5, 7);
    assertValues(sum.callSingle(List.of(x), Collections.singletonMap("axes", null)), 15);
    assertValues(Op.find("reduce").callSingle(List.of(x), Map.of("mode", "max", "axes", 1)), 2, 5);
    NDArray range = Op.find("range").callSingle(
        List.of(), Map.of("float_bounds", new double[] {0, 1, 0.5}, "dtype", DataType.FLOAT16));
    assertValues(range, 0, 0.5);
    assertEquals(DataType.FLOAT16, range.dataType());
    assertValues(Op.find("sgd_updater").call(NDArray.of(2f), NDArray.scalar(DataType.FLOAT32, 3)).get(0), 6);
    assertInvalid("has no argument 'axis'", () -> sum.call(List.of(x), Map.of("axis", 1)));
    assertInvalid("java.lang.Object", () -> sum.call(List.of(x), Map.of("axes", new Object())));
    assertInvalid("is missing", () -> sum.call());
  }

  @Test
  void anOpWritesIntoGivenOutputs() {
    NDArray x = counting(2, 2);
    Op.find("lrelu").callInto(List.of(NDArray.of(-4f, 4f)), Map.of("alpha", 0.5),
        List.of(x.get(Index.all(), Index.at(1))));
    assertValues(x, 0, -2, 2, 4);
    Op.find("add").execute(OpArgsHolder.of(x, x), x);
    assertValues(x, 0, -4, 4, 8);
    assertInvalid("[3]", () -> Op.find("add").execute(OpArgsHolder.of(x, x), NDArray.zeros(3)));
  }

  @Test
  void aHolderCarriesEachListAndMakesTheBackpropCall() {
    NDArray x = NDArray.of(new float[][] {{1, 2, 3}, {4, 5, 6}});
    NDArray gradient = NDArray.of(new float[][] {{1, 0, 2}, {0, 3, 1}});
    NDList gradients =
        Op.find("multiply_bp").evaluate(OpArgsHolder.of(x, NDArray.of(10f, 20f, 30f)).createArgsHolderForBP(gradient));
    assertValues(gradients.get(0), 10, 0, 60, 0, 60, 30);
    assertValues(gradients.get(1), 1, 15, 12);

    NDArray best = Op.find("argmax").evaluate(
        OpArgsHolder.of(x).withIArgs(1).withBArgs(true).withDArgs(DataType.INT32).withSArgs("unused")).get(0);
    assertArrayEquals(new int[][] {{2}, {2}}, best.toNested(int[][].class));
    assertEquals(DataType.INT32, best.dataType());

    NDArray input = NDArray.of(-1f, 1f);
    OpArgsHolder backward = OpArgsHolder.of(input).withTArgs(0.5).createArgsHolderForBP(List.of(NDArray.ones(2)), true);
    input.assign(9);
    assertValues(Op.find("lrelu_bp").evaluate(backward).get(0), 0.5, 1);
  }

  @Test
  void shapesAreInferredWithoutElements() {
    OpArgsHolder call = OpArgsHolder.of(
        NDArray.placeholder(DataType.FLOAT32, 1L << 20, 3), NDArray.placeholder(DataType.FLOAT64, 3, 1L << 20));
    NDArray result = Op.find("matmul").inferShapes(call).get(0);
    assertShape(result, 1L << 20, 1L << 20);
    assertEquals(DataType.FLOAT64, result.dataType());
  }

  @Test
  void typedMethodsTakeInputsArgumentsAndOptions() {
    NDArray x = counting(2, 3);
    assertValues(Ops.reduceSum(x), 15);
    assertValues(Ops.reduceSum(x, 1), 3, 12);
    assertShape(Ops.reduceSum(x, new long[] {1}, true), 2, 1);
    assertShape(Ops.reduceSum(x, new Ops.ReduceSumOptions().keepDims(true)), 1, 1);
    assertValues(Ops.clipbyvalue(x, 1, 4), 1, 1, 2, 3, 4, 4);
    assertValues(Ops.clipbyvalueBp(x, NDArray.ones(2, 3), 1, 4), 0, 1, 1, 1, 1, 0);
    assertValues(Ops.reduce(x, Ops.ReduceOptions.Mode.MAX, 0), 3, 4, 5);
    assertShape(Ops.concat(List.of(x, x, x), 1), 2, 9);
    assertShape(Ops.concat(Collections.nCopies(500, x)), 1000, 3);
    assertEquals(3, Ops.concatBp(List.of(x, x, x), NDArray.ones(6, 3)).size());
    assertEquals(3, Ops.adamUpdater(x, x, x, 0.1).size());
    assertShape(Ops.randomNormal(new Ops.RandomNormalOptions().shape(4, 2)), 4, 2);
  }

  @Test
  void aBackpropOpSharesItsOpsOptionsAndMayLeaveOutAnOptionalInput() {
    NDArray image = NDArray.ones(1, 1, 2, 2);
    NDArray weights = NDArray.ones(3, 3, 1, 1);
    Ops.Conv2dOptions same = new Ops.Conv2dOptions().padding(Ops.Conv2dOptions.Padding.SAME);
    NDArray result = Ops.conv2d(image, weights, same);
    assertValues(result, 4, 4, 4, 4);
    assertValues(Ops.conv2d(image, weights, NDArray.of(1f), same), 5, 5, 5, 5);
    NDList gradients = Ops.conv2dBp(image, weights, image, same);
    assertEquals(2, gradients.size());
    assertValues(gradients.get(1), 1, 2, 1, 2, 4, 2, 1, 2, 1);
    assertValues(Ops.conv2dBp(image, weights, NDArray.of(1f), image, same).get(2), 4);
  }

  @Test
  void anOpLibraryLoadsWithItsBackpropOp() {
    String library = System.getProperty("ndops.test.smoothstep");
    assumeTrue(library != null, "the example op library isn't built");
    assertFails(Code.NOT_FOUND, "smoothstep", () -> Op.find("smoothstep"));
    Ndops.loadOpsLibrary(Path.of(library));
    Ndops.loadOpsLibrary(Path.of(library));
    NDArray x = NDArray.of(-1f, 0.25f, 0.5f, 2f);
    assertValues(Op.find("smoothstep").call(x).get(0), 0, 0.15625, 0.5, 1);
    assertArrayEquals(new float[] {0, 2.25f, 3, 0},
        Op.find("smoothstep_bp").call(x, NDArray.of(2f, 2f, 2f, 2f)).get(0).toFloatArray());
    assertTrue(Op.list().contains(Op.find("smoothstep_bp")));
    assertFails(Code.FILE_ERROR, "absent.so", () -> Ndops.loadOpsLibrary(Path.of("absent.so")));
  }
}
