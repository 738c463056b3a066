#include <array>
#include <stdexcept>
#include <utility>

#include "bindings/c/handles.h"
#include "ndops/array/version.h"

namespace ndops::c {
namespace {

// A fixed buffer needs no memory when that has run out, and is still there while other thread-locals are destroyed.
constexpr std::size_t kLongestMessage = 2047;
constinit thread_local std::array<char, kLongestMessage + 1> last_error{};

struct Cause {
  void drop() {
    const Cause dropped = std::exchange(*this, {});
    if (dropped.pointer != nullptr && dropped.deleter != nullptr) dropped.deleter(dropped.pointer);
  }

  void* pointer = nullptr;
  ndops_deleter deleter = nullptr;
};
constinit thread_local Cause last_cause;

/// It takes the thread's message and cause along, since a loader hands it to another thread.
struct CallbackFailure : std::runtime_error {
  explicit CallbackFailure(ndops_status returned)
      : std::runtime_error(last_error[0] != '\0' ? last_error.data() : "the callback failed"),
        status(returned),
        cause(new Cause, [](Cause* untaken) {
          untaken->drop();
          delete untaken;
        }) {
    std::swap(*cause, last_cause);
  }

  ndops_status status;
  std::shared_ptr<Cause> cause;
};

ndops_status report(ndops_status status, std::string_view message, Cause cause = {}) noexcept {
  last_cause.drop();
  last_cause = cause;
  std::size_t length = std::min(message.size(), kLongestMessage);
  const auto continues_a_character = [&](std::size_t at) { return (message[at] & 0xC0) == 0x80; };
  while (length > 0 && length < message.size() && continues_a_character(length)) --length;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it has the length, and may be the old message
  std::char_traits<char>::move(last_error.data(), message.data(), length);
  last_error[length] = '\0';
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
    return report(failure.status, failure.what(), std::exchange(*failure.cause, {}));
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

void forget_error() noexcept { report(NDOPS_OK, ""); }

void fail_as_callback(ndops_status status) { throw CallbackFailure(status); }

}  // namespace ndops::c

int32_t ndops_abi_version() { return NDOPS_ABI_VERSION; }
const char* ndops_version() { return ndops::version().data(); }  // NOLINT(bugprone-suspicious-stringview-data-usage)
const char* ndops_last_error() { return ndops::c::last_error.data(); }

ndops_status ndops_fail(const char* message, void* cause, ndops_deleter deleter) {
  using ndops::c::report;
  return message != nullptr ? report(NDOPS_OTHER_ERROR, message, {cause, deleter})
                            : report(NDOPS_INVALID_ARGUMENT, "'message' is null", {cause, deleter});
}

void* ndops_take_cause(ndops_deleter deleter) {
  return ndops::c::last_cause.deleter == deleter ? std::exchange(ndops::c::last_cause, {}).pointer : nullptr;
}
