#pragma once

#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "pipeline/backend_choice.hpp"
#include "pipeline/bank_state.hpp"
#include "pipeline/history.hpp"
#include "pipeline/job_meter.hpp"
#include "pipeline/latency.hpp"

namespace dechirp {

/// What outlasts the epochs.
struct Tallies {
  JobMeter meter;
  /// May be null.
  Diagnoser* diagnoser = nullptr;
  std::uint64_t samples_processed = 0;
  std::uint64_t samples_dropped = 0;
  std::uint64_t samples_unpacked = 0;
  std::uint64_t samples_clipped = 0;
  LatencyHistogram latency{};
  /// By name.
  std::map<std::string, SearchTally> searches{};

  /// Counts and reports samples that will never be searched.
  void drop(ResultSink& sink, Place first, std::int64_t samples, const std::string& why) {
    samples_dropped += samples;
    sink.on_event(
        {.kind = Event::Kind::drop, .epoch = first.epoch, .index = first.index, .samples = samples, .detail = why});
  }
};

/// One epoch on its way through the back end: cuts it into jobs, fills its gaps, and hands out the results.
class EpochRun {
 public:
  /// `wanted` says for each bank whether to run it. Everything passed by reference must outlive the run.
  EpochRun(Epoch epoch, const std::vector<bool>& wanted, History& history, Compute& compute, ResultSink& sink,
           Tallies& tallies);

  /// Forgets the jobs in flight, whose back end has failed.
  void abandon();
  /// Goes on after `compute` has been replaced, with nothing in flight. The new back end is given again what it needs
  /// of the history. A search that is unchanged does not notice; one that is changed or new starts where the old left
  /// off.
  void resume(const std::vector<bool>& wanted);

  /// Starts or stops a bank of arrays.
  void want(std::size_t bank, bool wanted);
  [[nodiscard]] const Epoch& epoch() const { return epoch_; }
  /// The first sample that a search has yet to finish with.
  [[nodiscard]] std::int64_t settled() const { return std::min(std::max(settled_, first_index_), taken_end_); }

  /// Fills every free slot that it can. Once the epoch is `closed` and the history holds no more of it, missing
  /// samples complete the frames that are left.
  void submit(bool closed);
  /// Delivers the oldest job's results. Returns false if `patience` runs out first.
  bool collect(std::chrono::microseconds patience);
  /// The trial-samples in flight.
  [[nodiscard]] double work_in_flight() const;
  /// Just after `collect`: how many of the samples that have gone to the back end `resume` would need, or whoever
  /// looks `history` samples back from the start of the job whose detections have just come out.
  [[nodiscard]] std::int64_t samples_to_keep(std::int64_t history, bool may_resume) const;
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
  /// A bank's part in a job. A bank that is stopped meanwhile lives until its last job is back.
  struct Part {
    std::shared_ptr<BankState> state;
    std::int64_t first_frame = 0;
    /// Those that the job has completed, once it is back.
    std::span<const Span> spans{};
  };
  struct Undecided {
    std::int64_t end = 0;
    std::size_t bank = 0;
    const Span* span = nullptr;
  };
  struct Flight {
    std::vector<Part> parts;
    /// Empty when the job fills a gap.
    std::vector<Arrival> arrivals;
    /// After this job, no search needs a sample before this.
    std::int64_t settled = 0;
    JobRecord record;
  };

  [[nodiscard]] std::shared_ptr<BankState> make_state(std::size_t bank, std::int64_t from);
  void measure_reach();
  void replace_states(const std::vector<bool>& wanted);
  void rewind();
  bool submit_one(bool closed);
  void stage(std::int64_t limit, Flight& flight);
  bool cut_frames(Flight& flight);
  void size_jobs(const JobRecord& done);
  void settle(std::int64_t end);
  void deliver(Flight& flight, const JobResults& results);
  void measure_latency(Flight& flight, const Part& part);

  Epoch epoch_;
  History& history_;
  Compute& compute_;
  Tallies& tallies_;
  Timeline timeline_;
  EpochContext context_;
  /// One for each bank; null while it stands idle.
  std::vector<std::shared_ptr<BankState>> states_;
  /// By name, how far the searches that a reload removed had got, in case another brings them back.
  std::map<std::string, std::int64_t> removed_;
  /// Taken in turn, and reused so that a job allocates nothing.
  std::array<Flight, Backend::kSlots> flights_;
  std::uint64_t submitted_ = 0;
  std::uint64_t collected_ = 0;
  Job job_;
  std::vector<Undecided> undecided_;

  /// The next sample for the back end, and the end of the last that was not missing.
  std::int64_t position_ = -kNever;
  std::int64_t data_end_ = -kNever;
  std::int64_t settled_ = -kNever;
  /// The epoch's samples so far. Their end is past `data_end_` while some are being given again.
  std::int64_t first_index_;
  std::int64_t taken_end_;
  /// How far behind `settled_` a detection may still lie.
  std::int64_t look_back_ = 0;
  std::int64_t redo_samples_ = 0;
  /// The most in one job. A flood of peaks lowers it, so that the host is soon free again for its other duties.
  std::int64_t job_samples_ = kNever;
};

}  // namespace dechirp
