#pragma once

#include <span>
#include <string>
#include <vector>

#include "ndops/array/named_arrays.h"
#include "ndops/ndops.h"
#include "ndops/ops/declarable_op.h"

// What every function of the C API is made of: the guard that turns exceptions into a status, and checked handles.

namespace ndops::c {

/// Sets the thread's message from the exception being handled, and returns its status.
ndops_status report_exception() noexcept;

/// Before a callback, so that an older message is not taken for its own.
void forget_error() noexcept;

/// Throws what ends a call with the status that a callback returned, and with the message and cause that it left.
[[noreturn]] void fail_as_callback(ndops_status status);

/// Makes a call of a callback, and throws unless it succeeds.
template <class Call>
void call_back(const Call& call) {
  forget_error();
  if (const ndops_status status = call(); status != NDOPS_OK) fail_as_callback(status);
}

template <class Body>
ndops_status guarded(const Body& body) noexcept {
  try {
    body();
    return NDOPS_OK;
  } catch (...) {
    return report_exception();
  }
}

enum class Tag : std::uint32_t {
  kReleased = 0,
  kArray = 0x6e644172,
  kList = 0x6e644c69,
  kOp = 0x6e644f70,
  kArgs = 0x6e644167,
  kTape = 0x6e645470,
  kGraph = 0x6e644772,
  kProfile = 0x6e645072,
  kReader = 0x6e645264,
  kLayout = 0x6e644c74,
  kLoader = 0x6e644c64,
  kLayers = 0x6e644c73,
  kTrainer = 0x6e645472,
  kRunControl = 0x6e645263,
};

/// Frees the memory once the thread has released 16 more handles. Until then a use of this one, or a second release, is
/// recognised; the pool would give the memory to the very next handle.
void retire_handle(void* block, std::size_t bytes) noexcept;

/// Every handle starts with a tag, so that one of another type, as a foreign-function interface may pass, is refused.
template <Tag kOwnTag>
struct Handle {
  static constexpr Tag kTag = kOwnTag;

  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { tag = Tag::kReleased; }

  // NOLINTNEXTLINE(misc-new-delete-overloads): the pool needs the size, so only the sized delete exists
  static void* operator new(std::size_t bytes) { return detail::pool_allocate(bytes); }
  static void operator delete(void* block, std::size_t bytes) noexcept { retire_handle(block, bytes); }

  volatile Tag tag = kTag;  // volatile, or the destructor's store would be dropped
};

template <class T>
T& checked(T* handle, const char* name) {
  require(handle != nullptr, "'", name, "' is null");
  require(handle->tag == T::kTag, "'", name, "' is a handle of another type, or has been released");
  return *handle;
}

template <class T>
void release(T* handle) noexcept {
  if (handle != nullptr && handle->tag == T::kTag) delete handle;
}

/// A pointer that must be given. Outputs are checked before any work, and written after all of it.
template <class T>
T& given(T* pointer, const char* name) {
  require(pointer != nullptr, "'", name, "' is null");
  return *pointer;
}

inline std::string_view given_text(const char* text, const char* name) { return &given(text, name); }

template <class T>
std::span<const T> given_items(const T* items, std::size_t count, const char* name) {
  require(items != nullptr || count == 0, "'", name, "' is null, but its count is ", count);
  // A negative number that was taken for a size.
  require(count <= std::size_t{1} << 48U, "the count of '", name, "' is ", count);
  return {items, count};
}

/// Extents, strides or axes. The count is checked before any is read.
inline IntSpan given_dims(const int64_t* dims, std::size_t count, const char* name) {
  require(count <= kMaxRank, "'", name, "' has ", count, " entries, but the highest rank is ", kMaxRank);
  return given_items(dims, count, name);
}

}  // namespace ndops::c

// NOLINTBEGIN(readability-identifier-naming): the C header names these.

struct ndops_array : ndops::c::Handle<ndops::c::Tag::kArray> {
  template <class Make>
  explicit ndops_array(const Make& make) : value(make()) {
    if (value.is_traced()) note_traced_shape();
  }
  void note_traced_shape();

  ndops::NDArray value;
  /// For an array whose shape is only partly known: its extents, with -1 for the unknown.
  std::unique_ptr<ndops::Dims> partial_shape;
};

struct ndops_list : ndops::c::Handle<ndops::c::Tag::kList> {
  ndops_list() = default;
  explicit ndops_list(ndops::Arrays items) : arrays(std::move(items)) {}
  explicit ndops_list(const ndops::NamedArrays& named);

  void append(std::string_view name, const ndops::NDArray& array);
  const char* name_at(std::size_t position) const { return position < names.size() ? names[position].c_str() : ""; }
  /// Throws unless every array has a name of its own.
  ndops::NamedArrays by_name() const;

  ndops::Arrays arrays;
  std::vector<std::string> names;  ///< Ends at the last array that has one.
};

// NOLINTEND(readability-identifier-naming)

namespace ndops::c {

inline const NDArray& array_of(const ndops_array* handle, const char* name = "array") {
  return checked(handle, name).value;
}

/// A null handle gives an undefined array if `allows_gaps`.
Arrays arrays_of(const ndops_array* const* handles, std::size_t count, const char* name, bool allows_gaps = false);

/// The whole of a function that makes one array, which is built in its handle.
template <class Make>
ndops_status make_array(ndops_array** result, const Make& make) {
  return guarded([&] {
    ndops_array*& out = given(result, "result");
    out = new ndops_array(make);
  });
}

/// The same for `Arrays` or `NamedArrays`.
template <class Make>
ndops_status make_list(ndops_list** result, const Make& make) {
  return guarded([&] {
    ndops_list*& out = given(result, "result");
    out = new ndops_list(make());
  });
}

const DeclarableOp& op_of(const ndops_op* op);

}  // namespace ndops::c
