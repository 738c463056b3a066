package io.ndops;

import static io.ndops.Checks.assertInvalid;
import static io.ndops.Checks.liveBytes;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** These tests close all that they make, so that no Cleaner moves the counters. */
class LeaksTest {
  @Test
  void closeFreesAtOnceWhileACollectionHandsArraysToTheCleaner() {
    long before = liveBytes();
    for (int round = 0; round < 100; round++) {
      NDArray[] arrays = new NDArray[200];
      for (int k = 0; k < arrays.length; k++) arrays[k] = NDArray.zeros(16);
      System.gc();
      for (int k = arrays.length - 1; k >= 0; k--) {
        arrays[k].close();
        assertEquals(before + 64L * k, liveBytes());
      }
    }
  }

  @Test
  void aMillionRoundsLeaveLiveBytesWhereTheyStarted() {
    float[] values = new float[16];
    Runnable round = () -> {
      try (NDArray a = NDArray.of(values, 4, 4); NDArray sum = a.add(1); NDArray result = Ops.relu(sum)) {
        assertEquals(1, result.getFloat(3, 3));
      }
    };
    assertSteady(1_000_000, round);
  }

  @Test
  void failuresGradientsGraphsAndWrappedBuffersLeaveNothing() {
    FloatBuffer floats = ByteBuffer.allocateDirect(12).order(ByteOrder.nativeOrder()).asFloatBuffer();
    List<Port> ports = List.of(Port.of("x", DataType.FLOAT32, 3));
    assertSteady(3000, () -> Scope.run(() -> {
      NDArray x = NDArray.wrap(floats, 3);
      NDArray w = NDArray.ones(3);
      assertInvalid("[2]", () -> x.add(NDArray.ones(2)));
      assertInvalid("colour", () -> Op.find("add").call(List.of(x, w), Map.of("colour", 1)));
      GradientTape.valueAndGrad(p -> p.get(0).mul(x), List.of(w));
      Op.find("add_bp").evaluate(OpArgsHolder.of(x, w).createArgsHolderForBP(w));
      assertThrows(ArithmeticException.class, () -> Graph.trace(ports, in -> {
        in.get(0).mul(w);
        throw new ArithmeticException();
      }));
      try (Graph graph = Graph.trace(ports, in -> List.of(in.get(0).mul(w)))) {
        graph.run(Map.of("x", x), List.of("output", "output"));
        graph.weights();
      }
    }));
  }

  /** The first round fills the library's caches. */
  private static void assertSteady(int rounds, Runnable round) {
    round.run();
    long before = liveBytes();
    for (int k = 0; k < rounds; k++) round.run();
    assertEquals(before, liveBytes());
  }
}
