#pragma once

#include <cmath>
#include <random>

#include "samediff/writer.h"

// What the tests build branches and loops from.

namespace ndops::test {

inline std::string above(Model& model, const std::string& value, double limit) {
  return model.op("greater", {value, model.number(limit)}, {}, kBool);
}
inline std::string plus(Model& model, const std::string& value, double step) {
  return model.op("add", {value, model.number(step)});
}
inline Model::Body first_below(Model& model, double limit) {
  return [&model, limit](const Names& v) { return Names{model.op("less", {v[0], model.number(limit)}, {}, kBool)}; };
}

/// Writes a random nest of branches and loops, and at the same time a function that computes the same.
class Nest {
 public:
  using Function = std::function<double(double)>;
  struct Part {
    std::string name;
    Function compute;
  };

  explicit Nest(unsigned seed) : random_(seed), is_javas_(seed % 2 == 0) {}

  Part block(const std::string& in, int depth) {
    Part result{in, [](double x) { return x; }};
    for (unsigned left = 1 + (random_() % 2); left > 0; --left) {
      const unsigned kind = depth == 0 ? 0 : random_() % 4;
      const Part next =
          kind == 0 ? wave(result.name) : (kind == 1 ? loop(result.name, depth) : branches(result.name, depth));
      result = {next.name, [first = result.compute, second = next.compute](double x) { return second(first(x)); }};
    }
    return result;
  }

  Model shuffled() {
    std::ranges::shuffle(model_.nodes, random_);
    model_.placeholder("x");
    return model_;
  }

 private:
  double real() { return (static_cast<double>(random_() % 100) / 50) - 1; }

  Part wave(const std::string& in) {
    const double shift = real();
    return {model_.op("sin", {plus(model_, in, shift)}), [shift](double x) { return std::sin(x + shift); }};
  }

  Part branches(const std::string& in, int depth) {
    const double limit = real() / 2;
    const std::string predicate = above(model_, in, limit);
    const auto [no, yes] = model_.branch(in, predicate);
    Part if_false = block(no, depth - 1);
    const Part if_true = block(yes, depth - 1);
    if (!is_javas_ && random_() % 4 == 0) {
      const std::string pivot = model_.op("identity", {model_.branch(predicate, predicate)[0]});
      if_false = {model_.number(limit), [limit](double) { return limit; }};
      model_.variables.back().waits_for = {pivot};
    }
    return {model_.logic("merge", is_javas_ ? Names{if_true.name, if_false.name} : Names{if_false.name, if_true.name}),
            [=](double x) { return x > limit ? if_true.compute(x) : if_false.compute(x); }};
  }

  Part loop(const std::string& in, int depth) {
    const int rounds = static_cast<int>(random_() % 3);
    Part inner;
    const auto body = [&](const Names& v) {
      inner = block(v[1], depth - 1);
      return Names{plus(model_, v[0], 1), model_.op("add", {inner.name, model_.enter(in, model_.frame, true)})};
    };
    const Names exits = model_.loop({model_.number(0), in}, first_below(model_, rounds), body, is_javas_);
    return {exits[1], [=](double x) {
              double value = x;
              for (int k = 0; k < rounds; ++k) value = inner.compute(value) + x;
              return value;
            }};
  }

  Model model_;
  std::mt19937 random_;
  bool is_javas_;
};

}  // namespace ndops::test
