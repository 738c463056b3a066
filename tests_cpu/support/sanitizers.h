#pragma once

#ifndef __has_feature
#define __has_feature(name) 0  // NOLINT(readability-identifier-naming): Clang's name, which GCC lacks before 14
#endif

namespace ndops::test {

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
constexpr bool kHasAddressSanitizer = true;
#else
constexpr bool kHasAddressSanitizer = false;
#endif

}  // namespace ndops::test
