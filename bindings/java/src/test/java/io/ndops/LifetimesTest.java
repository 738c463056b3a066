package io.ndops;

import static io.ndops.Checks.assertClosed;
import static io.ndops.Checks.assertCollected;
import static io.ndops.Checks.assertInvalid;
import static io.ndops.Checks.assertValues;
import static io.ndops.Checks.collect;
import static io.ndops.Checks.liveBytes;
import static io.ndops.Checks.onAnotherThread;
import static io.ndops.Checks.together;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

class LifetimesTest {
  private static final int MEBIBYTE = 1 << 20;

  @Test
  void closingTwiceIsHarmlessAndAViewOutlivesItsArray() {
    NDArray array = NDArray.of(1, 2, 3);
    try (NDArray view = array.get(Index.from(1))) {
      array.close();
      array.close();
      assertClosed(array::toIntArray);
      assertEquals("NDArray (closed)", array.toString());
      assertValues(view, 2, 3);
    }
  }

  @Test
  void aScopeClosesWhatItDoesNotKeep() {
    NDArray[] made = new NDArray[3];
    try (NDArray older = NDArray.ones(2)) {
      Scope.run(() -> {
        try (Scope inner = Scope.open()) {
          made[0] = older.addi(1).add(1);
          made[1] = inner.keep(made[0].add(1));
          made[2] = made[1].add(1).detach();
          inner.keep(older);
        }
        assertTrue(made[0].isClosed());
        assertValues(made[1], 4, 4);
      });
      assertTrue(made[1].isClosed());
      assertValues(older, 2, 2);
      assertValues(made[2], 5, 5);
      made[2].close();
    }
  }

  @Test
  void aScopeKeepsListsAndClosesAllOfManyArraysAfterAnException() {
    List<NDArray> made = new ArrayList<>();
    assertThrows(ArithmeticException.class, () -> Scope.run(() -> {
      for (int k = 0; k < 1000; k++) {
        made.add(NDArray.ones(1));
        NDArray.ones(1).close();
      }
      throw new ArithmeticException();
    }));
    assertTrue(made.stream().allMatch(NDArray::isClosed));
    NDList kept;
    try (Scope scope = Scope.open()) {
      kept = scope.keep(Op.find("neg").call(NDArray.of(1)));
    }
    assertValues(kept.get(0), -1);
    kept.close();
    assertTrue(kept.get(0).isClosed());
  }

  @Test
  void aScopeBelongsToItsThreadAndClosesScopesLeftOpenInsideIt() throws Exception {
    NDArray[] made = new NDArray[2];
    Scope outer = Scope.open();
    Scope inner = Scope.open();
    made[0] = NDArray.ones(1);
    onAnotherThread(() -> {
      made[1] = NDArray.ones(1);
      assertInvalid("belongs to the thread", inner::close);
    });
    outer.close();
    inner.close();
    assertTrue(made[0].isClosed());
    assertFalse(made[1].isClosed());
    assertClosed(() -> inner.keep(made[1]));
    made[1].close();
  }

  @Test
  void theCleanerFreesWhatIdleBusyAndEndedThreadsForgot() throws Exception {
    collect();
    long before = liveBytes();
    try (NDArray held = NDArray.of(1, 2, 3)) {
      onAnotherThread(() -> NDArray.zeros(MEBIBYTE));
      onAnotherThread(() -> {
        Scope.open();
        NDArray.zeros(MEBIBYTE);
      });
      for (int k = 0; k < 2000; k++) NDArray.zeros(1000);
      collect();
      assertValues(held, 1, 2, 3);
    }
    assertCollected(() -> liveBytes() <= before);
  }

  @Test
  void theCleanerFreesForgottenGraphsAndTapes() throws Exception {
    collect();
    long before = liveBytes();
    Scope.run(() -> {
      NDArray weight = NDArray.zeros(MEBIBYTE);
      Graph.trace(List.of(Port.of("x", DataType.FLOAT32)), in -> List.of(in.get(0).add(weight)));
      Ops.exp(new GradientTape().watch(NDArray.zeros(MEBIBYTE)));
    });
    assertCollected(() -> liveBytes() < before + MEBIBYTE);
  }

  @Test
  void anArrayThatTheCleanerKnowsIsFreedAtOnceByClose() throws InterruptedException {
    NDArray old = NDArray.zeros(MEBIBYTE);
    collect();
    long before = liveBytes();
    old.close();
    assertTrue(liveBytes() <= before - 4 * MEBIBYTE);
  }

  @Test
  void temporariesSurviveCollectionsDuringTheirCalls() throws Exception {
    AtomicBoolean done = new AtomicBoolean();
    together(List.<Callable<Void>>of(() -> {
      try {
        for (int k = 0; k < 3000; k++) {
          assertEquals(20_000.0 * k, Ops.reduceSum(NDArray.full(DataType.FLOAT64, k, 10_000).mul(2)).getDouble());
        }
      } finally {
        done.set(true);
      }
      return null;
    }, () -> {
      for (; !done.get(); Thread.sleep(2)) System.gc();
      return null;
    }));
  }

  @Test
  void closingAnArrayDuringCallsThrowsOrCompletes() throws Exception {
    race(() -> NDArray.ones(50_000), array -> {
      assertEquals(100_000, Ops.reduceSum(array.add(array)).getDouble());
      assertEquals(1, array.toFloatArray()[49_999]);
    });
  }

  @Test
  void closingAGraphDuringRunsThrowsOrCompletes() throws Exception {
    race(() -> Graph.trace(List.of(Port.of("x", DataType.FLOAT32)),
             in -> List.of(Ops.reduceSum(in.get(0).add(NDArray.ones(50_000))))),
        graph -> assertValues(graph.run(NDArray.ones()).get(0), 100_000));
  }

  @Test
  void closingATapeFromAnotherThreadThrowsOrCompletes() throws Exception {
    for (int round = 0; round < 300; round++) {
      CompletableFuture<GradientTape> made = new CompletableFuture<>();
      together(List.<Callable<Void>>of(() -> {
        GradientTape tape = new GradientTape();
        made.complete(tape);
        return untilClosed(() -> {
          NDArray x = tape.watch(NDArray.of(3f));
          assertValues(tape.gradient(x.mul(x), x), 6);
        });
      }, () -> {
        made.get().close();
        return null;
      }));
    }
  }

  /** Two threads use the resource while two close it. Its memory must be gone once they have all ended. */
  private static <T extends Resource> void race(Supplier<T> make, Consumer<T> use) throws Exception {
    collect();
    long before = liveBytes();
    for (int round = 0; round < 200; round++) {
      T resource = make.get();
      CountDownLatch started = new CountDownLatch(1 + round % 3);
      Callable<Void> user = () -> untilClosed(() -> {
        started.countDown();
        use.accept(resource);
      });
      Callable<Void> closer = () -> {
        started.await(10, TimeUnit.SECONDS);
        resource.close();
        return null;
      };
      together(List.of(user, user, closer, closer));
    }
    assertTrue(liveBytes() < before + 100_000, liveBytes() + " bytes are live, and " + before + " were");
  }

  private static Void untilClosed(Runnable use) {
    assertClosed(() -> {
      while (true) Scope.run(use);
    });
    return null;
  }
}
