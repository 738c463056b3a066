#include "graph/ordering.h"

#include <algorithm>

#include "ndops/array/error.h"

namespace ndops {

std::vector<int> order_by_needs(int count, const std::function<std::vector<int>(int)>& needs_of,
                                const std::function<std::string(int)>& name_of) {
  enum class Mark : std::uint8_t { kNew, kOpen, kDone };
  struct Visit {
    int item;
    std::vector<int> needs;
    std::size_t next = 0;
  };
  std::vector<Mark> marks(count, Mark::kNew);
  std::vector<Visit> path;
  const auto enter = [&](int item) {
    if (marks[item] == Mark::kOpen) {
      constexpr int kMostNamed = 8;
      std::string members;
      auto visit = std::ranges::find(path, item, &Visit::item);
      for (int k = 0; k < kMostNamed && visit != path.end(); ++k)
        members += text("'", name_of((visit++)->item), "' needs ");
      fail("its nodes form a cycle: ", members, visit != path.end() ? "... needs '" : "'", name_of(item), "'");
    }
    if (marks[item] == Mark::kDone) return;
    marks[item] = Mark::kOpen;
    path.push_back({item, needs_of(item)});
  };
  std::vector<int> order;
  for (int item = 0; item < count; ++item) {
    for (enter(item); !path.empty();) {
      if (Visit& visit = path.back(); visit.next < visit.needs.size()) {
        enter(visit.needs[visit.next++]);
      } else {
        marks[order.emplace_back(visit.item)] = Mark::kDone;
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace ndops
