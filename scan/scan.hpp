#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dechirp/signal.hpp"
#include "io/source.hpp"
#include "scan/waterfall.hpp"

// Finding the chirps and carriers in a recording, with no configuration.
namespace dechirp {

/// A signal, and what a search for it must try.
struct Finding {
  Signal signal;
  /// The longest that one straight line follows it for.
  double coherent_s = 0;
  double min_rate_hz_per_s = 0;
  double max_rate_hz_per_s = 0;
};

/// Each is called on the thread that called `scan_source`, and may stop the scan by throwing.
struct ScanListener {
  /// The stream, as it will be read.
  std::function<void(const Stream&)> on_start = [](const Stream&) {};
  /// A signal has ended.
  std::function<void(const Finding&)> on_signal = [](const Finding&) {};
  /// So many more samples have been scanned. The function gives the signals that have not ended.
  std::function<void(std::int64_t, const std::function<std::vector<Signal>()>&)> on_progress = [](auto, auto&) {};
  /// Asked many times a second. Once it is false, the scan ends with what it has.
  std::function<bool()> keep_going = [] { return true; };
};

struct ScanSettings {
  /// About in proportion to the time that the scan takes.
  double effort = 1;
  /// 0 means all cores.
  std::uint32_t threads = 0;
  /// Its I and Q may really be the two channels of a sound.
  bool may_be_stereo = false;
  bool draws_waterfall = false;
};

/// Where the scan's samples lie in the input.
struct ScanAxes {
  /// Input samples to one of the scan's, and how many of those there are in a second.
  int decimation = 1;
  double sample_rate_hz = 0;
  /// On the sky.
  double middle_hz = 0;
  /// The input's index at the scan's time 0.
  std::int64_t first_index = 0;
};

struct ScanReport {
  /// As it was read, which for a sound is not as the source has it.
  Stream stream;
  /// Of the first tuning, as is the waterfall.
  ScanAxes axes;
  std::optional<scan::Waterfall> waterfall;
  std::int64_t samples = 0;
  bool stopped = false;
  std::uint32_t threads = 0;
};

/// Whether a file of this kind leaves it open that its two channels are a sound's.
inline bool may_be_stereo(const std::string& kind, const StreamClaims& claims) {
  return (kind == "WAV" || kind == "RF64") && !claims.forced.format;
}
inline constexpr const char* kStereoNotice =
    "the spectrum is its own mirror image, so the two channels are read as real audio";

/// Throws InputError for a source that holds spectra or has no sample rate, and for an effort out of range.
void check_scan(const SourceInfo& source, const ScanSettings& settings);

ScanReport scan_source(Source& source, const ScanSettings& settings, const ScanListener& listener);

/// A sentence on the weakest, shortest, longest and fastest chirps that the scan would have found.
std::string describe_reach(const ScanReport& report, const ScanSettings& settings);

}  // namespace dechirp
