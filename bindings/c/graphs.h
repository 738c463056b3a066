#pragma once

#include <array>
#include <tuple>

#include "bindings/c/values.h"
#include "ndops/graph/graph.h"

// The handle of a graph, and what the functions on graphs share.

namespace ndops::c {

/// A graph's contents in C's form.
struct GraphTables;

}  // namespace ndops::c

struct ndops_graph : ndops::c::Handle<ndops::c::Tag::kGraph> {  // NOLINT(readability-identifier-naming)
  explicit ndops_graph(ndops::Graph source);
  ~ndops_graph();

  ndops::Graph graph;
  std::unique_ptr<ndops::c::GraphTables> tables;
};

namespace ndops::c {

inline const Graph& graph_of(const ndops_graph* handle) { return checked(handle, "graph").graph; }

Graph::Names names_of(const char* const* names, std::size_t count, const char* what);
/// A list in either of the forms that ndops_graph_run takes.
NamedArrays named_inputs(const Graph& graph, const ndops_list* inputs);

template <class Make>
ndops_status make_graph(ndops_graph** result, const Make& make) {
  return guarded([&] {
    ndops_graph*& out = given(result, "result");
    out = new ndops_graph(make());
  });
}

inline std::vector<const char*> texts_of(const std::vector<std::string>& strings) {
  std::vector<const char*> texts;
  texts.reserve(strings.size());
  for (const std::string& string : strings) texts.push_back(string.c_str());
  return texts;
}

/// Hands out items that live in a handle.
template <class T>
void show(const std::vector<T>& items, const T** first, std::size_t* count, const char* name) {
  std::tie(given(first, name), given(count, "count")) = std::pair(items.data(), items.size());
}

template <class T>
std::vector<const T*> addresses_of(const std::vector<T>& items) {
  std::vector<const T*> addresses;
  addresses.reserve(items.size());
  for (const T& item : items) addresses.push_back(&item);
  return addresses;
}

}  // namespace ndops::c
