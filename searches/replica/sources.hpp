#pragma once

#include <filesystem>
#include <vector>

#include "config/settings.hpp"
#include "config/value.hpp"

namespace dechirp::replica {

/// A GPS L1 C/A code, 1 to 32.
struct GpsCode {
  int prn = 1;
};
/// A linear sweep between two offsets from the input's 0 Hz.
struct Sweep {
  double start_hz = 0;
  double stop_hz = 0;
  double duration_s = 0;
};
/// Which of the search's `waveforms` it is.
struct Recorded {
  std::size_t waveform = 0;
};
struct ReplicaSource {
  /// What detections call it: "gps-l1ca:12", "sweep:1000:15000:0.3", or a path as it was written.
  std::string name;
  std::variant<GpsCode, Sweep, Recorded> waveform;
};

/// Expands a `replicas` list, and adds its files to `waveforms`. Paths written in the file are relative to `folder`.
std::vector<ReplicaSource> read_replicas(const config::Value& list, const std::filesystem::path& folder,
                                         std::vector<RecordedWaveform>& waveforms);

}  // namespace dechirp::replica
