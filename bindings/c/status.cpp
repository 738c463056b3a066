#include <array>
#include <stdexcept>

#include "bindings/c/handles.h"
#include "ndops/array/version.h"

namespace ndops::c {
namespace {

// A fixed buffer needs no memory when that has run out, and is still there while other thread-locals are destroyed.
constexpr std::size_t kLongestMessage = 2047;
constinit thread_local std::array<char, kLongestMessage + 1> last_error{};

ndops_status report(ndops_status status, std::string_view message) noexcept {
  std::size_t length = std::min(message.size(), kLongestMessage);
  const auto continues_a_character = [&](std::size_t at) { return (message[at] & 0xC0) == 0x80; };
  while (length > 0 && length < message.size() && continues_a_character(length)) --length;
  last_error[message.copy(last_error.data(), length)] = '\0';
  return status;
}

}  // namespace

static_assert(static_cast<int>(ErrorCode::kInvalidArgument) == NDOPS_INVALID_ARGUMENT &&
              static_cast<int>(ErrorCode::kNotFound) == NDOPS_NOT_FOUND &&
              static_cast<int>(ErrorCode::kOutOfMemory) == NDOPS_OUT_OF_MEMORY &&
              static_cast<int>(ErrorCode::kFile) == NDOPS_FILE_ERROR &&
              static_cast<int>(ErrorCode::kDevice) == NDOPS_DEVICE_ERROR);

ndops_status report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(static_cast<ndops_status>(error.code()), error.what());
  } catch (const CallbackFailure& failure) {
    return last_error[0] != '\0' ? failure.status : report(failure.status, "the callback failed");
  } catch (const std::bad_alloc&) {
    return report(NDOPS_OUT_OF_MEMORY, "out of memory");
  } catch (const std::length_error&) {
    return report(NDOPS_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return report(NDOPS_OTHER_ERROR, error.what());
  } catch (...) {
    return report(NDOPS_OTHER_ERROR, "an exception of an unknown type");
  }
}

void forget_error() noexcept { last_error[0] = '\0'; }

}  // namespace ndops::c

int32_t ndops_abi_version() { return NDOPS_ABI_VERSION; }
const char* ndops_version() { return ndops::version().data(); }  // NOLINT(bugprone-suspicious-stringview-data-usage)
const char* ndops_last_error() { return ndops::c::last_error.data(); }
