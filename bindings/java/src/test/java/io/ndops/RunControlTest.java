package io.ndops;

import static io.ndops.Checks.assertClosed;
import static io.ndops.Checks.assertFails;
import static io.ndops.Checks.assertInvalid;
import static io.ndops.Checks.assertValues;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ndops.NdopsException.Code;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class RunControlTest {
  private final Scope scope = Scope.open();
  private final Graph countdown = Graph.trace(List.of(Port.of("n", DataType.FLOAT32)),
      in -> ControlFlow.whileLoop(v -> v.get(0).gt(0), v -> List.of(v.get(0).sub(1)), in));

  @AfterEach
  void close() {
    scope.close();
  }

  private NDArray run(double start) {
    return countdown.run(NDArray.scalar(DataType.FLOAT32, start)).get(0);
  }

  @Test
  void aBoundHoldsOnlyDuringTheCall() {
    try (RunControl control = new RunControl(5)) {
      assertValues(control.call(() -> run(5)), 0);
      assertFails(Code.LOOP_BOUND, "5 round(s)", () -> control.call(() -> run(6)));
      assertValues(run(6), 0);
    }
    assertInvalid("negative", () -> new RunControl(-1));
  }

  @Test
  void anotherThreadCancelsARun() {
    try (RunControl control = new RunControl()) {
      assertFalse(control.isCancelled());
      assertFails(Code.CANCELLED, "cancelled", () -> control.call(() -> {
        new Thread(control::cancel).start();
        return run(Double.POSITIVE_INFINITY);
      }));
      assertTrue(control.isCancelled());
      assertValues(run(3), 0);
    }
  }

  @Test
  void whatTheWorkThrowsReachesTheCallerAndAClosedControlIsRefused() {
    RunControl control = new RunControl(0);
    Error error = new StackOverflowError();
    assertSame(error, assertThrows(Error.class, () -> control.call(() -> { throw error; })));
    assertValues(run(3), 0);
    control.close();
    assertClosed(control::cancel);
  }
}
