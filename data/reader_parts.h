#pragma once

#include <functional>

#include "ndops/data/reader.h"

namespace ndops {

inline void check_sample_index(int64_t index, int64_t count) {
  require(index >= 0 && index < count, "sample ", index, " is out of range for a reader of ", count, " samples");
}

/// A reader whose constructor does the loading. Its copies share their samples.
template <class Derived>
class LoadedReader : public Reader {
 public:
  void load() final {}
  ReaderPtr clone() const final { return std::make_shared<Derived>(static_cast<const Derived&>(*this)); }

 private:
  LoadedReader() = default;
  friend Derived;
};

/// Stands for the loaded reader that `make` gives on first use. If that throws, the next use tries again.
/// Throws if the readers that it is made of are nested too deeply, since using and releasing them recurses.
ReaderPtr deferred_reader(std::function<ReaderPtr()> make, std::span<const ReaderPtr> parts = {});

/// Throws if there is no reader.
const Reader& loaded(const ReaderPtr& reader);

}  // namespace ndops
