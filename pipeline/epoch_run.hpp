#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <vector>

#include "pipeline/backend_choice.hpp"
#include "pipeline/history.hpp"
#include "pipeline/job_meter.hpp"
#include "pipeline/lane.hpp"
#include "pipeline/latency.hpp"

namespace dechirp {

/// What outlasts the epochs.
struct Tallies {
  JobMeter meter;
  std::uint64_t samples_processed = 0;
  std::uint64_t samples_unpacked = 0;
  std::uint64_t samples_clipped = 0;
  LatencyHistogram latency{};
  /// One for each bank; only the searches' are used.
  std::vector<SearchTally> banks{};
};

/// One epoch on its way through the back end: cuts it into jobs, fills its gaps, and hands out the results.
class EpochRun {
 public:
  /// `wanted` says for each bank whether to run it. Everything passed by reference must outlive the run.
  EpochRun(std::shared_ptr<const Epoch> epoch, const InputSettings& input, const std::vector<bool>& wanted,
           Compute& compute, ResultSink& sink, Tallies& tallies);

  /// Starts or stops a bank of arrays.
  void want(std::size_t bank, bool wanted);
  [[nodiscard]] const Epoch& epoch() const { return *epoch_; }

  /// Fills every free slot that it can. Once the epoch is `closed` and the history holds no more of it, missing
  /// samples complete the frames that are left.
  void submit(History& history, bool closed);
  /// Delivers the oldest job's results, unless `patience` runs out first.
  void collect(std::chrono::microseconds patience);
  [[nodiscard]] bool in_flight() const { return submitted_ != collected_; }
  /// Delivers what the readers were holding back.
  void flush();

 private:
  using TimePoint = std::chrono::steady_clock::time_point;

  /// When the samples before `end` had arrived.
  struct Arrival {
    std::int64_t end = 0;
    TimePoint time;
  };
  /// A bank's part in a job. A lane that is stopped meanwhile lives until its last job is back.
  struct Part {
    std::shared_ptr<Lane> lane;
    std::int64_t first_frame = 0;
  };
  struct Flight {
    std::vector<Part> parts;
    /// Empty when the job fills a gap.
    std::vector<Arrival> arrivals;
    /// After this job, no search needs a sample before this.
    std::int64_t settled = 0;
    JobRecord record;
  };

  bool submit_one(History& history, bool closed);
  void stage(History& history, std::int64_t limit, Flight& flight);
  bool cut_frames(Flight& flight);
  void deliver(Flight& flight, std::size_t bank, const BankResults& results);

  std::shared_ptr<const Epoch> epoch_;
  const InputSettings& input_;
  Compute& compute_;
  Tallies& tallies_;
  Timeline timeline_;
  EpochContext context_;
  /// One for each bank; null while it stands idle.
  std::vector<std::shared_ptr<Lane>> lanes_;
  /// Taken in turn, and reused so that a job allocates nothing.
  std::array<Flight, Backend::kSlots> flights_;
  std::uint64_t submitted_ = 0;
  std::uint64_t collected_ = 0;
  Job job_;

  /// The next sample for the back end, and the end of the last that was not missing.
  std::int64_t position_ = -kNever;
  std::int64_t data_end_ = -kNever;
  std::int64_t settled_ = -kNever;
  /// How far behind `settled_` a detection may still lie.
  std::int64_t look_back_ = 0;
};

}  // namespace dechirp
