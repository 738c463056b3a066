#pragma once

namespace ndops {

/// While it lives, this thread's ops leave the helper threads to others.
class ComputeAlone {
 public:
  ComputeAlone();
  ComputeAlone(const ComputeAlone&) = delete;
  ComputeAlone& operator=(const ComputeAlone&) = delete;
  ~ComputeAlone();

 private:
  bool outer_;
};

}  // namespace ndops
