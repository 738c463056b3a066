#pragma once

#include <array>

#include "bridge.h"

// Arguments and results that cross JNI as one long[]. A list starts with its length, and text is a list of words that
// hold its bytes and a terminator.

namespace ndops::jni {

/// Reads an io.ndops.Packet, in the order in which it was written. What it returns points into it.
class Packet {
 public:
  Packet(JNIEnv* env, jlongArray words);
  Packet(const Packet&) = delete;
  Packet& operator=(const Packet&) = delete;

  int64_t word() { return take(1).front(); }
  std::span<const int64_t> longs() { return take(word()); }
  std::span<const double> doubles() { return items<double>(); }
  std::span<const ndops_array* const> arrays() { return items<const ndops_array*>(); }
  const char* text() { return reinterpret_cast<const char*>(longs().data()); }
  std::vector<const char*> texts();
  std::vector<ndops_keyword> keywords();
  Owned<ndops_list> list();
  /// Adds to `list` what list() would hold.
  void append_to(ndops_list* list);

 private:
  std::span<const int64_t> take(int64_t count);

  /// Only the library reads these words, and as this type only.
  template <class T>
  std::span<const T> items() {
    static_assert(sizeof(T) == sizeof(int64_t));  // NOLINT(bugprone-sizeof-expression): T may be a pointer
    const std::span<const int64_t> words = longs();
    return {reinterpret_cast<const T*>(words.data()), words.size()};
  }

  std::array<int64_t, 64> few_;  // spares most calls an allocation
  std::vector<int64_t> many_;
  std::span<const int64_t> unread_;
};

/// Writes what io.ndops.Reply reads.
class Reply {
 public:
  Reply& word(int64_t word);
  Reply& count(std::size_t count) { return word(static_cast<int64_t>(count)); }
  Reply& real(double value) { return word(std::bit_cast<int64_t>(value)); }
  Reply& longs(const int64_t* values, std::size_t count);
  Reply& text(std::string_view text);
  Reply& texts(const char* const* texts, std::size_t count);
  Reply& value(const ndops_value& value);
  /// New handles to the list's arrays, which Java takes over if send() succeeds.
  Reply& handles(const ndops_list* list);
  Reply& handle(const ndops_array* array);
  /// The list's names and then its handles, for io.ndops.NDMap.
  Reply& named(const ndops_list* list);
  jlongArray send(JNIEnv* env);

 private:
  std::vector<int64_t> words_;
  std::vector<Owned<ndops_array>> arrays_;
};

std::size_t size_of(const ndops_list* list);

/// The whole of a function that returns the handles of a new list's arrays: `make` takes the place for the list.
template <class Make>
jlongArray new_handles(JNIEnv* env, const Make& make) noexcept {
  return guarded(env, [&] { return Reply().handles(owned<ndops_list>(make).get()).send(env); });
}

inline jlongArray send_named(JNIEnv* env, const ndops_list* list) { return Reply().named(list).send(env); }

}  // namespace ndops::jni
