// Declares an op and computes with it before main, catches one of the library's errors, and prints the number of ops.

#include <iostream>
#include <ndops/ndops.hpp>

#if defined(NDEBUG) || defined(__OPTIMIZE__) || defined(_OPENMP) || defined(__STRICT_ANSI__)
#error "ndops's own compiler flags have reached its user"
#endif

using namespace ndops;

namespace {

NDOPS_OP(row_products)
    .doc("The product of each row with each row.")
    .input("x", kFloating)
    .composite([](const NDArray& x) { return call_op("matmul", {x, x.transpose()})[0]; })
    .sample("[2,3]");

const NDArray kEarly = row_products_op({NDArray::vector<float>({1, 2, 3, 4}).reshape({2, 2})});

}  // namespace

int main() {
  if (kEarly.to_vector<float>() != std::vector<float>{5, 11, 11, 25}) {
    std::cerr << "the op gave " << kEarly << '\n';
    return 1;
  }
  try {
    find_op("no_such_op");
    return 1;
  } catch (const Error&) {
    std::cout << OpRegistrator::getInstance().getAllOperations().size() << " ops\n";
  }
}
