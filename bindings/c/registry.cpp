// Op handles, and the schemas of ops and layers, made on first use and kept for the life of the process.

#include "ndops/ops/registry.h"

#include <deque>
#include <map>
#include <mutex>

#include "array/fork_guard.h"
#include "bindings/c/graphs.h"
#include "ndops/train/layers.h"
#include "ndops/training.h"

using namespace ndops;
using namespace ndops::c;

namespace ndops::c {

/// A schema in C's form, which points into the source.
struct SchemaTables {
  SchemaTables(const OpSchema& source, int64_t hash);
  SchemaTables(const SchemaTables&) = delete;
  SchemaTables& operator=(const SchemaTables&) = delete;

  ndops_schema schema{};

 private:
  const char* const* texts(const std::vector<std::string>& strings);
  const ndops_argument_schema* add_argument(const ArgSchema& arg);

  // What the schema points to.
  std::deque<std::vector<const char*>> texts_;
  std::deque<ndops_argument_schema> arguments_;
  std::deque<ndops_input_schema> inputs_;
  std::vector<const ndops_argument_schema*> argument_list_;
  std::vector<const ndops_input_schema*> input_list_;
};

}  // namespace ndops::c

struct ndops_op : Handle<Tag::kOp> {  // NOLINT(readability-identifier-naming)
  explicit ndops_op(const DeclarableOp& declared) : op(declared), tables(op.schema(), op.getOpHash()) {}

  const DeclarableOp& op;
  SchemaTables tables;
};

static_assert(static_cast<int>(Arity::kOptional) == NDOPS_ARITY_OPTIONAL &&
              static_cast<int>(Arity::kMany) == NDOPS_ARITY_MANY);

SchemaTables::SchemaTables(const OpSchema& source, int64_t hash) {
  for (const InputSchema& input : source.inputs) {
    inputs_.push_back({input.name.c_str(), literal(to_string(input.types)), static_cast<int32_t>(input.arity),
                       input.as_argument ? add_argument(*input.as_argument) : nullptr});
    input_list_.push_back(&inputs_.back());
  }
  for (const ArgSchema& arg : source.args) add_argument(arg);
  schema = {.name = source.name.c_str(),
            .doc = source.doc.c_str(),
            .tier = literal(to_string(source.tier)),
            .derived_from = source.derived_from.c_str(),
            .hash = hash,
            .is_differentiable = source.differentiable ? 1 : 0,
            .returns_view = source.returns_view ? 1 : 0,
            .is_random = source.is_random ? 1 : 0,
            .has_many_outputs = source.has_many_outputs ? 1 : 0,
            .aliases = texts(source.aliases),
            .alias_count = source.aliases.size(),
            .inputs = input_list_.data(),
            .input_count = input_list_.size(),
            .arguments = argument_list_.data(),
            .argument_count = argument_list_.size(),
            .outputs = texts(source.outputs),
            .output_count = source.outputs.size()};
}

const char* const* SchemaTables::texts(const std::vector<std::string>& strings) {
  return texts_.emplace_back(texts_of(strings)).data();
}

const ndops_argument_schema* SchemaTables::add_argument(const ArgSchema& arg) {
  arguments_.push_back({.name = arg.name.c_str(),
                        .kind = static_cast<ndops_kind>(arg.kind),
                        .is_required = !arg.optional && !arg.fallback.has_value() ? 1 : 0,
                        .fallback = to_c(arg.fallback),
                        .list = literal(to_string(arg.list)),
                        .position = arg.position,
                        .choices = texts(arg.choices),
                        .choice_count = arg.choices.size()});
  return argument_list_.emplace_back(&arguments_.back());
}

const DeclarableOp& c::op_of(const ndops_op* op) { return checked(op, "op").op; }

namespace {

class OpHandles {
 public:
  const ndops_op* find(const DeclarableOp& op) {
    const std::lock_guard lock(mutex_);
    return handle_of(&op);
  }

  const std::vector<const ndops_op*>& list(const std::vector<const DeclarableOp*>& ops) {
    const std::lock_guard lock(mutex_);
    std::vector<const ndops_op*> current(ops.size());
    std::ranges::transform(ops, current.begin(), [&](const DeclarableOp* op) { return handle_of(op); });
    if (lists_.empty() || lists_.back() != current) lists_.push_back(std::move(current));
    return lists_.back();
  }

 private:
  const ndops_op* handle_of(const DeclarableOp* op) { return &handles_.try_emplace(op, *op).first->second; }

  ForkSafeMutex mutex_;
  std::map<const DeclarableOp*, ndops_op> handles_;
  std::deque<std::vector<const ndops_op*>> lists_;
};

struct LayerKinds {
  LayerKinds() {
    for (const OpSchema& kind : source) schemas.push_back(&tables.emplace_back(kind, 0).schema);
  }

  std::vector<OpSchema> source = Layers::kinds();
  std::deque<SchemaTables> tables;
  std::vector<const ndops_schema*> schemas;
};

OpHandles& handles() {
  static auto* const instance = new OpHandles;
  return *instance;
}

}  // namespace

ndops_status ndops_op_find(const char* name, const ndops_op** op) {
  return guarded([&] { given(op, "op") = handles().find(find_op(given_text(name, "name"))); });
}

ndops_status ndops_op_list(const ndops_op* const** ops, size_t* count) {
  return guarded([&] { show(handles().list(OpRegistrator::getInstance().getAllOperations()), ops, count, "ops"); });
}

ndops_status ndops_load_ops_library(const char* path) {
  return guarded([&] { load_ops_library(given_text(path, "path")); });
}

ndops_status ndops_op_schema(const ndops_op* op, const ndops_schema** schema) {
  return guarded([&] { given(schema, "schema") = &checked(op, "op").tables.schema; });
}

ndops_status ndops_layer_kinds(const ndops_schema* const** kinds, size_t* count) {
  return guarded([&] {
    static const auto* const all = new LayerKinds;
    show(all->schemas, kinds, count, "kinds");
  });
}
