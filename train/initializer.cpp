#include "ndops/train/initializer.h"

#include <charconv>
#include <cmath>

#include "ndops/ops/elementwise.h"
#include "ndops/ops/linalg.h"
#include "ndops/ops/random.h"
#include "ops/dispatch.h"
#include "ops/own_random_stream.h"

namespace ndops {
namespace {

/// FNV-1a, which unlike std::hash is the same everywhere, cut to stay below the keys of a Trainer's steps.
int64_t first_key_of(std::string_view name) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3U;
  return static_cast<int64_t>(hash % (std::uint64_t{1} << 62U));
}

std::string_view trimmed(std::string_view words) {
  while (words.starts_with(' ')) words.remove_prefix(1);
  while (words.ends_with(' ')) words.remove_suffix(1);
  return words;
}

/// Those of "name(1, 2)".
std::vector<double> numbers_in(std::string_view call) {
  const std::size_t open = call.find('(');
  if (open == std::string_view::npos) return {};
  require(call.ends_with(')'), "the initialiser '", call, "' must end in ')'");
  const std::string_view list = trimmed(call.substr(open + 1, call.size() - open - 2));
  std::vector<double> numbers;
  for (std::size_t start = 0; !list.empty() && start <= list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    const std::string_view item = trimmed(list.substr(start, end - start));
    const auto [stop, error] = std::from_chars(item.data(), item.data() + item.size(), numbers.emplace_back());
    require(error == std::errc() && stop == item.data() + item.size(), "the initialiser '", call, "' has '", item,
            "' in place of a number");
    start = end + 1;
  }
  return numbers;
}

NDArray orthonormal(IntSpan shape) {
  const int64_t columns = shape.back();
  const int64_t rows = element_count(shape) / columns;
  // r's diagonal is never negative, which makes q uniformly distributed.
  const NDArray q = qr(random_normal({std::max(rows, columns), std::min(rows, columns)}).as_type(kFloat64)).q;
  return (rows < columns ? q.transpose() : q).reshape(shape);
}

}  // namespace

Initializer::Initializer(Kind kind, double first, double second) : kind_(kind), first_(first), second_(second) {
  for (const double number : {first, second})
    require(std::isfinite(number), "an initialiser needs finite numbers, not ", number);
  require(kind < Kind::kGlorotUniform || first >= 0, "an initialiser's gain must be at least 0, not ", first);
}

Initializer Initializer::constant(double value) { return {Kind::kConstant, value}; }
Initializer Initializer::glorot_uniform(double gain) { return {Kind::kGlorotUniform, gain}; }
Initializer Initializer::glorot_normal(double gain) { return {Kind::kGlorotNormal, gain}; }
Initializer Initializer::he_uniform(double gain) { return {Kind::kHeUniform, gain}; }
Initializer Initializer::he_normal(double gain) { return {Kind::kHeNormal, gain}; }
Initializer Initializer::orthogonal(double gain) { return {Kind::kOrthogonal, gain}; }

Initializer Initializer::uniform(double least, double limit) {
  require(least < limit, "a uniform initialiser needs its first bound below its second, not ", least, " and ", limit);
  return {Kind::kUniform, least, limit};
}

Initializer Initializer::normal(double mean, double stdev) {
  require(stdev >= 0, "a normal initialiser's deviation must be at least 0, not ", stdev);
  return {Kind::kNormal, mean, stdev};
}

Initializer Initializer::parse(std::string_view call) {
  const std::string_view name = trimmed(call.substr(0, call.find('(')));
  const std::vector<double> numbers = numbers_in(trimmed(call));
  const auto is = [&](std::string_view wanted, std::size_t least, std::size_t most) {
    require(name != wanted || (numbers.size() >= least && numbers.size() <= most), "the initialiser '", name,
            "' takes ", least < most ? "up to " : "", most, " number(s), not ", numbers.size());
    return name == wanted;
  };
  const auto number = [&](std::size_t k, double fallback) { return k < numbers.size() ? numbers[k] : fallback; };
  if (is("zeros", 0, 0)) return constant(0);
  if (is("ones", 0, 0)) return constant(1);
  if (is("constant", 1, 1)) return constant(numbers[0]);
  if (is("uniform", 2, 2)) return uniform(numbers[0], numbers[1]);
  if (is("normal", 0, 2)) return normal(number(0, 0), number(1, 1));
  if (is("glorot_uniform", 0, 1)) return glorot_uniform(number(0, 1));
  if (is("glorot_normal", 0, 1)) return glorot_normal(number(0, 1));
  if (is("he_uniform", 0, 1)) return he_uniform(number(0, 1));
  if (is("he_normal", 0, 1)) return he_normal(number(0, 1));
  if (is("orthogonal", 0, 1)) return orthogonal(number(0, 1));
  fail("there is no initialiser '", name, "'; there are zeros, ones, constant, uniform, normal, glorot_uniform, ",
       "glorot_normal, he_uniform, he_normal and orthogonal");
}

NDArray Initializer::draw(IntSpan shape) const {
  if (kind_ == Kind::kUniform) return randomuniform(shape, first_, second_);
  if (kind_ == Kind::kNormal) return random_normal(shape, first_, second_);
  require(shape.size() >= 2, "Glorot's, He's and the orthogonal initialiser need at least two axes, not shape ", shape);
  if (kind_ == Kind::kOrthogonal) return orthonormal(shape) * first_;

  const auto window = static_cast<double>(element_count(shape.first(shape.size() - 2)));
  const double fan_in = window * static_cast<double>(shape[shape.size() - 2]);
  const double fan_out = window * static_cast<double>(shape.back());
  const bool is_glorot = kind_ == Kind::kGlorotUniform || kind_ == Kind::kGlorotNormal;
  const double stdev = first_ * std::sqrt(2 / (is_glorot ? fan_in + fan_out : fan_in));
  if (kind_ == Kind::kGlorotNormal || kind_ == Kind::kHeNormal) return random_normal(shape, 0, stdev);
  return randomuniform(shape, -1, 1) * (std::sqrt(3) * stdev);
}

NDArray Initializer::make(IntSpan shape, DataType dtype, std::uint64_t seed, std::string_view name) const {
  require(is_floating(dtype), "a parameter must be floating, not ", dtype);
  const Tracer::Scope eager(nullptr);
  const DeviceScope host(Device{});
  if (kind_ == Kind::kConstant || element_count(shape) == 0) return NDArray::full(shape, first_, dtype);
  const OwnRandomStream stream(static_cast<int64_t>(seed), first_key_of(name));
  return draw(shape).as_type(dtype).contiguous();
}

}  // namespace ndops
