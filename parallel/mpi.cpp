// libndops_mpi.so

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "train/transport.h"

namespace ndops {
namespace {

/// MPI counts in ints.
constexpr std::size_t kMostAtOnce = std::size_t{1} << 27U;

/// MPI's own waits spin, and would take a CPU from whichever thread or process is being waited for.
void wait_for(MPI_Request request) {
  using std::chrono::microseconds;
  const auto start = std::chrono::steady_clock::now();
  for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), is_done == 0;) {
    const auto waited = std::chrono::duration_cast<microseconds>(std::chrono::steady_clock::now() - start);
    if (waited < microseconds(500)) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min(waited / 32, microseconds(5000)));
    }
  }
}

bool is_started() {
  int flag = 0;
  MPI_Initialized(&flag);
  return flag != 0;
}

bool is_finalised() {
  int flag = 0;
  MPI_Finalized(&flag);
  return flag != 0;
}

class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(void (*before_finalising)()) : before_finalising_(before_finalising) {
    if (owns_mpi_) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &thread_level_);
    MPI_Query_thread(&thread_level_);
    MPI_Comm_dup(MPI_COMM_WORLD, &processes_);  // so that the program's own messages never meet these
    MPI_Comm_set_errhandler(processes_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(processes_, &rank_);
    MPI_Comm_size(processes_, &count_);

    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(processes_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &rank_on_machine_);
    MPI_Comm_free(&machine);

    // MPI_Finalize deletes the attributes of MPI_COMM_SELF first, while all of MPI still works.
    const auto on_deletion = [](MPI_Comm, int, void* self, void*) -> int {
      static_cast<MpiTransport*>(self)->before_finalising_();
      return MPI_SUCCESS;
    };
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_deletion, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, this);
  }

  int rank() const override { return rank_; }
  int count() const override { return count_; }
  int rank_on_machine() const override { return rank_on_machine_; }
  bool takes_any_thread() const override { return thread_level_ >= MPI_THREAD_SERIALIZED; }

  void gather(const void* own, void* all, int bytes) override {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, processes_, &request);
    wait_for(request);
  }

  void broadcast(void* data, std::size_t bytes) override {
    for (std::size_t done = 0; done < bytes; done += kMostAtOnce) {
      MPI_Bcast(static_cast<std::byte*>(data) + done, static_cast<int>(std::min(kMostAtOnce, bytes - done)), MPI_BYTE,
                0, processes_);
    }
  }

  void sum(void* data, std::size_t count, bool is_double) override {
    // The blocking sum has the better algorithms, but spins until the slowest process is there.
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(processes_, &request);
    wait_for(request);
    for (std::size_t done = 0; done < count; done += kMostAtOnce) {
      MPI_Allreduce(MPI_IN_PLACE, static_cast<std::byte*>(data) + (done * (is_double ? sizeof(double) : sizeof(float))),
                    static_cast<int>(std::min(kMostAtOnce, count - done)), is_double ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM,
                    processes_);
    }
  }

  void end_job(int status) override {
    if (!is_finalised()) MPI_Abort(MPI_COMM_WORLD, status);
  }

  void finish() override {
    if (owns_mpi_ && !is_finalised()) MPI_Finalize();
  }

 private:
  void (*before_finalising_)();
  bool owns_mpi_ = !is_started();
  int thread_level_ = MPI_THREAD_SINGLE;
  MPI_Comm processes_ = MPI_COMM_NULL;
  int rank_ = 0;
  int count_ = 1;
  int rank_on_machine_ = 0;
};

Transport* connect(void (*before_finalising)()) {
  return is_finalised() ? nullptr : new MpiTransport(before_finalising);
}

}  // namespace
}  // namespace ndops

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const ndops::MpiPlugin ndops_mpi_plugin = {ndops::kTransportVersion,
                                                                                     ndops::is_started, ndops::connect};
