#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "kernels/opencl/launcher.hpp"

namespace dechirp::opencl {

/// One launcher for several streams, each on a thread of its own. Their jobs queue up while the device is busy, and the
/// next round takes all that it has room for. There is no thread but theirs: of those that wait for results, one drives
/// the launcher for all, and the others sleep. After a fault, every stream's next call throws BackendError.
class SharedLauncher {
 public:
  SharedLauncher(const BackendPlan& plan, const OpenClOptions& options, std::uint32_t streams);

  [[nodiscard]] const Launcher& launcher() const { return launcher_; }
  [[nodiscard]] std::uint32_t streams() const { return seats_.size(); }
  [[nodiscard]] std::uint64_t rounds_finished() const { return rounds_finished_; }

  // As in Backend.
  [[nodiscard]] std::span<std::byte> free_slot(std::uint32_t stream) const;
  void submit(std::uint32_t stream, const Job& job);
  const JobResults* collect(std::uint32_t stream, std::chrono::microseconds patience);

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// A job's results, which outlast its round.
  class KeptResults {
   public:
    void keep(const JobResults& results);
    [[nodiscard]] const JobResults& get() const { return results_; }

   private:
    struct Arrays {
      std::vector<FrameReport> frames;
      std::vector<Peak> peaks;
      std::vector<float> rows;
      std::vector<float> profiles;
    };

    JobResults results_;
    std::vector<Arrays> arrays_;
  };

  /// One stream. Its jobs are counted as they pass each step.
  struct Seat {
    std::uint64_t submitted = 0;
    std::uint64_t launched = 0;
    std::uint64_t finished = 0;
    std::uint64_t collected = 0;
    std::array<Job, Backend::kSlots> jobs;
    std::array<KeptResults, Backend::kSlots> results;
    bool is_asleep = false;
    std::condition_variable wake;
  };

  /// Launches what waits, after collecting a round if there is any `patience`. It lets go of the lock meanwhile.
  void drive(Lock& lock, std::optional<std::chrono::microseconds> patience);
  void launch_queued(Lock& lock);
  void collect_round(Lock& lock, std::chrono::microseconds patience);
  /// Wakes a stream that will drive, if there is work and nobody does.
  void hand_over();

  std::atomic<std::uint64_t> rounds_finished_ = 0;
  std::mutex mutex_;
  std::vector<Seat> seats_;
  /// The stream of each job that is not yet launched, oldest first.
  std::deque<std::uint32_t> queue_;
  std::string failure_;
  /// The stream that set this has the rest to itself.
  bool is_driven_ = false;
  Launcher launcher_;
  std::array<std::vector<StreamJob>, Backend::kSlots> rounds_;
};

}  // namespace dechirp::opencl
