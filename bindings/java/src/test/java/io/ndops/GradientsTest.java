package io.ndops;

import static io.ndops.Checks.assertClosed;
import static io.ndops.Checks.assertInvalid;
import static io.ndops.Checks.assertValues;
import static io.ndops.Checks.onAnotherThread;

import java.util.List;
import org.junit.jupiter.api.Test;

class GradientsTest {
  @Test
  void valueAndGradDifferentiatesByEachParameter() {
    NDArray x = NDArray.of(1f, 2f);
    try (ValueAndGrad result = GradientTape.valueAndGrad(
        p -> Ops.reduceSum(p.get(0).mul(p.get(0)).mul(p.get(1))), List.of(x, NDArray.of(3f)))) {
      assertValues(result.value(), 15);
      assertValues(result.gradients().get(0), 6, 12);
      assertValues(result.gradients().get(1), 5);
      assertValues(result.value().addi(1), 16);
      assertValues(x.subi(result.gradients().get(0)), -5, -10);
    }
  }

  @Test
  void aFunctionThatIgnoresTheArraysItIsGivenIsRefused() {
    NDArray x = NDArray.of(4f);
    assertInvalid("doesn't depend", () -> GradientTape.valueAndGrad(p -> x.mul(x), List.of(x)));
    assertValues(x.addi(1), 5);
  }

  @Test
  void nestedTapesGiveSecondDerivatives() {
    try (GradientTape outer = new GradientTape(); GradientTape inner = new GradientTape()) {
      NDArray x = outer.watch(NDArray.of(2f));
      NDArray same = inner.watch(x);
      NDArray slope = inner.gradient(same.mul(same).mul(same), same);
      assertValues(slope, 12);
      assertValues(outer.gradient(slope.add(x), x), 13);
    }
  }

  @Test
  void incomingGradientsWeightTheTargetsAndClosedIntermediatesStillCount() {
    try (GradientTape tape = new GradientTape()) {
      NDArray x = tape.watch(NDArray.of(1f, 2f));
      List<NDArray> targets = List.of(Scope.compute(() -> x.mul(2).mul(x)), x.mul(3));
      List<NDArray> incoming = List.of(NDArray.of(1f, 10f), NDArray.of(100f, 0f));
      assertValues(tape.gradients(targets, incoming, List.of(x)).get(0), 304, 80);
      assertInvalid("2 targets but 1", () -> tape.gradients(targets, incoming.subList(0, 1), List.of(x)));
      assertInvalid("", () -> x.addi(1));
    }
  }

  @Test
  void anotherThreadMayCloseATapeButNotUseIt() throws Exception {
    GradientTape tape = new GradientTape();
    NDArray x = tape.watch(NDArray.of(1f));
    onAnotherThread(() -> {
      assertInvalid("belongs to the thread", () -> tape.watch(x));
      assertInvalid("thread", () -> x.mul(x));
      tape.close();
    });
    assertClosed(() -> tape.gradient(x, x));
    assertValues(x.addi(1), 2);
  }
}
