#include "graph/onnx/importer.h"

namespace ndops::onnx {

void Refusals::add(Group group, std::string what, std::string place) {
  Uses& uses = entries_[{group, std::move(what)}];
  if (uses.count++ == 0) uses.example = std::move(place);
  ++count_;
}

void Refusals::throw_if_any() const {
  if (entries_.empty()) return;
  constexpr std::array kHeadings = {"operators", "versions", "attributes", "element types", "inputs and outputs"};
  std::string message = "the model uses what ndops doesn't support";
  std::optional<Group> last;
  for (const auto& [key, uses] : entries_) {
    if (std::exchange(last, key.first) != key.first)
      message += text("\n  ", kHeadings.at(static_cast<int>(key.first)), ":");
    message +=
        text("\n    ", key.second, ": ", uses.count, uses.count == 1 ? " use, " : " uses, such as ", uses.example);
  }
  fail_with(ErrorCode::kNotFound, message);
}

}  // namespace ndops::onnx
