#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dechirp/config.hpp"
#include "dechirp/detection.hpp"
#include "dechirp/error.hpp"
#include "dechirp/profile.hpp"
#include "dechirp/signal.hpp"

namespace dechirp {

/// Of a block's first sample. A jump forward in `index` is a gap; a step back or a new frequency starts an epoch.
struct BlockHeader {
  std::optional<std::int64_t> index{};
  std::optional<std::int64_t> time_ns{};
  std::optional<double> center_frequency_hz{};
};

/// What a pipeline takes and runs on, and what became of its samples: received = processed + dropped + pending.
struct Report {
  std::string format;
  std::uint32_t channels = 1;
  std::string backend;
  std::string device;
  /// Those that are lost fell in gaps, and were never received.
  std::uint64_t samples_received = 0, samples_processed = 0, samples_dropped = 0, samples_pending = 0, samples_lost = 0;
  /// Found but not returned: the weakest peaks of full lists, and what `max_detections_per_s` withheld.
  std::uint64_t peaks_overflowed = 0, detections_capped = 0;
  /// Bright rows beyond the screen's budget, which were not searched. Any very strong signal causes some.
  std::uint64_t confirmations_skipped = 0;
  /// In each spectrum; 0 for the voltages of one band.
  std::uint32_t frequency_channels = 0;
  /// Ended early, because too many were open at once.
  std::uint64_t signals_cut_short = 0;
};

/// Searches samples in the caller's process, and makes the caller wait rather than drop any. One thread uses it at a
/// time. Wrong input throws InputError. Detections that an exception cut off are returned by the next call.
class __attribute__((visibility("default"))) Pipeline {
 public:
  /// With a recording, what that states of the stream outranks [input]. `keep_going` is called between steps of the
  /// work, on the caller's thread, and stops a call by throwing.
  explicit Pipeline(const ConfigOptions& config, const std::optional<std::string>& recording = {},
                    std::function<void()> keep_going = {});
  ~Pipeline();

  /// Takes whole samples in input.format, [sample][channel] or [sample][channel][frequency channel], and returns the
  /// detections that they complete.
  std::vector<Detection> push(std::span<const std::byte> samples, const BlockHeader& header = {});
  /// Searches the rest of the recording, if there is one, and all that is held. The next sample starts a new epoch.
  std::vector<Detection> end();
  /// The signals that the last `push` or `end` reported: those that ended, and every 5 s those that are still open.
  [[nodiscard]] const std::vector<Signal>& signals() const;
  /// The folded profiles since the last call, or the latest 1,024 of them.
  std::vector<Profile> take_profiles();
  [[nodiscard]] Report report() const;

 private:
  struct __attribute__((visibility("hidden"))) State;
  std::unique_ptr<State> state_;
};

/// All the detections in a recording, as `dechirp search` finds them.
inline std::vector<Detection> search(const ConfigOptions& config, const std::string& recording) {
  return Pipeline(config, recording).end();
}

/// All the signals in a recording, as `dechirp search --signals` finds them.
inline std::vector<Signal> find_signals(const ConfigOptions& config, const std::string& recording) {
  Pipeline pipeline(config, recording);
  pipeline.end();
  std::vector<Signal> signals = pipeline.signals();
  std::erase_if(signals, [](const Signal& signal) { return signal.open; });
  return signals;
}

}  // namespace dechirp
