// Readers and layouts, which a trainer takes.
#pragma once

#include "hooks.h"

namespace ndops_python {

struct Reader {
  Owned<ndops_reader, ndops_reader_release> handle;
};

inline const ndops_reader* handle_of(const Reader* reader) {
  return reader != nullptr ? reader->handle.get() : nullptr;
}

using Layout = Owned<ndops_layout, ndops_layout_release>;
/// From what `plain_layout` gives.
Layout to_layout(const nb::tuple& layout);

}  // namespace ndops_python
