#include "ndops/data/reader.h"

namespace ndops {

int64_t Reader::fetch_label(int64_t /*index*/) const { fail("the reader has no labels"); }

void Reader::fetch_response(int64_t /*index*/, DataType /*dtype*/, void* /*destination*/) const {
  fail("the reader has no responses");
}

}  // namespace ndops
