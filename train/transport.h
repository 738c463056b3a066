#pragma once

// All that the library and the plug-ins in parallel/ know of each other. They don't link to it.

#include <cstddef>

namespace ndops {

/// Rises with every change to this file.
inline constexpr int kTransportVersion = 1;

/// The processes of a job. All make the same calls in the same order, one at a time. A call that fails ends the job.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int count() const = 0;
  virtual int rank_on_machine() const = 0;
  /// False if the program has started MPI itself, for one thread only.
  virtual bool takes_any_thread() const = 0;

  /// Puts each process's bytes into `all`, by rank. Waiting long costs next to no CPU time.
  virtual void gather(const void* own, void* all, int bytes) = 0;
  /// From the first process.
  virtual void broadcast(void* data, std::size_t bytes) = 0;
  /// In place, of floats or doubles.
  virtual void sum(void* data, std::size_t count, bool is_double) = 0;

  virtual void end_job(int status) = 0;
  /// Finalises MPI, if the plug-in started it and the program hasn't finalised it.
  virtual void finish() = 0;
};

/// Sums arrays on one GPU with those of the other processes, beside the GPU's queue. It throws std::runtime_error.
class DeviceTransport {
 public:
  virtual ~DeviceTransport() = default;

  /// Sums in place, after all that is on `queue` now.
  virtual void begin_sum(std::size_t bucket, void* data, std::size_t count, bool is_double, void* queue) = 0;
  /// Makes what comes later on `queue` wait for that sum.
  virtual void end_sum(std::size_t bucket, void* queue) = 0;
};

/// What a plug-in exports, under the name ndops_mpi_plugin or ndops_nccl_plugin. What it makes is never destroyed.
struct MpiPlugin {
  int version;
  /// Whether the program has initialised MPI itself.
  bool (*is_started)();
  /// Null if MPI has been finalised. `before_finalising` runs when it is, whoever does it, and may use the transport.
  Transport* (*connect)(void (*before_finalising)());
};

struct NcclPlugin {
  int version;
  DeviceTransport* (*connect)(Transport& processes, int device);
};

}  // namespace ndops
