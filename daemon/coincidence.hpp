#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <variant>

#include "config/settings.hpp"
#include "signal/result_sink.hpp"
#include "signal/status.hpp"

// A source on the sky is in few of a telescope's beams, and interference is in many.
namespace dechirp {

/// Where and when a stream found something.
struct Sighting {
  std::string stream;
  /// The epoch whose own times it has. Without one they are UTC.
  std::optional<std::int64_t> epoch;
  double start_s = 0;
  double end_s = 0;
  /// Both 0 if it has no edges in frequency.
  double low_hz = 0;
  double high_hz = 0;
};

/// What all the streams have found lately. Any thread may call it.
class Sightings {
 public:
  using Clock = std::chrono::steady_clock;

  void add(const std::string& search, const Sighting& sighting, Clock::time_point expiry);
  /// Whether that many streams have one that overlaps it, in time to within the window and in frequency.
  [[nodiscard]] bool is_common(const std::string& search, const Sighting& sighting, std::uint32_t min_streams,
                               double window_s) const;

 private:
  using ByStart = std::multimap<double, Sighting>;
  struct OfSearch {
    ByStart by_start;
    /// Oldest first.
    std::deque<std::pair<Clock::time_point, ByStart::iterator>> expiries;
    double longest_s = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, OfSearch> searches_;
  bool has_warned_of_clocks_ = false;
};

/// Holds one stream's detections and signals until the other streams have had time to report, and then passes on those
/// that are its own. Without [coincidence] it holds nothing.
class CoincidenceStage {
 public:
  using Clock = Sightings::Clock;

  CoincidenceStage(Sightings& sightings, ResultSink& next) : sightings_(sightings), next_(next) {}

  void configure(const Settings& settings);
  void add(Detection detection);
  void add(Signal signal);
  /// Decides those that are due by then.
  void release(Clock::time_point now);
  /// When the next is due.
  [[nodiscard]] std::optional<Clock::time_point> due() const;
  /// Counts its vetoes, and takes what it holds or has withheld off the detections published.
  void describe(Status& status) const;

 private:
  struct Held {
    Clock::time_point due;
    std::variant<Detection, Signal> result;
  };
  struct OfSearch {
    bool compared = false;
    /// It outlasts a reload that ends the comparing, for the detections that are still held.
    std::uint32_t min_streams = 0;
    bool keep_vetoed = false;
    std::uint64_t held = 0;
    std::uint64_t vetoed = 0;
    std::uint64_t withheld = 0;
    /// The epochs and indices of the latest that were vetoed.
    std::deque<std::pair<std::int64_t, std::int64_t>> recent{};
  };

  [[nodiscard]] Sighting sighting_of(const Detection& detection) const;
  void hold(std::variant<Detection, Signal> result);
  void decide(Detection& detection);
  void decide(const Signal& signal);

  Sightings& sightings_;
  ResultSink& next_;
  CoincidenceSettings rule_;
  double sample_rate_hz_ = 1;
  std::map<std::string, OfSearch> searches_;
  std::deque<Held> held_;
};

}  // namespace dechirp
