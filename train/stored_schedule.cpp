#include "train/stored_schedule.h"

#include <charconv>
#include <cmath>

#include "ndops/array/error.h"

namespace ndops {
namespace {

/// A function of the count of either steps or epochs.
using Curve = std::function<double(double count)>;

double positive_in(const Json& object, const std::string& key) {
  const double number = number_in(object, key);
  require(number > 0, "'", key, "' must be above 0, not ", number);
  return number;
}

Curve map_curve(const Json& values) {
  require(values.is_object() && values.contains("0"), "a MapSchedule needs a value for 0");
  std::map<double, double> starts;
  for (const auto& entry : values.items()) {
    const std::string& key = entry.key();
    int start = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), start);
    require(error == std::errc() && end == key.data() + key.size(), "a MapSchedule has the position '", key, "'");
    starts[start] = number_in(values, key);
  }
  return [starts](double count) { return std::prev(starts.upper_bound(count))->second; };
}

/// A triangle, and then a decay below its foot.
Curve cycle_curve(const Json& object) {
  const double foot = number_in(object, "initialLearningRate");
  const double peak = number_in(object, "maxLearningRate");
  const double period = positive_in(object, "cycleLength");
  const double width = period - number_in(object, "annealingLength");
  const double decay = number_in(object, "annealingDecay");
  return [=](double count) {
    const double place = std::fmod(count, period);
    const double half = std::trunc(width / 2);
    return place < 2 * half ? std::lerp(peak, foot, std::abs(place - half) / half)
                            : foot * std::pow(decay, place - width);
  };
}

Curve curve_of(const std::string& kind, const Json& object) {
  const auto number = [&](const char* key) { return number_in(object, key); };
  if (kind == "MapSchedule") return map_curve(field_of(object, "values"));
  if (kind == "CycleSchedule") return cycle_curve(object);
  Curve factor;
  if (kind == "ExponentialSchedule") {
    factor = [gamma = number("gamma")](double count) { return std::pow(gamma, count); };
  } else if (kind == "InverseSchedule") {
    factor = [gamma = number("gamma"), power = number("power")](double count) {
      return std::pow(1 + (gamma * count), -power);
    };
  } else if (kind == "PolySchedule") {
    // The plus is ND4J's, so the value grows under a positive power.
    factor = [end = number("maxIter"), power = number("power")](double count) {
      return count < end ? std::pow(1 + (count / end), power) : 0;
    };
  } else if (kind == "SigmoidSchedule") {
    factor = [gamma = number("gamma"), middle = number("stepSize")](double count) {
      return 1 / (1 + std::exp(gamma * (middle - count)));
    };
  } else if (kind == "StepSchedule") {
    factor = [decay = number("decayRate"), period = positive_in(object, "step")](double count) {
      return std::pow(decay, std::floor(count / period));
    };
  } else {
    fail("ndops doesn't have the schedule ", kind);
  }
  return [factor, first = number("initialValue")](double count) { return first * factor(count); };
}

}  // namespace

const Json& field_of(const Json& object, const std::string& key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found != object.end() ? *found : kNull;
}

std::string class_of(const Json& object) {
  const Json& field = field_of(object, "@class");
  require(field.is_string(), "an object with a '@class' is missing");
  const auto& name = field.get_ref<const std::string&>();
  return name.starts_with("org.nd4j.linalg.") ? name.substr(name.rfind('.') + 1) : name;
}

double number_in(const Json& object, const std::string& key) {
  const Json& field = field_of(object, key);
  require(field.is_number(), "'", key, "' must be a number, not ", field.is_null() ? "absent" : field.dump());
  return field.get<double>();
}

StoredSchedule read_schedule(const Json& object) {
  const std::string kind = class_of(object);
  if (kind == "FixedSchedule") return [value = number_in(object, "value")](int64_t, int64_t) { return value; };
  if (kind == "RampSchedule") {
    return [base = read_schedule(field_of(object, "baseSchedule")), length = number_in(object, "numIter")](
               int64_t step, int64_t epoch) {
      const auto done = static_cast<double>(step + 1);
      return base(step, epoch) * (done < length ? done / length : 1);
    };
  }
  const Curve curve = curve_of(kind, object);
  const Json& unit = field_of(object, "scheduleType");
  require(unit == "ITERATION" || unit == "EPOCH", "'scheduleType' must be ITERATION or EPOCH, not ", unit.dump());
  return [curve, by_epoch = unit == "EPOCH"](int64_t step, int64_t epoch) {
    return curve(static_cast<double>(by_epoch ? epoch : step));
  };
}

}  // namespace ndops
