#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "signal/packet_counts.hpp"
#include "signal/stream.hpp"

namespace dechirp {

inline constexpr std::array kLatencyBoundsUs{50.0, 100.0, 250.0, 500.0, 1e3, 2.5e3, 5e3, 1e4, 2.5e4, 1e5, 2.5e5, 1e6};

/// In microseconds.
struct LatencySummary {
  double p50 = 0;
  double p99 = 0;
  double p999 = 0;
  double max = 0;
  std::uint64_t count = 0;
  double sum = 0;
  /// How many were at most each of kLatencyBoundsUs.
  std::array<std::uint64_t, kLatencyBoundsUs.size()> at_most{};
};

/// What a latency is made of, in order.
inline constexpr std::array kStageNames{"waiting", "staging", "upload", "kernels", "download", "publishing"};

struct Load {
  /// The share of the time in which kernels ran.
  double device_busy_fraction = 0;
  /// Seconds of stream for each second with a job in hand; 0 while nothing arrives.
  double headroom = 0;
};

struct ComparisonStatus {
  std::uint64_t frames = 0;
  /// The largest difference in one cell, over the strongest cell of its frame.
  double max_error = 0;
  /// The back end's trial-samples a second, over those of one CPU thread.
  double speed_ratio = 0;
  /// Frames of screened searches in which the CPU found a clear peak, and those in which the search had none like it.
  std::uint64_t screen_checked = 0;
  std::uint64_t screen_missed = 0;
};

/// What a search covers, for the headers of stored files.
struct SearchGrid {
  double min_trial = 0;
  double max_trial = 0;
  double span_s = 0;
  /// From one of a span's frames or spectra to the next, and from one of their frequencies to the next.
  double step_s = 0;
  double bin_hz = 0;
};

struct SearchStatus {
  std::string name;
  std::uint64_t frames = 0;
  std::uint64_t detections = 0;
  /// Withheld by `max_detections_per_s`.
  std::uint64_t detections_capped = 0;
  /// The weakest peaks of lists that were full.
  std::uint64_t peaks_overflowed = 0;
  /// Rows that the screen found bright, and had no budget left to confirm.
  std::uint64_t confirmations_skipped = 0;
  /// Of the samples searched, as impulses.
  double blanked_fraction = 0;
  /// Of the frequency bins searched, for their kurtosis.
  double kurtosis_blanked_fraction = 0;
  /// Of the times and frequencies searched, as interference.
  double excised_fraction = 0;
  /// How much stronger a signal must now be than on the quiet noise floor.
  double sensitivity_loss_db = 0;
  /// Signals of the wrong shape, for each reason that has occurred.
  std::map<std::string, std::uint64_t> vetoed{};
  SearchGrid grid{};
  /// Those reported so far, open or ended, and those that were ended early to make room for others.
  std::uint64_t signals = 0;
  std::uint64_t signals_cut_short = 0;
};

struct Rejection {
  /// Empty if it is unknown.
  std::string sender;
  std::string cause;
};

/// A likely mistake in the input or in a search's settings.
struct Diagnosis {
  /// For programs, such as "wrong_format".
  std::string cause{};
  /// One line for people, with the remedy.
  std::string message{};
  /// Empty if it concerns the samples.
  std::string search{};
};

/// Everything counts from start-up. Received = processed + dropped + pending.
struct Status {
  /// "opencl", "cpu" or "reference".
  std::string backend;
  std::string device;
  std::int64_t epoch = 0;
  std::uint64_t samples_received = 0;
  std::uint64_t samples_processed = 0;
  std::uint64_t samples_dropped = 0;
  std::uint64_t samples_pending = 0;
  /// In gaps: they never arrived.
  std::uint64_t samples_lost = 0;
  /// Of the samples searched, those at either end of an integer format's range.
  double clipped_fraction = 0;
  LatencySummary latency_us;
  std::vector<SearchStatus> searches;
  /// Of the timed jobs.
  std::array<LatencySummary, kStageNames.size()> stages_us{};
  /// Of the last second or two.
  Load load{};
  /// Those of the back end and the history together.
  std::size_t buffer_bytes = 0;
  /// With `compute.compare`.
  std::optional<ComparisonStatus> compare{};

  /// The index that the stream has reached.
  std::int64_t index = 0;
  /// False while samples wait and the searches make no progress. Silence, drops and the fallback are not ill health.
  bool healthy = true;
  /// The CPU is standing in for a device that failed.
  bool on_fallback = false;
  std::uint64_t failovers = 0;
  std::uint64_t reloads = 0;
  /// Those that stand now.
  std::vector<Diagnosis> diagnoses{};
  /// As it is configured.
  Stream input{};

  /// The service fills in the rest.
  std::uint64_t messages_rejected = 0;
  std::optional<Rejection> last_rejection{};
  /// Of a UDP input.
  std::optional<PacketCounts> packets{};
  bool input_silent = false;
  std::uint64_t dumps_written = 0;
  std::uint64_t dumps_failed = 0;
  double uptime_s = 0;
  /// Those that wait to be compared with other streams'.
  std::uint64_t detections_held = 0;

  /// Of one stream of a service: its name, where its senders reach it, its place in `dechirp devices` if it was given
  /// one, and why it has stopped if it has.
  std::string name{};
  std::string endpoint{};
  std::optional<std::uint32_t> device_index{};
  std::string error{};
  /// Of a service, whose other members are their totals.
  std::vector<Status> streams{};
};

/// What a pipeline was built with.
struct Footprint {
  std::size_t backend_bytes = 0;
  std::size_t history_bytes = 0;
  /// The most samples in one job.
  std::uint32_t slot_samples = 0;
  /// How the back end computes each bank, in the order of plan_searches.
  std::vector<std::string> methods{};
};

}  // namespace dechirp
