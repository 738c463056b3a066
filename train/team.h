#pragma once

#include "ndops/array/ndarray.h"
#include "train/job.h"

namespace ndops {

/// The processes that one Trainer trains with, which may be just this one. All of them make each of these calls, but
/// for the first four, and do so inside `together`.
class Team {
 public:
  /// Joins the job, if there is one and it is wanted.
  explicit Team(bool is_wanted);

  bool is_alone() const { return job_ == nullptr; }
  int rank() const { return is_alone() ? 0 : job_->transport().rank(); }
  int size() const { return is_alone() ? 1 : job_->transport().count(); }
  /// Only for a team of several.
  Job& job() const { return *job_; }

  /// As Job's.
  template <class Body>
  decltype(auto) together(const Body& body) const {
    if (is_alone()) return body();
    return job_->together(body);
  }
  Job::Numbers meet(const char* activity, const Job::Numbers& own = {}) const {
    return is_alone() ? own : job_->meet(activity, number_, own);
  }
  bool any(const char* activity, bool own) const { return meet(activity, {own ? 1.0 : 0.0})[0] > 0; }

  /// The first process's text, or a copy of its array on the device. Every array must have the same type and shape.
  std::string of_first(std::string own) const;
  NDArray of_first(const NDArray& own, Device device) const;
  /// Throws, with the first line that differs, unless every process has the first one's.
  void require_same(const char* activity, const std::string& lines) const;

  /// A GPU of this process's own in place of the first one, if all have asked for that.
  Device device_for(Device wanted) const;

 private:
  Job* job_ = nullptr;
  int number_ = 0;
};

}  // namespace ndops
