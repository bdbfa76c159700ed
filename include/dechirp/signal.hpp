#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dechirp/detection.hpp"

namespace dechirp {

inline constexpr std::size_t kMaxTrackPoints = 256;

struct TrackPoint {
  double time_s = 0;
  double frequency_hz = 0;
};

/// The detections of one search that one emitter caused, joined. Members carry the names of their keys in JSON.
struct Signal {
  std::string search{};
  std::string stream = "input";
  /// Counts the signals of its search from 1, and stays the same from one report to the next.
  std::int64_t id = 0;
  /// "carrier", "chirp", "sweeps", "pulse", "match", or the name of its search's kind.
  std::string class_name{};
  /// It still lasts, and will be reported again.
  bool open = false;

  std::int64_t epoch = 0;
  /// Its first input sample, how many it takes up, and UTC at the first.
  std::int64_t index = 0;
  std::int64_t samples = 0;
  std::optional<std::int64_t> time_ns{};
  double start_s = 0;
  double duration_s = 0;
  /// The middle and the width of what it covers, on the sky.
  double frequency_hz = 0;
  double bandwidth_hz = 0;

  /// Of a carrier, a chirp or sweeps.
  std::optional<double> rate_hz_per_s{};
  /// Of what repeats.
  std::optional<double> period_s{};
  std::optional<std::int64_t> count{};

  /// Of its most significant detection.
  double snr_db = 0;
  double sigma = 0;
  double log10_p = 0;
  std::int64_t detections = 0;
  /// In order of time, and at most kMaxTrackPoints. That of sweeps has two points for each stretch that it shows, which
  /// are its ends. Empty if its search does not follow frequency.
  std::vector<TrackPoint> track{};
  /// What else its kind of search knows, such as "dm" or "cn0_db_hz".
  std::vector<std::pair<std::string, FieldValue>> values{};

  [[nodiscard]] double end_s() const { return start_s + duration_s; }
  [[nodiscard]] double low_hz() const { return frequency_hz - bandwidth_hz / 2; }
  [[nodiscard]] double high_hz() const { return frequency_hz + bandwidth_hz / 2; }
  /// Null if `values` lacks it.
  [[nodiscard]] const FieldValue* find(std::string_view name) const {
    for (const auto& [key, value] : values) {
      if (key == name) return &value;
    }
    return nullptr;
  }
};

}  // namespace dechirp
