#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/plan.hpp"

namespace dechirp {

struct ChainResults;

/// The trials [first, first + count).
struct TrialBlock {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

/// Lets the self-test run any bank's own kernels on little work, and find peaks in plain noise.
struct Rehearsal {
  /// Only these are searched, in place of a screen's choice, and only their rows are returned. Rising.
  std::vector<TrialBlock> trials{};
  /// The bank's widths, with other thresholds.
  std::vector<Boxcar> boxcars{};
  /// The span that follows a restart begins with this many missing frames, which no job holds, and is then the last.
  std::uint32_t absent_frames = 0;
  /// A chain heeds this alone, and divides its thresholds by it.
  float leniency = 1;

  [[nodiscard]] std::uint32_t trial_count() const {
    std::uint32_t count = 0;
    for (const TrialBlock& block : trials) count += block.count;
    return count;
  }
};

/// What one job asks of one bank. Positions may be negative, and address rings of the latest samples.
struct BankJob {
  /// First forget the noise estimate and any frames of an unfinished span.
  bool restart = false;
  /// With a tuner or a channeliser, the outputs to make before cutting frames.
  std::int64_t first_tuned = 0;
  std::uint32_t tuned = 0;
  /// Frames start at `first_sample + i * hop`, in samples after tuning. They join those of an unfinished span, and
  /// each `integrate` of them are searched as one.
  std::int64_t first_sample = 0;
  std::uint32_t frames = 0;
  /// Null in service. Otherwise the same from one restart to the next.
  std::shared_ptr<const Rehearsal> rehearsal{};
  /// Whether anybody takes the power arrays that a chain can return beside its peaks.
  bool wants_arrays = false;
};

/// Stores the input samples [position, position + samples), then works on each bank.
struct Job {
  std::int64_t position = 0;
  std::uint32_t samples = 0;
  /// The samples are missing, and the slot is not read.
  bool missing = false;
  /// One for each bank.
  std::vector<BankJob> banks{};
  /// Asks for the device's times, which may slow the job a little.
  bool timed = false;
};

/// How conditioning went for one input of one frame. Without conditioning only `valid_samples` is set.
struct FrameReport {
  /// Neither missing nor blanked.
  std::uint32_t valid_samples = 0;
  std::uint32_t blanked_samples = 0;
  std::uint32_t blanked_bins = 0;
  /// How many whole frames the noise estimate rests on. With 0 there is none, and the frame is searched as zeros.
  float evidence = 0;
  /// The bandpass' mean, in the input's own power, and how many times that the noise of this frame's cells is in
  /// effect, given what excision takes of a signal.
  float noise_floor = 0;
  float noise_ratio = 1;
  /// The share of its times and frequencies that excision turned down.
  float excised = 0;
  /// The power of the mean that was removed.
  float dc_power = 0;
};

/// One position of a boxcar, its window, that stands out in a row. See kernels/host/peak_finder.hpp.
struct Peak {
  /// Counts the spans that this job completed.
  std::uint32_t span = 0;
  std::uint32_t trial = 0;
  /// The window is the cells [cell, cell + width).
  std::uint32_t cell = 0;
  std::uint32_t width = 0;
  float sum = 0;
  /// The mean cell among the reference cells on each side.
  float reference_before = 0;
  float reference_after = 0;
  /// The window's strongest cell, and the cells beside that one; 0 beyond the ends of a row that does not wrap.
  std::uint32_t maximum_cell = 0;
  float maximum = 0;
  float maximum_before = 0;
  float maximum_after = 0;
  /// The window's centre of power, counted from `cell`.
  float centroid = 0;
  /// The least that the mean cell around it can be, where that is measured; else 0.
  float background = 0;
};

struct BankResults {
  /// [frame][channel], for the job's frames.
  std::span<const FrameReport> frames{};
  /// In any order.
  std::span<const Peak> peaks{};
  /// Peaks beyond each row's `row_peaks`.
  std::uint64_t peaks_overflowed = 0;
  /// [span][trial][cell], from a bank that returns rows.
  std::span<const float> rows{};
  /// Rows on bright lines that were beyond a screen's budget.
  std::uint64_t confirmations_skipped = 0;
  /// [frame][channel][kProfileParts], from a bank that returns them: the power of an excised frame against time, before
  /// any trial, in units of its noise. It is 1 where samples are missing, and undefined for a frame with no evidence.
  std::span<const float> profiles{};
  /// From a chain, in place of all the above.
  const ChainResults* chain = nullptr;
};

/// When a device worked on a job, on the host's clock.
struct DeviceTimes {
  std::chrono::steady_clock::time_point upload_start;
  std::chrono::steady_clock::time_point upload_end;
  std::chrono::steady_clock::time_point kernels_start;
  std::chrono::steady_clock::time_point kernels_end;
  std::chrono::steady_clock::time_point download_end;
};

struct JobResults {
  /// Over all inputs.
  std::uint64_t clipped_samples = 0;
  std::vector<BankResults> banks{};
  /// Of a timed job, from a back end with a device.
  std::optional<DeviceTimes> times{};
};

/// A device or its driver is absent, failed, or gave a wrong answer.
class BackendError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs jobs in order, up to kSlots at a time, for one calling thread. It is built from a BackendPlan, with every
/// buffer, kernel and transform that it will ever use. Any call may throw BackendError, after which it is only fit to
/// be destroyed. Each may be built, run and destroyed on a thread of its own.
class Backend {
 public:
  static constexpr std::size_t kSlots = 2;

  virtual ~Backend() = default;

  /// "opencl", "cpu" or "reference".
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::string device() const = 0;
  /// How a bank is computed, such as "fused" or "general (FFTW)".
  [[nodiscard]] virtual std::string method(std::size_t bank) const = 0;
  /// Of the buffers it holds, on the host and the device together.
  [[nodiscard]] virtual std::size_t memory_bytes() const = 0;

  /// Where the next job's samples go, in the wire format. Only while fewer than kSlots jobs are uncollected.
  virtual std::span<std::byte> free_slot() = 0;
  /// Hands that slot over, and returns without waiting for the work.
  virtual void submit(const Job& job) = 0;
  /// The oldest uncollected job's results, or null if `patience` runs out first. They last until the next `submit`
  /// or `collect`.
  virtual const JobResults* collect(std::chrono::microseconds patience) = 0;
  /// Grows as the device finishes other streams' jobs, which this one's may be waiting behind.
  [[nodiscard]] virtual std::uint64_t others_served() const { return 0; }
  /// Says that a job is expected soon. It changes no result, and leaves any fault for that job to find.
  virtual void keep_warm() noexcept {}
};

}  // namespace dechirp
