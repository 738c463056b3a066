// The nodes of libnd4j's numbered tables, whose arguments lie in other places for each family.

#include <charconv>

#include "graph/samediff/dataflow.h"
#include "graph/samediff/legacy_tables.h"
#include "ndops/ops/registry.h"
#include "ops/inlined_ops.h"

namespace ndops::samediff {
namespace {

constexpr int64_t kAllAxes = std::numeric_limits<std::int32_t>::max();

struct LegacyIndex {
  std::map<std::pair<Family, int64_t>, const DeclarableOp*> by_number;
  std::map<std::pair<Form, std::string_view>, const DeclarableOp*> by_name;
  std::set<std::pair<Form, const DeclarableOp*>> members;
};

/// Takes the next piece off the text. Empty at its end.
std::string_view next_piece(std::string_view& rest, char separator) {
  rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  const std::string_view piece = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(piece.size() + 1, rest.size()));
  return piece;
}

LegacyIndex make_index() {
  LegacyIndex index;
  for (auto [family, form, rows] : kLegacyTables) {
    while (!rows.empty()) {
      std::string_view row = next_piece(rows, ';');
      const std::string_view digits = next_piece(row, ' ');
      const DeclarableOp* op = &find_op(next_piece(row, ' '));
      int64_t number = 0;
      if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec == std::errc()) {
        index.by_number[{family, number}] = op;
      }
      index.members.emplace(form, op);
      while (!row.empty()) index.by_name[{form, next_piece(row, ' ')}] = op;
    }
  }
  return index;
}

/// Java files its pairwise ops under the transforms, with their numbers among the pairwise ones.
const LegacyTable* table_of(const SourceNode& node) {
  Family family = node.family;
  if (family <= Family::kTransformAny && node.inputs.size() == 2) {
    family = family == Family::kTransformBool ? Family::kPairwiseBool : Family::kPairwise;
  }
  const auto* found = std::ranges::find(kLegacyTables, family, &LegacyTable::family);
  return found == kLegacyTables.end() ? nullptr : found;
}

/// For axes that aren't known on import. None means that nothing is reduced, so each element is reduced by itself.
Arrays reduce_over(const NDArray& x, const NDArray& axes, const std::string& op, std::span<const double> reals,
                   IntSpan flags, DataType dtype) {
  OpArgsHolder call({x}, Floats(reals), Dims(axes.to_vector<int64_t>()));
  for (const int64_t flag : flags) call.getBArgs().push_back(flag != 0);
  if (axes.size() == 0) {
    Dims shape(x.shape());
    shape.push_back(1);
    call.getInArrs() = {x.reshape(shape)};
    call.getIArgs() = {x.rank()};
    if (call.getNumBArgs() > 0) call.getBArgs()[0] = false;
  }
  return {find_op(op).evaluate(call)[0].as_type(dtype)};
}

/// y, with its elements along those axes of x.
Arrays lay_along(const NDArray& x, const NDArray& y, IntSpan axes) {
  Dims shape = Dims::filled(x.rank(), 1);
  for (const int64_t axis : axes) {
    const int64_t extent = x.extent(axis);
    shape[axis < 0 ? axis + x.rank() : axis] = extent;
  }
  if (element_count(shape) == y.size()) return {y.reshape(shape)};
  require(y.rank() == x.rank() || y.size() == 1, "shape ", y.shape(), " doesn't lie along the axes ", axes,
          " of shape ", x.shape());
  return {y};
}

const DeclarableOp& reduce_over_op = declare_inlined_op("samediff.reduce_over",
                                                        {{.name = "op", .kind = ArgKind::kString},
                                                         {.name = "t", .kind = ArgKind::kFloats},
                                                         {.name = "b", .kind = ArgKind::kInts},
                                                         {.name = "dtype", .kind = ArgKind::kDataType}},
                                                        &reduce_over);
const DeclarableOp& lay_along_op =
    declare_inlined_op("samediff.lay_along", {{.name = "axes", .kind = ArgKind::kInts}}, &lay_along);

class LegacyCall {
 public:
  LegacyCall(ProgramBuilder& builder, const Dataflow& flow, const Step& step, Values inputs)
      : builder_(builder),
        node_(*step.node),
        op_(step.op),
        inputs_(std::move(inputs)),
        operand_type_(step.inputs.empty() ? kFloat32 : flow.variables[step.inputs[0]].dtype),
        dtype_(flow.variables[step.outputs[0]].dtype),
        arguments_({}, node_.arguments.getTArgs()) {}

  Value make() {
    switch (table_of(node_)->form) {
      case Form::kUnary:
        return unary();
      case Form::kPairwise:
        return call(2, 2);
      case Form::kScalar:
        return with_scalar();
      case Form::kBroadcast:
        return broadcast();
      case Form::kReduction:
        return reduction({});
      case Form::kStatistic:
        return reduction({flag("biasCorrected", true)});
      case Form::kDistance:
        return distance();
      case Form::kRandom:
        break;
    }
    return random();
  }

 private:
  bool is(std::string_view op) const { return op_->getOpName() == op; }
  bool flag(std::string_view property, bool fallback = false) const {
    const Dims& values = node_.property(property).integers;
    return values.empty() ? fallback : values[0] != 0;
  }
  bool keeps_dims() const {
    return node_.arguments.getNumBArgs() > 0 ? node_.arguments.getBArgs()[0] : flag("keepDims");
  }

