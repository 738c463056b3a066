#pragma once

#include <cerrno>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "ndops/array/error.h"

namespace ndops {

/// `require` for what a file holds. The Error is a file Error, to which a caller adds the file's name.
template <class... Parts>
void expect(bool condition, const Parts&... parts) {
  if (!condition) fail_with(ErrorCode::kFile, text(parts...));
}

/// Throws the file Error "can't <action> '<path>': <cause>".
template <class... Parts>
[[noreturn]] void fail_on_file(std::string_view action, const std::filesystem::path& path, const Parts&... cause) {
  fail_with(ErrorCode::kFile, "can't ", action, " '", path.string(), "': ", text(cause...));
}

/// Throws the error again in that form, keeping its code. `place` says where in the file it arose.
template <class... Parts>
[[noreturn]] void rethrow_on_file(std::string_view action, const std::filesystem::path& path, const Error& error,
                                  const Parts&... place) {
  fail_with(error.code(), "can't ", action, " '", path.string(), "': ", text(place..., error.cause()));
}

/// What strerror says, from any thread.
inline std::string errno_text(int number) { return std::generic_category().message(number); }

/// The same Error for a failed system call, unless that ran out of memory.
[[noreturn]] inline void fail_on_errno(std::string_view action, const std::filesystem::path& path, int number) {
  rethrow_on_file(action, path,
                  Error(number == ENOMEM ? ErrorCode::kOutOfMemory : ErrorCode::kFile, errno_text(number)));
}

}  // namespace ndops
