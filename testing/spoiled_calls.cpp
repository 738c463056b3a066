// Spoils a sample in one way at a time.

#include "faults.h"
#include "trial.h"

namespace ndops::checks {
namespace {

/// The array with its last element replaced, which a kernel that checks as it goes reaches after writing the rest.
NDArray with_last_element(const NDArray& array, DataType dtype, Scalar value) {
  NDArray copy = copy_as(array, dtype);
  copy.set(Dims::filled(array.rank(), -1), value);
  return copy;
}

class Spoiler {
 public:
  explicit Spoiler(const Trial& trial)
      : trial_(trial), sample_(trial.call(kFloat32)), usual_(trial.op().calculateOutputShape(sample_)) {}

  void spoil_arguments() const {
    for (int k = 0; k < sample_.getNumIArgs(); ++k) {
      const auto set = [&](int64_t value) {
        vary(text("i[", k, "] = ", value), [&](OpArgsHolder& call) { call.getIArgs()[k] = value; });
      };
      for (const int64_t value : kBadIntegers) set(value);
      if (sample_.getIArgs()[k] < kMost) set(sample_.getIArgs()[k] + 1);
      vary(text("i cut to ", k), [&](OpArgsHolder& call) { call.getIArgs().resize(k); });
    }
    for (int k = 0; k < sample_.getNumTArgs(); ++k) {
      for (const double value : kBadFloats) {
        vary(text("t[", k, "] = ", value), [&](OpArgsHolder& call) { call.getTArgs()[k] = value; });
      }
      vary(text("t cut to ", k), [&](OpArgsHolder& call) { call.getTArgs().resize(k); });
    }
    for (int k = 0; k < sample_.getNumBArgs(); ++k) {
      vary(text("b[", k, "] flipped"), [&](OpArgsHolder& call) { call.getBArgs()[k] = !call.getBArgs()[k]; });
      vary(text("b cut to ", k), [&](OpArgsHolder& call) { call.getBArgs().resize(k); });
    }
    for (int k = 0; k < sample_.getNumDArgs(); ++k) {
      for (const DataType dtype : kAllDataTypes) {
        vary(text("d[", k, "] = ", dtype), [&](OpArgsHolder& call) { call.getDArgs()[k] = dtype; });
      }
      vary(text("d[", k, "] no type"), [&](OpArgsHolder& call) { call.getDArgs()[k] = DataType{99}; });
      vary(text("d cut to ", k), [&](OpArgsHolder& call) { call.getDArgs().resize(k); });
    }
    for (int k = 0; k < sample_.getNumSArgs(); ++k) {
      vary(text("s[", k, "] empty"), [&](OpArgsHolder& call) { call.getSArgs()[k].clear(); });
      vary(text("s[", k, "] unknown"), [&](OpArgsHolder& call) { call.getSArgs()[k] = "no such thing"; });
      vary(text("s cut to ", k), [&](OpArgsHolder& call) { call.getSArgs().resize(k); });
    }
    vary("an extra i", [](OpArgsHolder& call) { call.getIArgs().push_back(2); });
    vary("an extra t", [](OpArgsHolder& call) { call.getTArgs().push_back(2); });
  }

  void spoil_arrays() const {
    for (int k = 0; k < sample_.getNumInArrs(); ++k) {
      vary(text("array ", k, " missing"), [&](OpArgsHolder& call) { call.getInArrs().erase_at(k); });
      if (!sample_.getInArrs()[k].defined()) continue;
      replace(k, "undefined", NDArray());
      spoil_shape(k);
      spoil_elements(k);
    }
    vary("no arrays", [](OpArgsHolder& call) { call.getInArrs().clear(); });
    vary("an extra array", [](OpArgsHolder& call) { call.getInArrs().push_back(NDArray::ones({2})); });
  }

 private:
  void vary(const std::string& variation, const std::function<void(OpArgsHolder&)>& spoil) const {
    trial_.vary(variation, [&] {
      OpArgsHolder call = sample_;
      spoil(call);
      trial_.expect_consistent(call, usual_);
    });
  }

  void replace(int position, const std::string& how, const NDArray& array) const {
    vary(text("array ", position, " ", how), [&](OpArgsHolder& call) { call.getInArrs()[position] = array; });
  }

  void spoil_shape(int position) const {
    const NDArray& array = sample_.getInArrs()[position];
    const IntSpan own = array.shape();
    std::vector<Dims> shapes = {{}, {0}, join({own, {2}}), join({{1}, own}), Dims::filled(kMaxRank, 1)};
    if (array.rank() > 1) shapes.emplace_back(own.subspan(1));
    for (int axis = 0; axis < array.rank(); ++axis) {
      for (const int64_t extent : {int64_t{0}, int64_t{1}, own[axis] + 1}) shapes.emplace_back(own)[axis] = extent;
    }
    for (const Dims& shape : shapes) {
      if (own != shape) replace(position, text("of shape ", IntSpan(shape)), array_like(array, shape, 7));
    }
  }

  void spoil_elements(int position) const {
    const NDArray& array = sample_.getInArrs()[position];
    for (const DataType dtype : {kBool, kUInt8, kInt32, kUInt64, kBFloat16, kFloat64}) {
      if (dtype != array.dtype()) replace(position, text("in ", dtype), copy_as(array, dtype));
    }
    if (array.size() == 0 || array.dtype() == kBool) return;
    const auto end_with = [&](DataType dtype, auto value) {
      replace(position, text("in ", dtype, " ending with ", value), with_last_element(array, dtype, value));
    };
    const DataType real = is_floating(array.dtype()) ? array.dtype() : kFloat64;
    for (const double value : {kNan, kInfinity, 0.0}) end_with(real, value);
    if (is_floating(array.dtype())) return;
    for (const int64_t value : kBadIntegers) end_with(kInt64, value);
    end_with(kUInt64, std::numeric_limits<std::uint64_t>::max());
  }

  const Trial& trial_;
  OpArgsHolder sample_;
  ArraySpecs usual_;
};

}  // namespace

Report check_spoiled_calls(const DeclarableOp& op, const Options& /*options*/) {
  const LowMemoryLimit limit(std::size_t{16} << 20U);
  return for_each_sample(op, [](const Trial& trial) {
    const Spoiler spoiler(trial);
    spoiler.spoil_arguments();
    spoiler.spoil_arrays();
  });
}

}  // namespace ndops::checks