  void check_inputs(std::size_t least, std::size_t most) const {
    require(node_.inputs.size() >= least && node_.inputs.size() <= most, "node '", node_.name, "' has ",
            node_.inputs.size(), " input(s), which '", node_.op_name, "' of family ", static_cast<int>(node_.family),
            " doesn't take");
  }
  Value call(std::size_t least, std::size_t most) {
    check_inputs(least, most);
    return call_positional(builder_, *op_, node_, inputs_, arguments_, {&dtype_, 1})[0];
  }

  Value unary() {
    if (is("ismax")) {  // Its parameters are the number of axes, and then those.
      for (const double axis : arguments_.getTArgs()) arguments_.getIArgs().push_back(convert<int64_t>(axis));
      if (arguments_.getNumIArgs() > 0) arguments_.getIArgs().erase_at(0);
    }
    return call(1, 1);
  }

  Value with_scalar() {
    if (inputs_.size() == 1 && node_.scalar.defined()) {
      require(node_.scalar.size() == 1, "the scalar of node '", node_.name, "' has shape ", node_.scalar.shape());
      // A wider scalar mustn't widen the arithmetic.
      const NDArray scalar = node_.scalar.reshape({});
      inputs_.push_back(builder_.constant(is_floating(operand_type_) ? scalar.as_type(operand_type_) : scalar));
    } else if (inputs_.size() == 1 && arguments_.getNumTArgs() > 0) {
      inputs_.push_back(builder_.constant(NDArray::scalar(arguments_.getTArgs()[0], operand_type_)));
    }
    return call(1, 2);
  }

  Value broadcast() {
    check_inputs(2, 2);
    for (const Dims* axes :
         {&node_.axes, &node_.property("dimension").integers, &node_.property("dimensions").integers}) {
      if (axes->empty() || axes->front() == kAllAxes) continue;
      inputs_[1] = builder_.call(lay_along_op, inputs_, {*axes}, 1, node_.name)[0];
      break;
    }
    return call(2, 2);
  }

  Value reduction(const OpArgsHolder::Bools& further_flags) {
    check_inputs(1, 2);
    arguments_.getBArgs() = {keeps_dims()};
    arguments_.getBArgs().append(further_flags);
    if (inputs_.size() == 1) {
      arguments_.getIArgs() = node_.axes;
      return call(1, 1);
    }
    const NDArray axes = builder_.array_of(inputs_[1]);
    if (axes.defined() && axes.size() > 0) return call(2, 2);
    Dims flags;
    for (const bool value : arguments_.getBArgs()) flags.push_back(value ? 1 : 0);
    return builder_.call(reduce_over_op, inputs_, {op_->getOpName(), arguments_.getTArgs(), flags, dtype_}, 1,
                         node_.name)[0];
  }

  Value distance() {
    arguments_.getIArgs() = node_.axes;
    arguments_.getBArgs() = {keeps_dims(), flag("isComplex")};
    return call(2, 3);
  }

  Value random() {
    if (is("dropout") || is("dropout_unscaled") || is("alpha_dropout")) return call(1, 1);
    if (is("probablistic_merge")) return call(2, 2);
    if (is("linspace_random") && inputs_.size() == 3) {
      op_ = &find_op("lin_space");
      arguments_ = OpArgsHolder({}, {}, {}, {}, {dtype_});
      return call(3, 3);
    }

    Dims shape = node_.property("shape").integers;
    if (shape.empty() && is("linspace_random")) shape = node_.property("length").integers;
    // Java refuses to make such a node of rank 0.
    require(!shape.empty(), "node '", node_.name, "' doesn't say what shape its result has");
    const Value extents = builder_.constant(NDArray::vector(std::vector<int64_t>(shape.begin(), shape.end())));
    if (is("random_choice")) {
      inputs_.push_back(extents);
      return call(2, 2);
    }
    // Inputs are the distribution's parameters, for each element.
    inputs_.insert(inputs_.begin(), extents);
    if (inputs_.size() == 1 && (is("random_poisson") || is("random_gamma"))) {
      for (const double value : arguments_.getTArgs()) inputs_.push_back(builder_.constant(NDArray::scalar(value)));
    }
    arguments_.getDArgs() = {dtype_};
    if (is("randomuniform")) arguments_.getIArgs() = {static_cast<int64_t>(dtype_)};
    return call(0, 2);
  }

  ProgramBuilder& builder_;
  const SourceNode& node_;
  const DeclarableOp* op_;
  Values inputs_;
  DataType operand_type_;
  DataType dtype_;
  OpArgsHolder arguments_;
};

}  // namespace

/// The name comes first, since ops were renumbered in 2019 and Java gives some the wrong family. But it means an op
/// only among those of the node's form: `IsNan` is a transform and a reduction, and `dropout` is another op than the
/// custom one.
const DeclarableOp* find_legacy_op(const SourceNode& node) {
  static const LegacyIndex kIndex = make_index();
  const LegacyTable* table = table_of(node);
  if (table == nullptr || std::ranges::count(kRetiredOps, node.op_name) > 0) return nullptr;
  if (const auto named = kIndex.by_name.find({table->form, node.op_name}); named != kIndex.by_name.end()) {
    return named->second;
  }
  if (const DeclarableOp* op = OpRegistrator::getInstance().getOperation(node.op_name)) {
    return kIndex.members.contains({table->form, op}) ? op : nullptr;
  }
  const auto numbered = kIndex.by_number.find({table->family, node.number});
  return numbered == kIndex.by_number.end() ? nullptr : numbered->second;
}

Value call_legacy_op(ProgramBuilder& builder, const Dataflow& flow, const Step& step, Values inputs) {
  require(step.outputs.size() == 1, "node '", step.node->name, "' has ", step.outputs.size(), " outputs, but gives 1");
  return LegacyCall(builder, flow, step, std::move(inputs)).make();
}

}  // namespace ndops::samediff
