#include "ndops/ops/registry.h"

#include <deque>
#include <map>
#include <numeric>

#include "array/fork_guard.h"
#include "ops/derived_ops.h"
#include "ops/inlined_ops.h"
#include "ops/op_rules.h"

namespace ndops {
namespace {

struct Tables {
  ForkSafeMutex mutex;
  std::deque<DeclarableOp> ops;
  std::deque<Kernel> kernels;  // replaced ones too: another thread may still be running them
  std::map<std::string, detail::KernelSlots, std::less<>> kernel_slots;
  /// Null where two declarations claim the name.
  std::map<std::string, const DeclarableOp*, std::less<>> by_name;
  std::map<int64_t, std::string_view> by_hash;
};

Tables& tables() {
  static auto* const instance = new Tables;  // never destroyed: other statics may run ops as they go
  return *instance;
}

std::atomic<std::uint64_t> generation{0};
constinit thread_local detail::DeclarationFaults* reported_faults = nullptr;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t k = 1; k <= b.size(); ++k) {
      const bool same =
          std::tolower(static_cast<unsigned char>(letter)) == std::tolower(static_cast<unsigned char>(b[k - 1]));
      diagonal = std::exchange(row[k], std::min({row[k] + 1, row[k - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

std::string suggestion_for(std::string_view name) {
  const std::lock_guard lock(tables().mutex);
  std::string suggestion;
  std::size_t best = 3;
  for (const auto& entry : tables().by_name) {
    if (name.size() > entry.first.size() + best) continue;
    if (const std::size_t distance = edit_distance(name, entry.first); distance < best) {
      best = distance;
      suggestion = text("; did you mean '", entry.first, "'?");
    }
  }
  return suggestion;
}

const DeclarableOp* listed_op(std::string_view name) {
  const std::lock_guard lock(tables().mutex);
  const auto found = tables().by_name.find(name);
  if (found == tables().by_name.end()) return nullptr;
  const DeclarableOp* const op = found->second;
  if (op == nullptr) fail("two ops are declared with the name '", name, "'");
  require(op->rules().fault.empty(), "the declaration of '", name, "' is faulty: ", op->rules().fault);
  return op;
}

}  // namespace

const DeclarableOp& detail::make_op(OpSchema schema, std::unique_ptr<OpRules> rules) {
  const std::lock_guard lock(tables().mutex);
  // Kernels are kept by name, so a second op of that name would run the first one's.
  if (tables().by_name.contains(schema.name)) rules->fault = "another op has its name";
  rules->kernels = &tables().kernel_slots[schema.name];
  return tables().ops.emplace_back(std::move(schema), std::move(rules));
}

void detail::list_op(const DeclarableOp& op) {
  const std::lock_guard lock(tables().mutex);
  if (reported_faults != nullptr && !op.rules().fault.empty()) {
    reported_faults->messages.push_back(text("'", op.getOpName(), "': ", op.rules().fault));
    return;
  }
  const auto claim = [&](const std::string& name) {
    const auto [entry, is_new] = tables().by_name.try_emplace(name, &op);
    if (!is_new && entry->second != &op) {
      if (reported_faults != nullptr) {
        reported_faults->messages.push_back(text("'", op.getOpName(), "': another op has its alias '", name, "'"));
      } else {
        entry->second = nullptr;
      }
    }
    tables().by_hash.try_emplace(op_hash(name), entry->first);
  };
  claim(op.getOpName());
  for (const std::string& alias : op.schema().aliases) claim(alias);
}

detail::DeclarationFaults::DeclarationFaults() : outer(std::exchange(reported_faults, this)) {}
detail::DeclarationFaults::~DeclarationFaults() { reported_faults = outer; }

std::uint64_t detail::kernel_generation() { return generation.load(std::memory_order_relaxed); }

bool register_kernel(std::string_view op_name, DeviceKind kind, Kernel kernel) {
  const std::lock_guard lock(tables().mutex);
  const Kernel& kept = tables().kernels.emplace_back(std::move(kernel));
  tables().kernel_slots[std::string(op_name)].at(static_cast<std::size_t>(kind)).store(kept.run ? &kept : nullptr);
  ++generation;
  return true;
}

OpRegistrator& OpRegistrator::getInstance() {
  static OpRegistrator instance;
  return instance;
}

const DeclarableOp* OpRegistrator::getOperation(std::string_view name) const {
  // A traced gradient names its ops "<op>_vjp", which are derived on demand. Each level costs more than the last.
  constexpr int kDeepest = 8;
  for (int depth = 0; depth <= kDeepest; ++depth) {
    const bool is_positional = name.starts_with(kPositionalPrefix);
    if (const DeclarableOp* op = listed_op(is_positional ? name.substr(kPositionalPrefix.size()) : name)) {
      if (is_positional) op = &positional_op(*op);
      for (; depth > 0; --depth) op = &vjp_op(*op);
      return op;
    }
    if (!name.ends_with(kVjpSuffix)) break;
    name.remove_suffix(kVjpSuffix.size());
  }
  return nullptr;
}

const DeclarableOp* OpRegistrator::getOperation(int64_t hash) const {
  std::unique_lock lock(tables().mutex);
  const auto found = tables().by_hash.find(hash);
  if (found == tables().by_hash.end()) return nullptr;
  const std::string_view name = found->second;
  lock.unlock();
  return listed_op(name);
}

std::vector<const DeclarableOp*> OpRegistrator::getAllOperations() const {
  const std::lock_guard lock(tables().mutex);
  std::vector<const DeclarableOp*> ops;
  for (const auto& [name, op] : tables().by_name) {
    if (op != nullptr && op->getOpName() == name && name.find('.') == std::string::npos) ops.push_back(op);
  }
  return ops;
}

int64_t op_hash(std::string_view name) {
  static constexpr auto kByteCodes = [] {
    std::array<std::uint64_t, 256> codes{};
    std::uint64_t state = 0x544B2FBACAAF1684;
    for (std::uint64_t& code : codes) {
      for (int round = 0; round < 31; ++round) {
        state ^= state >> 7U;
        state ^= state << 11U;
        state ^= state >> 10U;
      }
      code = state;
    }
    return codes;
  }();
  // libnd4j hashes 16-bit characters a byte at a time, so a zero follows each letter.
  std::uint64_t hash = 0xBB40E64DA205B064;
  for (const char letter : name) {
    for (const unsigned char byte : {static_cast<unsigned char>(letter), static_cast<unsigned char>(0)}) {
      hash = (hash * 7664345821815920749ULL) ^ kByteCodes[byte];
    }
  }
  return static_cast<int64_t>(hash);
}

const DeclarableOp& find_op(std::string_view name) {
  const DeclarableOp* const op = OpRegistrator::getInstance().getOperation(name);
  if (op == nullptr) fail_with(ErrorCode::kNotFound, "there is no op named '", name, "'", suggestion_for(name));
  return *op;
}

Arrays call_op(std::string_view name, ArraySpan inputs, std::initializer_list<Keyword> keywords) {
  return find_op(name).call_with(inputs, {keywords.begin(), keywords.size()});
}

}  // namespace ndops
