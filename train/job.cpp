#include "train/job.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "array/launcher.h"
#include "array/plugin.h"
#include "ndops/array/error.h"

namespace ndops {
namespace {

Job* the_job = nullptr;

/// Null if there is a problem.
template <class Plugin>
const Plugin* load_plugin(const char* name, const char* variable, std::string& problem) {
  const std::filesystem::path path = plugin_path(variable, text("libndops_", name, ".so"));
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    problem = text("'", path.string(), "' doesn't exist");
  } else if (void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE); library == nullptr) {
    problem = text("can't be loaded: ", dlerror());
  } else {
    const auto* const plugin = static_cast<const Plugin*>(dlsym(library, text("ndops_", name, "_plugin").c_str()));
    if (plugin != nullptr && plugin->version == kTransportVersion) return plugin;
    problem = text("'", path.string(), "' is not one for this version of ndops");
  }
  return nullptr;
}

const MpiPlugin& mpi_plugin() {
  std::string problem;
  if (const auto* const plugin = load_plugin<MpiPlugin>("mpi", "NDOPS_MPI_PLUGIN", problem)) return *plugin;
  fail_with(ErrorCode::kNotFound, "this is one of ", launched().count,
            " processes, which need the MPI plug-in to train together, but the plug-in ", problem,
            "; build ndops where MPI is installed, or set NDOPS_DATA_PARALLEL=0 to let each train alone");
}

long seconds_to_start() {
  constexpr long kMost = 1'000'000'000;
  const char* const setting = std::getenv("NDOPS_START_SECONDS");
  const long seconds = setting != nullptr ? std::strtol(setting, nullptr, 10) : 0;
  return seconds > 0 ? std::min(seconds, kMost) : 600;
}

}  // namespace

Job& Job::joined() {
  static Job* const job = new Job(mpi_plugin());
  return *job;
}

Job::Job(const MpiPlugin& plugin) : process_id_(getpid()) {
  the_job = this;
  std::thread([this] { serve(); }).detach();
  const auto connect = [&] { transport_ = plugin.connect([] { the_job->leave(); }); };
  // MPI is to be finalised by the thread that initialised it, and this thread may be gone by then. A launcher doesn't
  // notice a process that has exited with status 0 before any began to initialise.
  if (plugin.is_started()) {
    connect();
  } else if (post(connect).wait_for(std::chrono::seconds(seconds_to_start())) != std::future_status::ready) {
    end(text("not every process has made its Trainer after ", seconds_to_start(),
             " s; one may have exited, or else raise NDOPS_START_SECONDS"));
  }
  if (transport_ == nullptr) end("the program has finalised MPI before training");
  if (transport_->count() != launched().count || transport_->rank() != launched().rank) {
    end(text("MPI takes it for process ", transport_->rank(), " of ", transport_->count(),
             "; the launcher and the plug-in must be of the same MPI"));
  }
  on_exit([](int status, void* job) { static_cast<Job*>(job)->at_exit(status); }, this);
}

Job::Engagement::Engagement(Job& job) : job_(job) {
  require(getpid() == job.process_id_, "a forked child can't train with its parent's job; set data_parallel to false");
  require(!job.has_left_, "MPI has been finalised, so the processes can't train together any more");
  job_.turn_.lock();
  ++job_.engagements_;
}

Job::Engagement::~Engagement() {
  --job_.engagements_;
  job_.turn_.unlock();
}

Job::Numbers Job::meet(const char* activity, int trainer, const Numbers& own) {
  struct Note {
    Numbers numbers;
    int trainer;
    std::array<char, 28> activity;
  };
  Note note{own, trainer, {}};
  std::string_view(activity).copy(note.activity.data(), note.activity.size() - 1);
  std::vector<Note> notes(transport_->count());
  transport_->gather(&note, notes.data(), sizeof(note));

  Numbers sums = {};
  const Note& first = notes[0];
  for (std::size_t rank = 0; rank < notes.size(); ++rank) {
    const Note& other = notes[rank];
    const bool is_alike = other.activity == first.activity;
    require(is_alike && other.trainer == first.trainer, "process 0 ", first.activity.data(), " while process ", rank,
            " ", other.activity.data(), is_alike ? " with another Trainer" : "",
            "; all must make the same calls in the same order, unless data_parallel is false");
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += other.numbers[k];
  }
  return sums;
}

DeviceTransport* Job::device_transport(Device device) {
  if (device.kind != DeviceKind::kCuda) return nullptr;
  std::string ignored;
  const NcclPlugin* const plugin =
      is_switched_off("NDOPS_NCCL") ? nullptr : load_plugin<NcclPlugin>("nccl", "NDOPS_NCCL_PLUGIN", ignored);
  const bool is_usable = plugin != nullptr && (nccl_ == nullptr || nccl_device_ == device);
  if (meet("starts NCCL", 0, {is_usable ? 0.0 : 1.0})[0] > 0) return nullptr;
  if (nccl_ == nullptr) nccl_ = plugin->connect(*transport_, device.index);
  nccl_device_ = device;
  return nccl_;
}

std::future<void> Job::in_background(std::function<void()> work) {
  if (transport_->takes_any_thread()) return post(std::move(work));
  work();
  return std::async(std::launch::deferred, [] {});
}

std::future<void> Job::post(std::function<void()> work) {
  // The work that follows a failed sum would be paired with that sum in the other processes.
  std::packaged_task<void()> task([this, run = std::move(work)] {
    try {
      run();
    } catch (const std::exception& error) {
      end(error.what());
    }
  });
  std::future<void> done = task.get_future();
  const std::lock_guard lock(queue_mutex_);
  queue_.push_back(std::move(task));
  has_work_.notify_one();
  return done;
}

void Job::serve() {
  for (;;) {
    std::unique_lock lock(queue_mutex_);
    has_work_.wait(lock, [&] { return !queue_.empty(); });
    std::packaged_task<void()> task = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    task();
  }
}

void Job::leave() {
  if (has_left_.exchange(true)) return;
  if (engagements_ > 0) end("it finalised MPI in the middle of training");
  try {
    meet("exits", 0, {});
  } catch (const std::exception& error) {
    end(error.what());
  }
}

void Job::at_exit(int status) {
  if (getpid() != process_id_ || has_left_) return;
  if (engagements_ > 0 || status != 0) {
    end(text("it exited with status ", status, engagements_ > 0 ? " in the middle of training" : ""),
        status % 256 != 0 ? status : 1);
  }
  std::fflush(stdout);  // the job may yet be ended while this process waits for the others
  in_background([this] { transport_->finish(); }).wait();
}

void Job::end(std::string_view reason, int status) {
  has_left_ = true;  // an MPI may abort by calling exit
  std::fflush(stdout);
  const std::string line =
      text("ndops: process ", launched().rank, " of ", launched().count, " ends the job: ", reason, "\n");
  std::fputs(line.c_str(), stderr);
  std::fflush(stderr);
  if (transport_ != nullptr) transport_->end_job(status);
  std::_Exit(status);
}

}  // namespace ndops
