// An op library for tests. With CLASHES, it also declares a name and an alias that the built-in ops have.

#include "ndops/ndops.hpp"

namespace {

using namespace ndops;

NDArray cubed(const NDArray& x) { return x * x * x; }

#if defined(CLASHES)
NDOPS_OP(relu).doc("Not the built-in one.").input("x").composite(&cubed);
NDOPS_OP(test_alias_thief).doc("Takes an alias.").aliases({"Mul"}).input("x").composite(&cubed);
#else
NDOPS_OP(test_cube).doc("x * x * x.").input("x").composite(&cubed);
#endif

}  // namespace
