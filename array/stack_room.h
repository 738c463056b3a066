#pragma once

namespace ndops {

/// For code that recurses as deep as its input says. Throws unless the thread's stack has room for another level and
/// for a kernel below that.
void require_stack_room();

}  // namespace ndops
