#pragma once

#include <zip.h>

#include <cerrno>
#include <new>

namespace ndops {

/// libzip's words for a failure. Throws std::bad_alloc instead if memory ran out, which is no fault of the file's.
/// libzip often reports that as something else, so this goes by `errno`, which must have been cleared before the work
/// began.
inline const char* zip_cause(zip_error_t* error) {
  if (errno == ENOMEM) throw std::bad_alloc();
  return zip_error_strerror(error);
}
inline const char* zip_cause(zip_t* archive) { return zip_cause(zip_get_error(archive)); }
inline const char* zip_cause(zip_file_t* member) { return zip_cause(zip_file_get_error(member)); }

}  // namespace ndops
