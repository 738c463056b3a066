#pragma once

#include "ndops/ops/kernel.h"
#include "ndops/ops/registry.h"
#include "ndops/ops/rule.h"

/// Declares and registers an op, and defines `<name>_op`, which calls it:
///
///     NDOPS_OP(lrelu)
///         .doc("x where it is positive, alpha * x elsewhere.")
///         .input("x", kFloating)
///         .float_arg("alpha", 0.01)
///         .composite([](const NDArray& x, double alpha) { return where(x > 0, x, alpha * x); })
///         .sample("[2,3] t=0.1");
#define NDOPS_OP(name) [[maybe_unused]] static const ::ndops::RegisteredOp name##_op = ::ndops::OpBuilder(#name)

namespace NDOPS_API ndops {

/// The type of an elementwise op's result.
enum class ResultType : std::uint8_t {
  kPromoted,  ///< The inputs' common type.
  kReal,      ///< The same, but float32 if that isn't a float.
  kBool,
};

/// A layout over the first input's buffer, starting `offset` elements from that input's first.
struct ViewLayout {
  ShapeInfo info;
  int64_t offset = 0;
};

/// Rewrites the positional lists that libnd4j accepts into those that the declaration describes.
using Adapter = std::function<void(OpArgsHolder&)>;

/// Collects one op's declaration. Arguments take their places in OpArgsHolder's lists in the order declared.
class OpBuilder {
 public:
  explicit OpBuilder(std::string_view name);
  OpBuilder(const OpBuilder&) = delete;
  OpBuilder& operator=(const OpBuilder&) = delete;
  ~OpBuilder();

  OpBuilder& doc(const char* text);
  OpBuilder& aliases(std::initializer_list<const char*> names);
  /// Applies a group of declarations that several ops share.
  OpBuilder& with(void (*shared)(OpBuilder&));
  /// A call for the test harness, in the notation of `parse_sample`. Every op needs at least one.
  OpBuilder& sample(const char* call);

  // ---- Inputs and outputs

  OpBuilder& input(const char* name, Types types = kAny);
  /// Rules see an undefined array if it is left out.
  OpBuilder& optional_input(const char* name, Types types = kAny);
  /// One array or more.
  OpBuilder& inputs(const char* name, Types types = kAny);
  /// Leaves the input declared last, such as a mask, out of the `_bp` op's results.
  OpBuilder& without_gradient();
  /// A number that callers give as the next `t` argument or as an array; rules see an input. NaN is no default.
  OpBuilder& float_operand(const char* name, double fallback = std::numeric_limits<double>::quiet_NaN());
  /// The same in the `i` list.
  OpBuilder& int_operand(const char* name, int64_t fallback);
  /// Names the outputs, if there is more than one.
  OpBuilder& outputs(std::initializer_list<const char*> names);
  /// Says that the number of results depends on the call, so that Java and Python always return a sequence.
  OpBuilder& many_outputs();

  // ---- Arguments. One without a default is required.

  OpBuilder& float_arg(const char* name);
  OpBuilder& float_arg(const char* name, double fallback);
  OpBuilder& int_arg(const char* name);
  OpBuilder& int_arg(const char* name, int64_t fallback);
  OpBuilder& bool_arg(const char* name, bool fallback = false);
  OpBuilder& dtype_arg(const char* name);
  OpBuilder& dtype_arg(const char* name, DataType fallback);
  OpBuilder& string_arg(const char* name);
  OpBuilder& string_arg(const char* name, const char* fallback);
  /// Lists; empty by default.
  OpBuilder& ints_arg(const char* name);
  OpBuilder& floats_arg(const char* name);
  /// An integer that stands for one of the names.
  OpBuilder& choice_arg(const char* name, std::initializer_list<const char*> names, int64_t fallback = 0);

  // These apply to the argument declared last.
  OpBuilder& optional();
  OpBuilder& within(int64_t least, int64_t most = std::numeric_limits<int64_t>::max());
  /// Carries it in another list than its kind's, as libnd4j does with flags and types among the integers.
  OpBuilder& in_list(ArgList list);
  /// Lets callers give it as the next array instead. Its values must be at hand, and carry no gradient.
  OpBuilder& or_input();

  OpBuilder& adapter(Adapter rewrite);

  // ---- What the op computes: one of these

  /// A function of other ops. It must depend on nothing but its inputs' types and shapes and its arguments,
  /// because it runs once for each such combination, on arrays without elements.
  OpBuilder& composite(Rule<Arrays> body);
  /// A primitive's checks, and its results' types and shapes. It needs a kernel for each device.
  OpBuilder& shapes(Rule<ArraySpecs> rule);
  /// A primitive whose inputs broadcast. A `shapes` that follows replaces the rule.
  OpBuilder& elementwise(ResultType result);
  /// A primitive that only changes the layout. If the rule returns nothing, it is asked again about a C-order copy.
  OpBuilder& view(Rule<std::optional<ViewLayout>> rule);

  OpBuilder& kernel(DeviceKind kind, Kernel code);
  /// Lets a composite's results share its inputs' buffers; it then runs directly, without a call list.
  OpBuilder& returns_view();
  /// Makes a composite and its derivative see float32 in place of half inputs, and narrows the results again.
  OpBuilder& in_float32();
  /// Adds a last input, "key", which is drawn before the op runs, from the argument "seed" unless that is 0.
  /// A composite passes its key to the random ops that it calls.
  OpBuilder& random();
  /// Marks a primitive that reads or changes state, so that it is never merged, moved or precomputed. It runs on the
  /// host.
  OpBuilder& stateful();
  /// Lets a composite's body read its inputs' elements, for shapes that depend on them. The body then runs on every
  /// call. A composite that calls such an op needs this too.
  OpBuilder& reads_values();
  /// Marks an op that is sequential by nature, and runs on the host whatever its arrays' device.
  OpBuilder& on_host();
  /// Marks a composite that takes or gives lists. Tapes and tracers don't see it, only the ops that its body calls.
  OpBuilder& uses_lists();

  // ---- Gradients. A composite has them without any of these.

  /// The gradient of each input, written with other ops; an undefined or missing one is zero. The library sums each
  /// over its input's broadcast axes, converts its type, and drops those that nobody needs.
  OpBuilder& derivative(Rule<Arrays> rule);
  /// The results count as constants.
  OpBuilder& not_differentiable();
  OpBuilder& bp_aliases(std::initializer_list<const char*> names);
  /// Moves the gradients of a `_bp` call to the end of its arrays, where libnd4j puts them elsewhere.
  OpBuilder& bp_adapter(Adapter rewrite);
  /// Also derives `<op>_grad`: the gradients of the summed result with respect to the named inputs.
  OpBuilder& loss_grad(std::initializer_list<const char*> input_names);

 private:
  friend class RegisteredOp;
  struct Draft;
  OpBuilder& add_arg(const char* name, ArgKind kind, ArgValue fallback);
  ArgSchema& last_arg();

  std::unique_ptr<Draft> draft_;
};

/// Registers a declaration. A faulty one doesn't throw here, where it would end a program before `main`, but
/// whenever the op is looked up or called.
class RegisteredOp {
 public:
  RegisteredOp(OpBuilder& builder);

  const DeclarableOp& operator*() const { return *op_; }
  const DeclarableOp* operator->() const { return op_; }
  /// Calls the op and returns its first result.
  NDArray operator()(ArraySpan inputs, Args args = {}) const;

 private:
  const DeclarableOp* op_;
};

}  // namespace ndops
