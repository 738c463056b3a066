#include "ops/array_list.h"

#include "array/array_access.h"
#include "array/pool.h"
#include "ndops/ops/lists.h"

namespace ndops {
namespace {

using detail::ArrayAccess;
using Link = std::shared_ptr<const void>;

constexpr int kBits = 3;
constexpr int64_t kLongest = std::numeric_limits<std::int32_t>::max();  // size_list gives an int32

using Node = std::array<Link, 1U << kBits>;

std::size_t branch_of(int64_t position, int height) { return (position >> (kBits * (height - 1))) % Node().size(); }
const Node& node_at(const Link& link) { return *static_cast<const Node*>(link.get()); }

Link with_element(const Link& link, int height, int64_t position, const NDArray& element) {
  if (height == 0) return make_pooled<NDArray>(element);
  Node node = link ? node_at(link) : Node();
  Link& child = node[branch_of(position, height)];
  child = with_element(child, height - 1, position, element);
  return make_pooled<Node>(std::move(node));
}

void walk(const Link& link, int height, int64_t prefix, const std::function<void(int64_t, const NDArray&)>& visit) {
  if (!link) return;
  if (height == 0) {
    visit(prefix, *static_cast<const NDArray*>(link.get()));
    return;
  }
  int64_t next = prefix << kBits;
  for (const Link& child : node_at(link)) walk(child, height - 1, next++, visit);
}

}  // namespace

ArrayList::ArrayList(int64_t size) : size_(size) {
  require(size >= 0 && size <= kLongest, "a list has from 0 to ", kLongest, " elements, not ", size);
}

const ArrayList& ArrayList::of(const NDArray& list) {
  require(is_list(list), "a list is expected, from create_list or another list op, but this is a plain array");
  return *static_cast<const ArrayList*>(ArrayAccess::origin(list)->list.get());
}

NDArray ArrayList::to_array() const {
  NDArray carrier = NDArray::scalar(size_);
  detail::Origin origin;
  origin.list = make_pooled<ArrayList>(*this);
  ArrayAccess::set_origin(carrier, make_pooled<detail::Origin>(std::move(origin)));
  return carrier;
}

int64_t ArrayList::position_of(int64_t index) const {
  require(index >= -size_ && index < size_, "index ", index, " is out of range for a list of ", size_);
  return index < 0 ? index + size_ : index;
}

const NDArray& ArrayList::at(int64_t index) const {
  const int64_t position = position_of(index);
  const void* found = position >> (kBits * height_) == 0 ? root_.get() : nullptr;
  for (int height = height_; height > 0 && found != nullptr; --height) {
    found = (*static_cast<const Node*>(found))[branch_of(position, height)].get();
  }
  require(found != nullptr, "element ", position, " of the list hasn't been written");
  return *static_cast<const NDArray*>(found);
}

void ArrayList::set(int64_t index, const NDArray& element) {
  require(index < kLongest, "index ", index, " is beyond the longest list, of ", kLongest);
  require(!is_list(element), "a list can't be an element of another");
  const int64_t position = index < 0 ? position_of(index) : index;
  for (; position >> (kBits * height_) != 0; ++height_) root_ = make_pooled<Node>(Node{root_});
  root_ = with_element(root_, height_, position, element);
  size_ = std::max(size_, position + 1);
}

void ArrayList::for_each(const std::function<void(int64_t, const NDArray&)>& visit) const {
  walk(root_, height_, 0, visit);
}

NDArray make_list(ArraySpan elements) {
  ArrayList list(std::ssize(elements));
  for (int64_t k = 0; k < list.size(); ++k) {
    if (elements[k].defined()) list.set(k, is_list(elements[k]) ? elements[k] : elements[k].dup());
  }
  return list.to_array();
}

bool is_list(const NDArray& array) {
  const detail::Origin* const origin = ArrayAccess::origin(array);
  return origin != nullptr && origin->list != nullptr;
}

Arrays list_elements(const NDArray& list) {
  const ArrayList& source = ArrayList::of(list);
  Arrays elements;
  for (int64_t k = 0; k < source.size(); ++k) elements.push_back(source.at(k).dup());
  return elements;
}

}  // namespace ndops
