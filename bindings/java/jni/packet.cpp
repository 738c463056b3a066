#include "packet.h"

#include <cstring>
#include <tuple>

namespace ndops::jni {

static_assert(std::endian::native == std::endian::little, "text is packed with its first byte lowest");

Packet::Packet(JNIEnv* env, jlongArray words) {
  require_stack_room();  // every op, run and step begins here
  const jsize length = length_of(env, words);
  if (length > std::ssize(few_)) many_.resize(length);
  int64_t* copy = many_.empty() ? few_.data() : many_.data();
  env->GetLongArrayRegion(words, 0, length, copy);
  unread_ = std::span(copy, length);
}

std::span<const int64_t> Packet::take(int64_t count) {
  if (static_cast<std::size_t>(count) > unread_.size()) fail_argument("the call's arguments end too soon");
  const std::span<const int64_t> taken = unread_.first(count);
  unread_ = unread_.subspan(count);
  return taken;
}

std::vector<const char*> Packet::texts() {
  std::vector<const char*> result(word());
  for (const char*& item : result) item = text();
  return result;
}

std::vector<ndops_keyword> Packet::keywords() {
  std::vector<ndops_keyword> result(word());
  for (auto& [name, value] : result) {
    name = text();
    const auto kind = static_cast<ndops_kind>(word());
    if (kind == NDOPS_KIND_STRING || kind == NDOPS_KIND_INTS || kind == NDOPS_KIND_FLOATS) {
      const std::span<const int64_t> words = longs();
      value = {kind, std::ssize(words), 0, words.data()};
    } else {
      value = value_of(kind, word());
    }
  }
  return result;
}

Owned<ndops_list> Packet::list() {
  Owned<ndops_list> result = owned<ndops_list>(ndops_list_create);
  append_to(result.get());
  return result;
}

void Packet::append_to(ndops_list* list) {
  const bool has_names = word() != 0;
  for (int64_t left = word(); left > 0; --left) {
    const char* name = has_names ? text() : nullptr;
    // The C API takes an empty name for none.
    if (has_names && *name == '\0') fail_argument("an array's name can't be empty");
    check(ndops_list_append(list, name, array_of(word())));
  }
}

Reply& Reply::word(int64_t word) {
  words_.push_back(word);
  return *this;
}

Reply& Reply::longs(const int64_t* values, std::size_t count) {
  this->count(count);
  words_.insert(words_.end(), values, values + count);
  return *this;
}

Reply& Reply::text(std::string_view text) {
  std::vector<int64_t> packed(text.size() / sizeof(int64_t) + 1);
  std::memcpy(packed.data(), text.data(), text.size());
  return longs(packed.data(), packed.size());
}

Reply& Reply::texts(const char* const* texts, std::size_t count) {
  this->count(count);
  for (const char* item : std::span(texts, count)) text(item);
  return *this;
}

Reply& Reply::value(const ndops_value& value) {
  word(value.kind);
  switch (value.kind) {
    case NDOPS_KIND_BOOL:
    case NDOPS_KIND_INT:
    case NDOPS_KIND_UINT:
    case NDOPS_KIND_DTYPE:
      return word(value.integer);
    case NDOPS_KIND_FLOAT:
      return real(value.real);
    case NDOPS_KIND_STRING:
      return text(static_cast<const char*>(value.data));
    case NDOPS_KIND_INTS:
      return longs(static_cast<const int64_t*>(value.data), value.integer);
    case NDOPS_KIND_FLOATS:
      word(value.integer);
      for (const double item : std::span(static_cast<const double*>(value.data), value.integer)) real(item);
      return *this;
    default:
      return *this;
  }
}

Reply& Reply::handles(const ndops_list* list) {
  const std::size_t size = size_of(list);
  for (std::size_t k = 0; k < size; ++k) {
    arrays_.push_back(owned<ndops_array>([&](ndops_array** out) { return ndops_list_get(list, k, out); }));
    word(handle_of(arrays_.back().get()));
  }
  return *this;
}

Reply& Reply::handle(const ndops_array* array) {
  arrays_.push_back(owned<ndops_array>([&](ndops_array** out) { return ndops_array_share(array, out); }));
  return word(handle_of(arrays_.back().get()));
}

jlongArray Reply::send(JNIEnv* env) {
  jlongArray result = to_java(env, words_);
  for (Owned<ndops_array>& array : arrays_) std::ignore = array.release();
  return result;
}

std::size_t size_of(const ndops_list* list) {
  std::size_t size = 0;
  check(ndops_list_size(list, &size));
  return size;
}

Reply& Reply::named(const ndops_list* list) {
  std::vector<const char*> names(size_of(list));
  for (std::size_t k = 0; k < names.size(); ++k) check(ndops_list_name(list, k, &names[k]));
  return texts(names.data(), names.size()).count(names.size()).handles(list);
}

}  // namespace ndops::jni
