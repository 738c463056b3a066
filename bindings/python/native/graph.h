// What other files need of graphs.
#pragma once

#include <ndops/ndops.h>

#include "module.h"

namespace ndops_python {

/// Valid as long as the object, an ndops._native.Graph.
const ndops_graph* graph_of(nb::handle graph);
/// Takes the handle over.
nb::object python_graph(ndops_graph* graph);

}  // namespace ndops_python
