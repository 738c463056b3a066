#include "ops/rearranging.h"

namespace ndops {

void check_pairs(const OpArgsHolder& call, int position) {
  if (call.getNumInArrs() <= position) return;
  const NDArray& pairs = call.getInArrs()[position];
  if (!pairs.defined() || pairs.rank() < 2 || pairs.size() <= 2) return;
  require(pairs.rank() == 2 && pairs.extent(1) == 2, "array ", position, " must be rows of (before, after), not shape ",
          pairs.shape());
}

void order_from_letter(OpArgsHolder& call) {
  if (call.getNumIArgs() == 0) return;
  int64_t& order = call.getIArgs()[0];
  if (order == 'c' || order == 'f') order = order == 'f' ? 1 : 0;
}

}  // namespace ndops
