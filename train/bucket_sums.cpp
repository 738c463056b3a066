#include "train/bucket_sums.h"

#include "array/device_waits.h"
#include "ops/dispatch.h"
#include "ops/execution.h"
#include "ops/op_rules.h"
#include "train/job.h"

namespace ndops {

struct BucketSums::Bucket {
  Bucket(Job& its_job, Device its_device, DeviceTransport* its_nccl, std::size_t its_number, DataType its_dtype)
      : job(its_job), device(its_device), nccl(its_nccl), number(its_number), dtype(its_dtype) {}
  Bucket(const Bucket&) = delete;
  Bucket& operator=(const Bucket&) = delete;
  ~Bucket() {
    wait_keeping_errors(device, last_upload);
    if (pinned != nullptr) backend_of(device).pinned_allocator().release(pinned, bytes());
  }

  std::size_t bytes() const { return count * size_of(dtype); }

  void allocate() {
    memory.emplace(bytes(), device);
    if (!device.is_cpu() && nccl == nullptr) pinned = backend_of(device).pinned_allocator().allocate(bytes());
  }

  void begin(const KernelCall& call) {
    auto* const data = memory->as<std::byte>();
    std::byte* next = data;
    for (const ArrayView& array : call.inputs.first(members.size())) {
      const ShapeInfo dense(dtype, array.shape());
      copy_view({next, &dense}, array, device);
      next += dense.byte_size();
    }
    if (nccl != nullptr) return nccl->begin_sum(number, data, count, dtype == kFloat64, call.stream());
    DeviceBackend::Ticket arrival = 0;
    if (pinned != nullptr) {
      backend_of(device).download(device.index, pinned, data, bytes());
      arrival = backend_of(device).mark(device.index);
    }
    is_summed = job.in_background([this, data, arrival] {
      wait_for(device, arrival);
      job.transport().sum(pinned != nullptr ? pinned : data, count, dtype == kFloat64);
    });
  }

  void end(const KernelCall& call) {
    if (nccl != nullptr) {
      nccl->end_sum(number, call.stream());
    } else {
      is_summed.get();
    }
    const ArrayView& sums = call.outputs[0];
    if (pinned != nullptr) {
      last_upload = backend_of(device).upload(device.index, sums.data, pinned, bytes());
    } else {
      copy_view(sums, {memory->as<void>(), sums.info}, device);
    }
  }

  Job& job;
  Device device;
  DeviceTransport* nccl;
  std::size_t number;
  DataType dtype;
  std::vector<std::size_t> members;
  int64_t count = 0;

  /// A plan's own memory could be reused while the sum is under way.
  std::optional<Scratch> memory;
  void* pinned = nullptr;  ///< For an accelerator's sum that goes through the host.
  DeviceBackend::Ticket last_upload = 0;
  std::future<void> is_summed;
};

namespace {

using Bucket = BucketSums::Bucket;

Args args_for(const Bucket& bucket) { return {reinterpret_cast<int64_t>(&bucket)}; }
Bucket& bucket_in(const Args& args) { return *reinterpret_cast<Bucket*>(args[0].as_int()); }

/// Its argument is an address, so it isn't listed: no caller and no file can name it.
const DeclarableOp& make_bucket_op(const char* name, Rule<ArraySpecs> shapes, void (Bucket::*work)(const KernelCall&)) {
  OpSchema schema;
  schema.name = name;
  schema.tier = Tier::kPrimitive;
  schema.inputs = {{.name = "arrays", .arity = Arity::kMany}};
  schema.args = {{.name = "bucket", .kind = ArgKind::kInt}};
  schema.outputs = {"result"};
  auto rules = std::make_unique<detail::OpRules>();
  rules->shapes = std::move(shapes);
  rules->stateful = true;
  rules->constant_results = true;
  const auto run = [work](const KernelCall& call) { (bucket_in(call.args).*work)(call); };
  for (const DeviceKind kind : {DeviceKind::kCpu, DeviceKind::kCuda, DeviceKind::kCustom})
    register_kernel(name, kind, {.run = run, .strided_inputs = true, .runs_on_empty = true});
  return detail::make_op(std::move(schema), std::move(rules));
}

struct BucketOps {
  /// Takes the members and the token of the bucket before, if any, and gives a token, whose value means nothing.
  const DeclarableOp& begin = make_bucket_op("train.begin_sum", [] { return ArraySpec{kInt32, {}}; }, &Bucket::begin);
  /// Takes the last bucket's token, and gives the members' sums end to end.
  const DeclarableOp& end = make_bucket_op(
      "train.end_sum",
      [](const Call& call) { return ArraySpec{bucket_in(call.args).dtype, {bucket_in(call.args).count}}; },
      &Bucket::end);
};

const BucketOps& bucket_ops() {
  static const BucketOps ops;
  return ops;
}

}  // namespace

BucketSums::BucketSums(Job& job, Device device, std::vector<ArraySpec> specs, std::span<const std::size_t> order,
                       int64_t bucket_bytes)
    : specs_(std::move(specs)) {
  bucket_ops();  // registering a kernel outdates plans, so this comes before the first
  DeviceTransport* const nccl = job.device_transport(device);
  for (const std::size_t member : order) {
    const ArraySpec& spec = specs_[member];
    if (buckets_.empty() || buckets_.back()->dtype != spec.dtype ||
        std::cmp_greater_equal(buckets_.back()->bytes(), bucket_bytes)) {
      buckets_.push_back(std::make_unique<Bucket>(job, device, nccl, buckets_.size(), spec.dtype));
    }
    buckets_.back()->members.push_back(member);
    buckets_.back()->count += element_count(spec.shape);
  }
  for (const auto& bucket : buckets_) bucket->allocate();
}

BucketSums::~BucketSums() = default;

Arrays BucketSums::of(ArraySpan arrays) const {
  Arrays token;
  for (const auto& bucket : buckets_) {
    Arrays inputs;
    for (const std::size_t member : bucket->members) {
      require(arrays[member].spec() == specs_[member], "a sum over processes expects ", specs_[member], ", not ",
              arrays[member].spec());
      inputs.push_back(arrays[member]);
    }
    inputs.append(token);
    token = dispatch(bucket_ops().begin, inputs, args_for(*bucket));
  }
  Arrays sums = Arrays::filled(arrays.size());
  for (const auto& bucket : buckets_) {
    const NDArray all = dispatch(bucket_ops().end, token, args_for(*bucket))[0];
    int64_t first = 0;
    for (const std::size_t member : bucket->members) {
      const int64_t end = first + arrays[member].size();
      sums[member] = all(Slice{std::exchange(first, end), end}).reshape(specs_[member].shape);
    }
  }
  return sums;
}

}  // namespace ndops
