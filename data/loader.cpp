#include "ndops/data/loader.h"

#include <unistd.h>

#include <chrono>

#include "data/batch_state.h"
#include "data/prefetcher.h"
#include "data/reader_parts.h"
#include "data/shuffle.h"

namespace ndops {
namespace {

constexpr int kMostThreads = 1024;

int64_t divide_up(int64_t count, int64_t parts) { return (count / parts) + (count % parts > 0 ? 1 : 0); }

int64_t count_batches(int64_t samples, const LoaderOptions& options) {
  require(options.batch_size > 0, "the batch size must be at least 1, not ", options.batch_size);
  require(options.last_batch != LastBatch::kRefuse || samples % options.batch_size == 0, samples,
          " samples leave a last batch of ", samples % options.batch_size, " at a batch size of ", options.batch_size,
          ", and short batches are refused");
  return options.last_batch == LastBatch::kDrop ? samples / options.batch_size : divide_up(samples, options.batch_size);
}

class Stopwatch {
 public:
  explicit Stopwatch(double& seconds) : seconds_(seconds) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  double& seconds_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

struct Loader::State {
  struct Place {
    Batch batch;
    Dims indices;
  };

  Place& place_of(int64_t batch) { return places[batch % std::ssize(places)]; }

  void fill(int64_t batch) {
    const std::uint64_t epoch_key = derive_key(options.seed, epoch);
    const Shuffle order(sample_count, derive_key(epoch_key, 0));
    const int64_t first = batch * options.batch_size;
    const int64_t global_rows = std::min(options.batch_size, sample_count - first);
    Place& place = place_of(batch);
    std::size_t rows = 0;
    for (int64_t row = options.rank; row < global_rows; row += options.processes)
      place.indices[rows++] = options.shuffle ? order[first + row] : first + row;
    place.batch.state_->fill(*reader, {place.indices.data(), rows}, options.is_training, derive_key(epoch_key, 1));
    place.batch.state_->global_rows = global_rows;
  }

  void take_back() {
    if (Batch::State* const batch = std::exchange(handed_out, nullptr)) batch->take_back();
  }

  /// A forked child has none of the threads, and may find their lock taken. It leaves all that alone.
  bool has_threads() {
    if (prefetcher && ::getpid() != process) {
      [[maybe_unused]] const Prefetcher* const abandoned = prefetcher.release();
    }
    return prefetcher != nullptr;
  }

  ReaderPtr reader;
  LoaderOptions options;
  int64_t sample_count = 0;
  int64_t batch_count = 0;
  std::vector<Place> places;

  int64_t epoch = 0;
  int64_t next_batch = 0;
  /// Nothing is read until the first `start` or `next`, which tells where.
  bool has_started = false;
  Batch::State* handed_out = nullptr;
  double seconds_waited = 0;

  pid_t process = ::getpid();
  /// Last, so that its threads end before what they use.
  std::unique_ptr<Prefetcher> prefetcher;
};

Loader::Loader(ReaderPtr reader, BatchLayout layout, const LoaderOptions& options) : state_(std::make_unique<State>()) {
  require(options.threads >= 0 && options.threads <= kMostThreads, "a loader's threads must number from 0 to ",
          kMostThreads, ", not ", options.threads);
  require(options.rank >= 0 && options.rank < options.processes, "rank ", options.rank, " is out of range for ",
          options.processes, " processes");
  State& state = *state_;
  state.sample_count = loaded(reader).sample_count();
  state.batch_count = count_batches(state.sample_count, options);
  state.reader = std::move(reader);
  state.options = options;

  // One batch is in use and one is ready while each thread fills another.
  const int64_t wanted = options.threads == 0 && options.device.is_cpu() ? 1 : options.threads + 2;
  const int64_t places = std::clamp<int64_t>(state.batch_count, 1, wanted);
  const int64_t capacity = divide_up(std::min(options.batch_size, state.sample_count), options.processes);
  if (!options.is_training) layout.transforms.clear();
  for (int64_t k = 0; k < places; ++k) {
    Batch batch(
        std::make_unique<Batch::State>(*state.reader, layout, capacity, options.device, options.bfloat16_inputs));
    state.places.push_back({std::move(batch), Dims::filled(capacity)});
  }
  const auto threads = static_cast<int>(std::min<int64_t>(options.threads, state.batch_count));
  if (threads > 0)
    state.prefetcher = std::make_unique<Prefetcher>(threads, places, [&state](int64_t batch) { state.fill(batch); });
}

Loader::~Loader() { state_->has_threads(); }

int64_t Loader::batches_per_epoch() const { return state_->batch_count; }
double Loader::seconds_waited() const { return state_->seconds_waited; }

void Loader::start(int64_t epoch, int64_t first_batch) {
  State& state = *state_;
  require(epoch >= 0, "the epoch must not be negative, but is ", epoch);
  require(first_batch >= 0 && first_batch <= state.batch_count, "batch ", first_batch,
          " is out of range for an epoch of ", state.batch_count, " batches");
  state.take_back();
  if (state.has_threads()) state.prefetcher->cancel();
  state.epoch = epoch;
  state.next_batch = first_batch;
  state.has_started = true;
  if (state.has_threads()) state.prefetcher->begin(first_batch, state.batch_count);
}

const Batch* Loader::next() {
  State& state = *state_;
  if (!state.has_started) start(0);
  state.take_back();
  if (state.next_batch == state.batch_count) return nullptr;
  const int64_t number = state.next_batch++;
  const Stopwatch stopwatch(state.seconds_waited);
  if (state.has_threads()) {
    state.prefetcher->take(number);
  } else {
    state.fill(number);
  }
  const Batch& batch = state.place_of(number).batch;
  state.handed_out = batch.state_.get();
  state.handed_out->hand_out();
  return &batch;
}

}  // namespace ndops
