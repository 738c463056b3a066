#include "array/array_access.h"
#include "array/compute_alone.h"
#include "data/batch_state.h"
#include "data/convert.h"
#include "data/reader_parts.h"
#include "data/shuffle.h"
#include "ops/own_random_stream.h"

namespace ndops {
namespace {

using detail::ArrayAccess;

/// Raises the version. Whoever had taken the memory has lost the right to it.
std::byte* overwrite(const NDArray& array, Device device) {
  array.freeze();
  return ArrayAccess::buffer(array).acquire(device, Access::kOverwrite);
}

void apply_transforms(const std::vector<Transform>& transforms, const NDArray& sample, std::uint64_t sample_key) {
  // The result is then the same on whichever thread they run.
  const ComputeAlone alone;
  const DeviceScope on_host(Device{});
  for (std::size_t k = 0; k < transforms.size(); ++k) {
    const std::uint64_t key = derive_key(sample_key, k);
    const OwnRandomStream stream(static_cast<int64_t>(key), 0);
    transforms[k](sample, key);
  }
}

}  // namespace

Batch::State::State(const Reader& reader, BatchLayout layout, int64_t most_rows, Device target, bool bfloat16_inputs)
    : transforms(std::move(layout.transforms)), capacity(most_rows), device(target) {
  require(capacity >= 0, "a batch's capacity must not be negative, but is ", capacity);
  require(std::find(transforms.begin(), transforms.end(), nullptr) == transforms.end(), "a transform is empty");
  require(transforms.empty() || layout.input.source != Slot::Source::kNone,
          "transforms change the input slot, which has no source");
  const std::pair<const Slot&, const char*> slots[] = {
      {layout.input, "input"}, {layout.decoder, "decoder"}, {layout.target, "target"}};
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (slots[k].first.source == Slot::Source::kNone) continue;
    Part& part = parts[k].emplace(Part{SlotFiller(reader, slots[k].first, slots[k].second)});
    const ArraySpec& spec = part.filler.spec();
    const bool is_rounded = k == 0 && bfloat16_inputs && spec.dtype == kFloat32 && part.filler.may_be_rounded();
    if (is_rounded || (k == 0 && !transforms.empty())) sample = NDArray::empty(spec.shape, spec.dtype);
    const DataType dtype = is_rounded ? kBFloat16 : spec.dtype;
    const Dims shape = join({{capacity}, spec.shape});
    part.row_bytes = ShapeInfo(dtype, spec.shape).byte_size();
    part.on_host = device.is_cpu() ? NDArray::empty(shape, dtype) : NDArray::empty_pinned(shape, dtype, device);
    if (device.is_cpu()) continue;
    part.on_device = NDArray::empty(shape, dtype, Order::kC, device);
    part.device_memory = overwrite(part.on_device, device);
  }
  if (device.is_cpu()) return;
  channel = open_upload_channel(device);
  channel->follow_queue();  // a block's last owner may still have work queued on it
}

void Batch::State::fill_input(const Reader& reader, IntSpan sample_indices, std::uint64_t seed, std::byte* row) {
  Part& part = *parts[0];
  for (const int64_t index : sample_indices) {
    part.filler.fill(reader, index, overwrite(sample, Device{}));
    if (is_training && !transforms.empty()) apply_transforms(transforms, sample, derive_key(seed, index));
    convert_elements(sample.dtype(), sample.strided_data(), part.on_host.dtype(), row, sample.size());
    row += part.row_bytes;
  }
}

void Batch::State::fill(const Reader& reader, IntSpan sample_indices, bool for_training, std::uint64_t seed) {
  rows = global_rows = 0;
  const int64_t count = std::ssize(sample_indices);
  require(count <= capacity, "the batch has room for ", capacity, " samples, not for ", count);
  const int64_t available = reader.sample_count();
  for (const int64_t index : sample_indices) check_sample_index(index, available);
  is_training = for_training;
  if (channel) channel->wait_for_host_memory();
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (!parts[k]) continue;
    Part& part = *parts[k];
    part.filler.check_reader(reader);
    std::byte* const first = overwrite(part.on_host, Device{});
    if (k == 0 && sample.defined()) {
      fill_input(reader, sample_indices, seed, first);
    } else {
      for (int64_t row = 0; row < count; ++row)
        part.filler.fill(reader, sample_indices[row], first + (row * part.row_bytes));
    }
    if (channel && count * part.row_bytes > 0) channel->upload(part.device_memory, first, count * part.row_bytes);
  }
  rows = global_rows = count;
}

void Batch::State::hand_out() {
  if (!channel) return;
  channel->join_queue();
  const DeviceBackend::Ticket ticket = backend_of(device).mark(device.index);
  for (const std::optional<Part>& part : parts) {
    if (!part) continue;
    overwrite(part->on_device, device);
    ArrayAccess::buffer(part->on_device).queued(device, ticket, Access::kWrite);
  }
}

void Batch::State::take_back() {
  if (channel) channel->follow_queue();
}

NDArray Batch::State::filled_rows(std::size_t slot) const {
  if (!parts[slot]) return {};
  const NDArray& all = channel ? parts[slot]->on_device : parts[slot]->on_host;
  return ArrayAccess::view(all, ShapeInfo(all.dtype(), join({{rows}, parts[slot]->filler.spec().shape})));
}

Batch::Batch(const Reader& reader, BatchLayout layout, int64_t capacity)
    : state_(std::make_unique<State>(reader, std::move(layout), capacity, Device{}, false)) {}
Batch::Batch(std::unique_ptr<State> state) : state_(std::move(state)) {}
Batch::Batch(Batch&&) noexcept = default;
Batch& Batch::operator=(Batch&&) noexcept = default;
Batch::~Batch() = default;

void Batch::fill(const Reader& reader, IntSpan sample_indices, bool is_training, std::uint64_t seed) {
  state_->fill(reader, sample_indices, is_training, seed);
}

NDArray Batch::input() const { return state_->filled_rows(0); }
NDArray Batch::decoder() const { return state_->filled_rows(1); }
NDArray Batch::target() const { return state_->filled_rows(2); }
int64_t Batch::rows() const { return state_->rows; }
int64_t Batch::global_rows() const { return state_->global_rows; }
bool Batch::is_training() const { return state_->is_training; }

}  // namespace ndops
