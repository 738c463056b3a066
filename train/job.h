#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>

#include "ndops/array/device.h"
#include "train/transport.h"

namespace ndops {

/// This process's part in what a launcher has started. It lives until the process ends.
class Job {
 public:
  using Numbers = std::array<double, 4>;

  /// The first call loads the plug-in and waits for all processes. Throws if the plug-in can't be used.
  static Job& joined();

  /// Waits for all processes, and sums their numbers to the same bits in each. Throws unless all are at the same
  /// activity of the same trainer. Every exchange starts here, and so does leaving, so no process waits for what
  /// another will never send.
  Numbers meet(const char* activity, int trainer, const Numbers& own);

  /// Runs code in which the others count on this process. If it throws, or the process exits meanwhile, the job ends.
  template <class Body>
  decltype(auto) together(const Body& body) {
    const Engagement engagement(*this);
    try {
      return body();
    } catch (const std::exception& error) {
      end(error.what());
    } catch (...) {
      end("an exception of an unknown type");
    }
  }

  Transport& transport() { return *transport_; }
  /// NCCL for that device, or null if any process can't have it. All processes must ask.
  DeviceTransport* device_transport(Device device);
  /// Runs work that uses the transport after all earlier such work, on another thread if MPI allows that.
  std::future<void> in_background(std::function<void()> work);

 private:
  /// Takes turns with other threads that train. Throws if this process can't reach the others.
  class Engagement {
   public:
    explicit Engagement(Job& job);
    Engagement(const Engagement&) = delete;
    Engagement& operator=(const Engagement&) = delete;
    ~Engagement();

   private:
    Job& job_;
  };

  explicit Job(const MpiPlugin& plugin);
  std::future<void> post(std::function<void()> work);
  void serve();
  void leave();
  void at_exit(int status);
  /// The one place where the library prints and aborts: an exception would leave the other processes waiting.
  [[noreturn]] void end(std::string_view reason, int status = 1);

  int process_id_;
  Transport* transport_ = nullptr;
  DeviceTransport* nccl_ = nullptr;
  Device nccl_device_;

  std::recursive_mutex turn_;
  std::atomic<int> engagements_ = 0;
  std::atomic<bool> has_left_ = false;

  std::mutex queue_mutex_;
  std::condition_variable has_work_;
  std::deque<std::packaged_task<void()>> queue_;
};

}  // namespace ndops
