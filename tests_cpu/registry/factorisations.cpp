// Checks results that aren't unique by what they must rebuild.

#include "registry/cases.h"

namespace ndops::test {

std::optional<std::string> fault_in_factors(const Case& recorded, ArraySpan /*results*/) {
  return text("there is no rule for the factors of ", recorded.op);
}

}  // namespace ndops::test
