package io.ndops;

import static io.ndops.Checks.assertCollected;
import static io.ndops.Checks.assertFails;
import static io.ndops.Checks.liveBytes;
import static io.ndops.Checks.onAnotherThread;
import static io.ndops.Checks.together;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ndops.NdopsException.Code;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ThreadsTest {
  @Test
  void eightThreadsRunningOneGraphGetTheSingleThreadedResult() throws Exception {
    Ndops.setSeed(3);
    try (NDArray first = NDArray.randn(64, 128); NDArray second = NDArray.randn(128, 10);
        Graph graph = Graph.trace(List.of(Port.of("x", DataType.FLOAT32, -1, 64)),
            in -> List.of(Ops.softmax(Ops.tanh(in.get(0).mmul(first)).mmul(second))))) {
      List<Callable<Void>> callers = new ArrayList<>();
      Ndops.setThreadCount(1);
      for (int caller = 0; caller < 8; caller++) {
        NDArray x = NDArray.randn(1 + 100 * (caller % 4), 64);
        float[] expected = output(graph, x);
        callers.add(() -> {
          try (x) {
            for (int run = 0; run < 200; run++) assertArrayEquals(expected, output(graph, x));
          }
          return null;
        });
      }
      Ndops.setThreadCount(0);
      together(callers);
    }
  }

  @Test
  void twoHundredShortLivedCallersLeaveThreadsAndMemoryBounded() throws Exception {
    Ndops.setThreadCount(4);
    try {
      long threadsAtFirst = status("Threads");
      long[] threadsWithHelpers = new long[1];
      onAnotherThread(() -> {
        work();
        threadsWithHelpers[0] = status("Threads");
      });
      assertTrue(threadsWithHelpers[0] > threadsAtFirst + 1, "the work is too small to use helper threads");

      callers(20);
      long threads = status("Threads");
      long kibibytes = status("VmRSS");
      long live = liveBytes();
      callers(200);
      assertEquals(live, liveBytes());
      // Leaking a team, or a BLAS buffer, for each caller would leave 600 threads or some hundreds of MiB.
      assertCollected(() -> status("Threads") <= threads + 12);
      assertTrue(status("VmRSS") < kibibytes + 64 * 1024, status("VmRSS") + " KiB, from " + kibibytes);
    } finally {
      Ndops.setThreadCount(0);
    }
  }

  @Test
  void eachThreadGetsItsOwnErrorMessage() throws Exception {
    together(Stream.of("first", "second", "third", "fourth").<Callable<Void>>map(name -> () -> {
      for (int k = 0; k < 2000; k++) assertFails(Code.NOT_FOUND, name, () -> Op.find(name));
      return null;
    }).toList());
  }

  @Test
  void anEndlessRecursionThatComputesEndsWithAnException() throws Exception {
    try (NDArray x = NDArray.ones(DataType.FLOAT16, 16, 16); NDArray y = x.transpose()) {
      onAnotherThread(() -> {
        assertFails(Code.OUT_OF_MEMORY, "stack", () -> multiplyForEver(x, y, 0));
        Scope.run(() -> assertEquals(16, x.mmul(y).getDouble(0, 0)));
      });
    }
  }

  private static void multiplyForEver(NDArray x, NDArray y, int depth) {
    if (depth % 16 == 0) x.mmul(y).close();
    multiplyForEver(x, y, depth + 1);
  }

  private static float[] output(Graph graph, NDArray x) {
    try (NDList outputs = graph.run(x)) {
      return outputs.get(0).toFloatArray();
    }
  }

  private static void callers(int count) throws Exception {
    Callable<Object> caller = Executors.callable(ThreadsTest::work);
    for (int k = 0; k < count; k += 4) together(Collections.nCopies(4, caller));
  }

  private static void work() {
    Scope.run(() -> {
      NDArray square = NDArray.ones(384, 384);
      assertEquals(384, square.mmul(square).getDouble(383, 383));
      assertEquals(1 << 20, Ops.reduceSum(Ops.exp(NDArray.zeros(1 << 20))).getDouble());
    });
  }

  private static long status(String field) {
    try (Stream<String> lines = Files.lines(Path.of("/proc/self/status"))) {
      return Long.parseLong(lines.filter(line -> line.startsWith(field + ":")).findFirst().get().split("\\s+")[1]);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
