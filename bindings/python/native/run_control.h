#pragma once

namespace ndops_python {

/// Lets a signal's handler end this thread's loops by raising, as Ctrl-C's does, and Python's exit end a daemon
/// thread's. Whatever may run a graph's loop without the GIL calls it first.
void allow_interrupts();

}  // namespace ndops_python
