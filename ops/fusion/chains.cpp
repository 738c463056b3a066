// Every step gets a height, counted from the results, which rises along each edge that can't be inside a chain. Only
// steps of one height are joined, so no path leaves a chain and comes back. Counting from the results puts a step with
// its first reader: `beta * m` goes with the rest of its updater, though it could run long before.

#include "ops/fusion/chains.h"

#include <limits>
#include <map>

#include "ops/map_program.h"
#include "ops/op_rules.h"

namespace ndops::chains {
namespace {

class Finder {
 public:
  Finder(const CallList& list, std::span<const Role> roles)
      : list_(list), roles_(roles), makers_(makers_of(list)), nodes_(list.steps.size()) {}

  std::vector<Chain> find() {
    measure_heights();
    join_neighbours();
    // Each group becomes a linked list that starts at its root, which is its first step.
    for (int step = count(); step-- > 0;) {
      const int root = root_of(step);
      if (root != step) nodes_[step].next = std::exchange(nodes_[root].next, step);
    }
    note_readers();
    for (int step = 0; step < count(); ++step) {
      if (nodes_[step].parent != step) continue;
      for (int first = step; first != kNoStep && roles_[first] == Role::kMap;) first = cut_chain(first);
    }
    return std::move(chains_);
  }

 private:
  static constexpr int kUnread = -2;
  static constexpr int kOutside = std::numeric_limits<int>::max();

  struct Node {
    int height = 0;
    int reduction = kUnread;  ///< The one in which all uses of the step end, or kNoStep.
    int parent = 0;
    int next = kNoStep;
    int last_reader = kNoStep;  ///< kOutside if it has one that isn't an elementwise step of its group.
  };

  int count() const { return static_cast<int>(nodes_.size()); }
  const Dims& shape_of(int step) const { return list_.steps[step].specs[0].shape; }

  template <class Visit>
  void for_each_maker(std::span<const int> slots, const Visit& visit) const {
    for (const int slot : slots) {
      if (slot != CallList::kAbsent && makers_[slot] != kNoStep) visit(makers_[slot]);
    }
  }

  void measure_heights() {
    for_each_maker(list_.results, [&](int maker) { nodes_[maker].reduction = kNoStep; });
    int least_stateful_height = 0;
    for (int step = count(); step-- > 0;) {
      Node& node = nodes_[step];
      if (roles_[step] != Role::kMap) {
        node.reduction = roles_[step] == Role::kReduce ? step : kNoStep;
      } else if (node.reduction >= 0) {
        node.height = nodes_[node.reduction].height;
      }
      if (list_.steps[step].op->rules().stateful) {  // these keep their order, as if each read the one before
        node.height = std::max(node.height, least_stateful_height);
        least_stateful_height = node.height + 1;
      }
      for_each_maker(list_.steps[step].inputs, [&](int maker) {
        const bool continues = roles_[maker] == Role::kMap && roles_[step] != Role::kOther &&
                               (roles_[step] == Role::kReduce || shape_of(maker) == shape_of(step));
        Node& above = nodes_[maker];
        const int reduction = continues ? node.reduction : kNoStep;
        above.reduction = above.reduction == kUnread || above.reduction == reduction ? reduction : kNoStep;
        above.height = std::max(above.height, node.height + (continues && reduction == kNoStep ? 0 : 1));
      });
    }
  }

  int root_of(int step) {
    while (nodes_[step].parent != step) step = nodes_[step].parent = nodes_[nodes_[step].parent].parent;
    return step;
  }

  void join(int a, int b) {
    const int first = root_of(a);
    const int second = root_of(b);
    nodes_[std::max(first, second)].parent = std::min(first, second);
  }

  void join_neighbours() {
    std::map<std::pair<int, std::size_t>, int> numbers;  // by height and rank
    for (int step = 0; step < count(); ++step) {
      Node& node = nodes_[step];
      node.parent = step;
      for_each_maker(list_.steps[step].inputs, [&](int maker) {
        if (nodes_[maker].height == node.height) join(maker, step);
      });
      // A step on single numbers costs only its launch, so those are joined even if they share nothing.
      if (roles_[step] == Role::kMap && node.reduction == kNoStep && element_count(shape_of(step)) == 1) {
        join(numbers.try_emplace({node.height, shape_of(step).size()}, step).first->second, step);
      }
    }
  }

  void note_readers() {
    for_each_maker(list_.results, [&](int maker) { nodes_[maker].last_reader = kOutside; });
    for (int step = 0; step < count(); ++step) {
      for_each_maker(list_.steps[step].inputs, [&](int maker) {
        const bool is_inside = roles_[step] == Role::kMap && root_of(maker) == root_of(step);
        nodes_[maker].last_reader = std::max(nodes_[maker].last_reader, is_inside ? step : kOutside);
      });
    }
  }

  /// Takes as many of a group's steps from `first` as fit one program, and returns the next.
  int cut_chain(int first) {
    Chain chain;
    SmallVector<int, MapProgram::kMostInputs> inputs;
    SmallVector<int, MapProgram::kMostOutputs> needed;
    std::size_t fitting = 0;
    for (int step = first; step != kNoStep && roles_[step] == Role::kMap; step = nodes_[step].next) {
      for (const int slot : list_.steps[step].inputs) {
        const bool is_inside = makers_[slot] >= first && root_of(makers_[slot]) == root_of(first);
        if (!is_inside && std::ranges::count(inputs, slot) == 0) inputs.push_back(slot);
      }
      if (inputs.size() > MapProgram::kMostInputs || chain.steps.size() == MapProgram::kMostInstructions) break;
      chain.steps.push_back(step);
      const auto is_spent = [&](int slot) { return nodes_[makers_[slot]].last_reader == step; };
      needed.resize(std::remove_if(needed.begin(), needed.end(), is_spent) - needed.begin());
      needed.push_back(list_.steps[step].first_output);
      if (needed.size() > MapProgram::kMostOutputs) continue;
      fitting = chain.steps.size();
      chain.outputs = decltype(chain.outputs)(needed);
    }
    chain.steps.resize(fitting);
    const int next = nodes_[chain.steps.back()].next;
    if (next != kNoStep && roles_[next] == Role::kReduce) chain.reduction = next;
    if (fitting > 1 || chain.reduction != kNoStep) chains_.push_back(std::move(chain));
    return next;
  }

  const CallList& list_;
  std::span<const Role> roles_;
  std::vector<int> makers_;
  std::vector<Node> nodes_;
  std::vector<Chain> chains_;
};

}  // namespace

std::vector<int> makers_of(const CallList& list) {
  std::vector<int> makers(list.slots.size(), kNoStep);
  for (int k = 0; k < std::ssize(list.steps); ++k) {
    std::fill_n(makers.begin() + list.steps[k].first_output, list.steps[k].specs.size(), k);
  }
  return makers;
}

std::vector<Chain> find_chains(const CallList& list, std::span<const Role> roles) { return Finder(list, roles).find(); }

}  // namespace ndops::chains
