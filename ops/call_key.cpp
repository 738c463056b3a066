#include "ops/call_key.h"

namespace ndops {

void CallKey::add(const Args& args) {
  for (const ArgValue& value : args) {
    add(static_cast<int64_t>(value.kind()));
    switch (value.kind()) {
      case ArgKind::kNone:
        break;
      case ArgKind::kBool:
        add(static_cast<int64_t>(value.as_bool()));
        break;
      case ArgKind::kInt:
        add(value.as_int());
        break;
      case ArgKind::kFloat:
        add(std::bit_cast<int64_t>(value.as_float()));
        break;
      case ArgKind::kDataType:
        add(static_cast<int64_t>(value.as_data_type()));
        break;
      case ArgKind::kString:
        add(std::ssize(value.as_string()));
        for (const unsigned char letter : value.as_string()) add(int64_t{letter});
        break;
      case ArgKind::kInts:
        add(value.as_ints());
        break;
      case ArgKind::kFloats:
        add(std::ssize(value.as_floats()));
        for (const double item : value.as_floats()) add(std::bit_cast<int64_t>(item));
        break;
      case ArgKind::kSubgraph:
        add(value.as_subgraph().get());
        break;
    }
  }
}

}  // namespace ndops
