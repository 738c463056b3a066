#include "ndops/ops/elementwise.h"
#include "ndops/ops/nn.h"
#include "ndops/ops/shapes.h"
#include "ops/built_in_ops.h"
#include "ops/primitives.h"

namespace ndops {
namespace {

NDOPS_OP(sgd_updater)
    .doc("The step of plain gradient descent: learning_rate * gradient.")
    .input("gradient", kFloating)
    .float_operand("learning_rate")
    .in_float32()
    .composite([](const NDArray& gradient, const NDArray& rate) {
      return gradient * operand_as(rate, gradient.dtype());
    })
    .sample("[2,3] t=0.1")
    .sample("[2,3] []=0.5");

NDOPS_OP(apply_sgd)
    .doc("parameters - learning_rate * gradient.")
    .aliases({"ApplyGradientDescent"})
    .input("parameters", kFloating)
    .input("gradient", kFloating)
    .float_operand("learning_rate")
    .in_float32()
    .composite([](const NDArray& parameters, const NDArray& gradient, const NDArray& rate) {
      require(parameters.shape() == gradient.shape(), "the parameters have shape ", parameters.shape(),
              " but the gradient has ", gradient.shape());
      return parameters - gradient * operand_as(rate, gradient.dtype());
    })
    .sample("[2,3] [2,3] t=0.1");

/// An updater's call: the gradient, its state, and then its numbers. Those are combined in float64, because 1 - beta
/// loses most of its digits in float32.
class Step {
 public:
  Step(ArraySpan inputs, std::size_t state_count) : gradient_(inputs[0]), numbers_(inputs.subspan(1 + state_count)) {
    for (const NDArray& state : inputs.subspan(1, state_count)) {
      require(state.shape() == gradient_.shape(), "the gradient has shape ", gradient_.shape(), " but the state has ",
              state.shape());
    }
  }

  NDArray exact(std::size_t number) const { return operand_as(numbers_[number], kFloat64); }
  NDArray rounded(const NDArray& value) const { return value.as_type(gradient_.dtype()); }
  NDArray operator[](std::size_t number) const { return rounded(exact(number)); }

  /// The running mean whose decay is that number.
  NDArray mean(std::size_t decay, const NDArray& before, const NDArray& now) const {
    return (*this)[decay] * before + rounded(1 - exact(decay)) * now;
  }
  /// The weight that such a mean has gathered, where the last number is the iteration.
  NDArray warmth(std::size_t decay) const { return 1 - pow(exact(decay), exact(numbers_.size() - 1) + 1); }

