#include "data/reader_parts.h"

#include <atomic>
#include <mutex>

namespace ndops {
namespace {

class DeferredReader final : public Reader {
 public:
  DeferredReader(std::function<ReaderPtr()> make, int depth) : shared_(std::make_shared<Shared>()), depth_(depth) {
    shared_->make = std::move(make);
  }

  int depth() const { return depth_; }

  void load() override { made(); }
  ReaderPtr clone() const override { return std::make_shared<DeferredReader>(*this); }
  int64_t sample_count() const override { return made().sample_count(); }
  ArraySpec sample_spec() const override { return made().sample_spec(); }
  int64_t class_count() const override { return made().class_count(); }
  std::vector<std::string> class_names() const override { return made().class_names(); }
  std::optional<Dims> response_shape() const override { return made().response_shape(); }
  void fetch_datum(int64_t index, DataType dtype, void* destination) const override {
    made().fetch_datum(index, dtype, destination);
  }
  int64_t fetch_label(int64_t index) const override { return made().fetch_label(index); }
  void fetch_response(int64_t index, DataType dtype, void* destination) const override {
    made().fetch_response(index, dtype, destination);
  }

 private:
  struct Shared {
    std::function<ReaderPtr()> make;
    ReaderPtr reader;
    std::atomic<bool> is_made{false};
    std::mutex mutex;
  };

  const Reader& made() const {
    if (!shared_->is_made.load(std::memory_order_acquire)) {
      const std::lock_guard lock(shared_->mutex);
      if (!shared_->reader) shared_->reader = shared_->make();
      shared_->make = nullptr;
      shared_->is_made.store(true, std::memory_order_release);
    }
    return *shared_->reader;
  }

  std::shared_ptr<Shared> shared_;
  int depth_;
};

}  // namespace

ReaderPtr deferred_reader(std::function<ReaderPtr()> make, std::span<const ReaderPtr> parts) {
  constexpr int kDeepest = 256;
  int depth = 0;
  for (const ReaderPtr& part : parts) {
    const auto* const deferred = dynamic_cast<const DeferredReader*>(part.get());
    depth = std::max(depth, 1 + (deferred != nullptr ? deferred->depth() : 0));
  }
  require(depth <= kDeepest, "readers are nested more than ", kDeepest, " deep; merge many in one call");
  return std::make_shared<DeferredReader>(std::move(make), depth);
}

const Reader& loaded(const ReaderPtr& reader) {
  require(reader != nullptr, "the reader is null");
  reader->load();
  return *reader;
}

}  // namespace ndops
