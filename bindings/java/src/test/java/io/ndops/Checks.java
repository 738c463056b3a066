package io.ndops;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.function.Executable;

/** What the tests share. */
final class Checks {
  private Checks() {}

  static void assertValues(NDArray array, double... expected) {
    assertArrayEquals(expected, array.toDoubleArray());
  }

  static void assertShape(NDArray array, long... expected) {
    assertArrayEquals(expected, array.shape());
  }

  static void assertFails(NdopsException.Code code, String words, Executable call) {
    NdopsException error = assertThrows(NdopsException.class, call);
    assertEquals(code, error.code(), error.getMessage());
    assertTrue(error.getMessage().contains(words), error.getMessage());
  }

  static void assertInvalid(String words, Executable call) {
    assertFails(NdopsException.Code.INVALID_ARGUMENT, words, call);
  }

  static void assertClosed(Executable call) {
    assertFails(NdopsException.Code.CLOSED, "has been closed", call);
  }

  /** 0, 1, 2, ... in float32. */
  static NDArray counting(long... shape) {
    return Scope.compute(() -> NDArray.arange(0, Primitives.count(shape)).castTo(DataType.FLOAT32).reshape(shape));
  }

  static long liveBytes() {
    return Device.CPU.memoryStats().liveBytes();
  }

  /** Collects garbage until the condition holds. */
  static void assertCollected(BooleanSupplier condition) throws InterruptedException {
    for (int attempt = 0; attempt < 1000 && !condition.getAsBoolean(); attempt++) {
      System.gc();
      Thread.sleep(10);
    }
    assertTrue(condition.getAsBoolean(), "garbage collection didn't bring it about");
  }

  /** Gives the Cleaner the chance to free whatever it wrongly takes for garbage. */
  static void collect() throws InterruptedException {
    for (int round = 0; round < 4; round++) {
      System.gc();
      Thread.sleep(25);
    }
  }

  /** Starts each task at once on a new thread, and returns the results when all the threads have ended. */
  static <T> List<T> together(List<Callable<T>> tasks) throws Exception {
    CyclicBarrier start = new CyclicBarrier(tasks.size());
    List<FutureTask<T>> futures = new ArrayList<>();
    for (Callable<T> task : tasks) {
      futures.add(new FutureTask<>(() -> {
        start.await();
        return task.call();
      }));
    }
    List<Thread> threads = futures.stream().map(Thread::new).toList();
    threads.forEach(Thread::start);
    for (Thread thread : threads) thread.join();
    List<T> results = new ArrayList<>();
    for (FutureTask<T> future : futures) results.add(future.get());
    return results;
  }

  static void onAnotherThread(Runnable task) throws Exception {
    together(List.of(Executors.callable(task)));
  }
}