 private:
  const NDArray& gradient_;
  ArraySpan numbers_;
};

void one_state(OpBuilder& op) {
  op.input("gradient", kFloating).input("state", kFloating).outputs({"update", "new_state"}).in_float32();
}

enum AdamNumber : std::uint8_t { kRate, kBeta1, kBeta2, kEpsilon };

void adam_numbers(OpBuilder& op) {
  op.float_operand("learning_rate", 1e-3).float_operand("beta1", 0.9).float_operand("beta2", 0.999);
  op.float_operand("epsilon", 1e-8).int_operand("iteration", 0).in_float32();
}

void like_adam(OpBuilder& op) {
  op.input("gradient", kFloating).input("u", kFloating).input("m", kFloating).with(adam_numbers);
  op.outputs({"update", "new_u", "new_m"}).sample("[2,3] [2,3]:0.1..1 [2,3] t=0.1,0.9,0.99,1e-4 i=3");
}

NDArray adam_update(const Step& step, const NDArray& m, const NDArray& u) {
  return step.rounded(step.exact(kRate) * sqrt(step.warmth(kBeta2)) / step.warmth(kBeta1)) * m /
         (sqrt(u) + step[kEpsilon]);
}

NDOPS_OP(adam_updater)
    .doc(
        "Adam's step, and its new running means of the squared gradient (u) and of the gradient (m). As in "
        "libnd4j, epsilon is added to sqrt(u) before the bias correction, and the first iteration is 0.")
    .with(like_adam)
    .composite([](const Call& call, const NDArray& gradient, const NDArray& u, const NDArray& m) {
      const Step step(call.inputs, 2);
      const NDArray new_m = step.mean(kBeta1, m, gradient);
      const NDArray new_u = step.mean(kBeta2, u, square(gradient));
      return Arrays{adam_update(step, new_m, new_u), new_u, new_m};
    })
    .sample("[4] [4]:0.1..1 [4] []=0.5 []=0.5 []=0.75 []=0.125");

NDOPS_OP(adabelief_updater)
    .doc("As adam_updater, but u is the running mean of (gradient - new m)^2, to which epsilon is added in each step.")
    .with(like_adam)
    .composite([](const Call& call, const NDArray& gradient, const NDArray& u, const NDArray& m) {
      const Step step(call.inputs, 2);
      const NDArray new_m = step.mean(kBeta1, m, gradient);
      const NDArray new_u = step.mean(kBeta2, u, square(gradient - new_m)) + step[kEpsilon];
      return Arrays{adam_update(step, new_m, new_u), new_u, new_m};
    });

NDOPS_OP(ams_grad_updater)
    .doc("As adam_updater, but it divides by the root of h, the greatest u so far.")
    .input("gradient", kFloating)
    .input("u", kFloating)
    .input("m", kFloating)
    .input("h", kFloating)
    .with(adam_numbers)
    .outputs({"update", "new_u", "new_m", "new_h"})
    .composite([](const Call& call, const NDArray& gradient, const NDArray& u, const NDArray& m, const NDArray& h) {
      const Step step(call.inputs, 3);
      const NDArray new_m = step.mean(kBeta1, m, gradient);
      const NDArray new_u = step.mean(kBeta2, u, square(gradient));
      const NDArray new_h = maximum(h, new_u);
      return Arrays{adam_update(step, new_m, new_h), new_u, new_m, new_h};
    })
    .sample("[4] [4]:0.1..1 [4] [4]=0.0625,2,0.0625,2 t=0.1,0.9,0.99,1e-4 i=3");

NDOPS_OP(ada_max_updater)
    .doc(
        "AdaMax's step, learning_rate * m / (1 - beta1^(iteration + 1)) / u, where m is the running mean of the "
        "gradient and u = max(beta2 * u, |gradient|) + 1e-32. As in libnd4j, epsilon isn't used.")
    .with(like_adam)
    .composite([](const Call& call, const NDArray& gradient, const NDArray& u, const NDArray& m) {
      const Step step(call.inputs, 2);
      const NDArray new_m = step.mean(kBeta1, m, gradient);
      const NDArray new_u = maximum(step[kBeta2] * u, abs(gradient)) + 1e-32;
      return Arrays{step.rounded(step.exact(kRate) / step.warmth(kBeta1)) * new_m / new_u, new_u, new_m};
    });

NDOPS_OP(nadam_updater)
    .doc(
        "Nadam's step: learning_rate * (beta1 * m + (1 - beta1) * gradient) / (1 - beta1^(iteration + 1)) / (sqrt(u) + "
        "epsilon), with the new running means m and u of Adam. As in libnd4j, u isn't corrected for bias.")
    .with(like_adam)
    .composite([](const Call& call, const NDArray& gradient, const NDArray& u, const NDArray& m) {
      const Step step(call.inputs, 2);
      const NDArray new_m = step.mean(kBeta1, m, gradient);
      const NDArray new_u = step.mean(kBeta2, u, square(gradient));
      const NDArray ahead = step.rounded(step.exact(kRate) / step.warmth(kBeta1)) * step.mean(kBeta1, new_m, gradient);
      return Arrays{ahead / (sqrt(new_u) + step[kEpsilon]), new_u, new_m};
    });

NDOPS_OP(ada_delta_updater)
    .doc(
        "AdaDelta's step, gradient * sqrt(steps + epsilon) / sqrt(new squares + epsilon), and the new running means of "
        "the squared gradient and of the squared step.")
    .input("gradient", kFloating)
    .input("squares", kFloating)
    .input("steps", kFloating)
    .float_operand("rho", 0.95)
    .float_operand("epsilon", 1e-6)
    .outputs({"update", "new_squares", "new_steps"})
    .in_float32()
    .composite([](const Call& call, const NDArray& gradient, const NDArray& squares, const NDArray& steps) {
      const Step step(call.inputs, 2);
      const NDArray new_squares = step.mean(0, squares, square(gradient));
      const NDArray update = gradient * sqrt(steps + step[1]) / sqrt(new_squares + step[1]);
      return Arrays{update, new_squares, step.mean(0, steps, square(update))};
    })
    .sample("[4] [4]:0.1..1 [4]:0.1..1 t=0.9,1e-4");

NDOPS_OP(ada_grad_updater)
    .doc(
        "AdaGrad's step, learning_rate * gradient / (sqrt(new state) + epsilon). The state sums the squared gradients.")
    .with(one_state)
    .float_operand("learning_rate", 0.1)
    .float_operand("epsilon", 1e-6)
    .composite([](const Call& call, const NDArray& gradient, const NDArray& state) {
      const Step step(call.inputs, 1);
      const NDArray total = state + square(gradient);
      return Arrays{step[0] * gradient / (sqrt(total) + step[1]), total};
    })
    .sample("[4] [4]:0.1..1 t=0.1,1e-4");

NDOPS_OP(rms_prop_updater)
    .doc("As ada_grad_updater, but the state is a running mean of the squared gradients.")
    .with(one_state)
    .float_operand("learning_rate", 0.1)
    .float_operand("decay", 0.95)
    .float_operand("epsilon", 1e-8)
    .composite([](const Call& call, const NDArray& gradient, const NDArray& state) {
      const Step step(call.inputs, 1);
      const NDArray mean = step.mean(1, state, square(gradient));
      return Arrays{step[0] * gradient / (sqrt(mean) + step[2]), mean};
    })
    .sample("[4] [4]:0.1..1 t=0.1,0.9,1e-4");

NDOPS_OP(nesterovs_updater)
    .doc(
        "Nesterov's step, momentum * v - (1 + momentum) * new v, where the state v is the velocity and new v = "
        "momentum * v - learning_rate * gradient.")
    .with(one_state)
    .float_operand("learning_rate", 0.1)
    .float_operand("momentum", 0.9)
    .composite([](const Call& call, const NDArray& gradient, const NDArray& state) {
      const Step step(call.inputs, 1);
      const NDArray push = step[0] * gradient;
      const NDArray velocity = step[1] * state - push;
      return Arrays{push - step[1] * velocity, velocity};
    })
    .sample("[4] [4] t=0.1,0.9");

}  // namespace

NDArray sgd_updater(const NDArray& gradient, double learning_rate) {
  return sgd_updater_op({gradient, NDArray::scalar(learning_rate)});
}

NDArray adam_updater(const NDArray& gradient, AdamState& state, const AdamOptions& options) {
  Arrays results = adam_updater_op->call(
      {gradient, state.u.defined() ? state.u : zeros_as(gradient), state.m.defined() ? state.m : zeros_as(gradient),
       NDArray::scalar(options.learning_rate), NDArray::scalar(options.beta1), NDArray::scalar(options.beta2),
       NDArray::scalar(options.epsilon), NDArray::scalar(state.iteration)});
  state = {std::move(results[1]), std::move(results[2]), state.iteration + 1};
  return std::move(results[0]);
}

}  // namespace ndops
