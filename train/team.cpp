#include "train/team.h"

#include "array/array_access.h"
#include "ndops/train/processes.h"

namespace ndops {

Team::Team(bool is_wanted) {
  if (!is_wanted || process_count() == 1) return;
  static std::atomic<int> made = 0;
  job_ = &Job::joined();
  number_ = ++made;
}

std::string Team::of_first(std::string own) const {
  if (is_alone()) return own;
  std::size_t length = own.size();
  job_->transport().broadcast(&length, sizeof(length));
  own.resize(length);
  job_->transport().broadcast(own.data(), length);
  return own;
}

NDArray Team::of_first(const NDArray& own, Device device) const {
  const NDArray copy = NDArray::empty(own.shape(), own.dtype());
  std::byte* const bytes = detail::ArrayAccess::acquire(copy, Device{}, Access::kWrite);
  if (rank() == 0) own.read(bytes, copy.byte_size());
  if (!is_alone()) job_->transport().broadcast(bytes, copy.byte_size());
  return copy.to(device);
}

void Team::require_same(const char* activity, const std::string& lines) const {
  meet(activity);
  const std::string firsts = of_first(lines);
  if (firsts == lines) return;
  const std::string_view alike(lines.begin(), std::ranges::mismatch(lines, firsts).in1);
  const std::size_t start = alike.rfind('\n') + 1;  // 0 if there is none
  const auto line_of = [&](const std::string& all) { return all.substr(start, all.find('\n', start) - start); };
  fail("the processes differ: process 0 has ", line_of(firsts), ", but process ", rank(), " has ", line_of(lines));
}

Device Team::device_for(Device wanted) const {
  if (is_alone()) return wanted;
  return together([&] {
    if (any("makes a Trainer", wanted != Device{DeviceKind::kCuda, 0})) return wanted;
    return Device{wanted.kind, job_->transport().rank_on_machine() % backend_of(wanted).device_count()};
  });
}

}  // namespace ndops
