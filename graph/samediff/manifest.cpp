// A container's manifest, which is a map in Java's object serialization format. This reads the part of that format's
// grammar that a map of strings to pairs of numbers uses. It only decodes fields; no class is looked up.

#include <deque>

#include "graph/samediff/source.h"

namespace ndops::samediff {
namespace {

enum class Tag : std::uint8_t {
  kNull = 0x70,
  kReference = 0x71,
  kClass = 0x72,
  kObject = 0x73,
  kString = 0x74,
  kBlock = 0x77,
  kEndOfBlocks = 0x78,
  kLongBlock = 0x7A,
  kLongString = 0x7C,
};

constexpr std::uint64_t kMagicAndVersion = 0xACED0005;
constexpr std::uint64_t kFirstHandle = 0x7E0000;
constexpr unsigned kWritesItsOwnData = 1;
constexpr int kDeepest = 16;

/// A class, a string or an object.
struct Item {
  struct Field {
    char type;
    std::string name;
  };

  Tag tag = Tag::kNull;
  std::string text;
  // Of a class:
  std::vector<Field> fields;
  bool writes_its_own_data = false;
  const Item* base = nullptr;
  bool is_complete = false;
  // Of an object. A Long and a Pair have no other fields, and a map writes its keys and values itself.
  std::optional<int64_t> number;
  const Item* key = nullptr;
  const Item* value = nullptr;
  std::vector<const Item*> written;
};

/// Java writes a zero as two bytes, and a character beyond 16 bits as two surrogates of three bytes each.
std::string from_modified_utf8(Bytes bytes) {
  const auto at = [&](std::size_t k) { return k < bytes.size() ? std::to_integer<unsigned>(bytes[k]) : 0U; };
  std::string result;
  for (std::size_t k = 0; k < bytes.size(); ++k) {
    if (at(k) == 0xC0 && at(k + 1) == 0x80) {
      result += '\0';
      ++k;
    } else if (at(k) == 0xED && at(k + 1) >> 4U == 0xA && at(k + 3) == 0xED && at(k + 4) >> 4U == 0xB) {
      const auto ten_bits = [&](std::size_t first) { return ((at(first + 1) & 0xFU) << 6U) | (at(first + 2) & 0x3FU); };
      const unsigned code = 0x10000 + (ten_bits(k) << 10U) + ten_bits(k + 3);
      result += static_cast<char>(0xF0U | (code >> 18U));
      for (const unsigned shift : {12U, 6U, 0U}) result += static_cast<char>(0x80U | ((code >> shift) & 0x3FU));
      k += 5;
    } else {
      result += static_cast<char>(at(k));
    }
  }
  return result;
}

class Stream {
 public:
  explicit Stream(Bytes bytes) : rest_(bytes) {
    require(number(4) == kMagicAndVersion, "its manifest isn't a serialised Java object");
  }

  /// Null for Java's null.
  const Item* read(int depth = 0) { return read(static_cast<Tag>(number(1)), depth); }

 private:
  Bytes take(std::uint64_t count) {
    require(count <= rest_.size(), "its manifest is truncated");
    const Bytes taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }
  std::uint64_t number(int width) { return number_in(take(width), true); }
  std::string string(int width = 2) { return from_modified_utf8(take(number(width))); }

  Item& new_item(Tag tag) {
    Item& item = items_.emplace_back();
    item.tag = tag;
    return item;
  }

  const Item* read(Tag tag, int depth) {
    require(depth < kDeepest, "its manifest is nested too deeply");
    if (tag == Tag::kNull) return nullptr;
    if (tag == Tag::kClass) return read_class(depth);
    if (tag == Tag::kObject) return read_object(depth);
    if (tag == Tag::kReference) {
      const std::uint64_t handle = number(4) - kFirstHandle;
      require(handle < items_.size(), "its manifest refers to an object that it doesn't hold");
      return &items_[handle];
    }
    require(tag == Tag::kString || tag == Tag::kLongString, "its manifest holds the unexpected tag ",
            static_cast<int>(tag));
    Item& item = new_item(tag);
    item.text = string(tag == Tag::kString ? 2 : 8);
    return &item;
  }

  const Item* read_complete_class(int depth) {
    const Item* item = read(depth + 1);
    require(item == nullptr || item->is_complete, "its manifest has something else in a class's place");
    return item;
  }

  const Item* read_class(int depth) {
    Item& item = new_item(Tag::kClass);
    item.text = string();
    take(8);  // the class's version
    item.writes_its_own_data = (number(1) & kWritesItsOwnData) != 0;
    for (std::uint64_t left = number(2); left > 0; --left) {
      const auto type = static_cast<char>(number(1));
      item.fields.push_back({type, string()});
      if (type == 'L' || type == '[') read(depth + 1);
    }
    read_written(item, depth);
    item.base = read_complete_class(depth);
    item.is_complete = true;
    return &item;
  }

  const Item* read_object(int depth) {
    const Item* type = read_complete_class(depth);
    require(type != nullptr, "its manifest has an object of no class");
    Item& object = new_item(Tag::kObject);
    read_fields(object, *type, depth + 1);
    return &object;
  }

  void read_fields(Item& object, const Item& type, int depth) {
    require(depth < kDeepest, "its manifest is nested too deeply");
    if (type.base != nullptr) read_fields(object, *type.base, depth + 1);
    for (const auto& [kind, name] : type.fields) {
      if (kind == 'L' || kind == '[') {
        const Item* item = read(depth + 1);
        if (name == "key") object.key = item;
        if (name == "value") object.value = item;
      } else if (kind == 'J' || kind == 'D') {
        const auto bits = static_cast<int64_t>(number(8));
        if (kind == 'J' && name == "value") object.number = bits;
      } else if (kind == 'I' || kind == 'F') {
        take(4);
      } else {
        take(kind == 'S' || kind == 'C' ? 2 : 1);
      }
    }
    if (type.writes_its_own_data) read_written(object, depth);
  }

  void read_written(Item& owner, int depth) {
    for (auto tag = static_cast<Tag>(number(1)); tag != Tag::kEndOfBlocks; tag = static_cast<Tag>(number(1))) {
      if (tag == Tag::kBlock || tag == Tag::kLongBlock) {
        take(number(tag == Tag::kBlock ? 1 : 4));
      } else {
        owner.written.push_back(read(tag, depth + 1));
      }
    }
  }

  Bytes rest_;
  std::deque<Item> items_;  // in the order of their handles
};

int64_t long_in(const Item* item) {
  if (item == nullptr || !item->number) fail("its manifest has something else in a number's place");
  return *item->number;
}

}  // namespace

std::map<std::string, std::pair<int64_t, int64_t>> read_manifest(Bytes bytes) {
  Stream stream(bytes);
  const Item* map = stream.read();
  require(map != nullptr && map->tag == Tag::kObject && map->written.size() % 2 == 0, "its manifest isn't a map");
  std::map<std::string, std::pair<int64_t, int64_t>> blobs;
  for (std::size_t k = 0; k < map->written.size(); k += 2) {
    const Item* name = map->written[k];
    const Item* pair = map->written[k + 1];
    require(name != nullptr && pair != nullptr, "its manifest holds a null");
    const bool is_new = blobs.emplace(name->text, std::pair(long_in(pair->key), long_in(pair->value))).second;
    require(is_new, "its manifest lists '", name->text, "' twice");
  }
  return blobs;
}

}  // namespace ndops::samediff
