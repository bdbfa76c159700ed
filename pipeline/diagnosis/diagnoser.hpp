#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/diagnosis/sample_check.hpp"
#include "pipeline/diagnosis/sweep_meter.hpp"

namespace dechirp {

inline constexpr std::string_view kOppositeSign = "opposite_sign";

/// Holds what the checks have found wrong with a stream and its searches, and logs each fault once until it clears.
class Diagnoser {
 public:
  /// The history must outlive it. A thorough one has no real time to keep, and examines more of the stream.
  Diagnoser(const Stream& stream, const History& history, bool thorough);

  /// Takes an epoch's next samples.
  void add(std::int64_t epoch, std::span<const std::byte> bytes, const std::vector<SearchPlan>& searches);
  /// The sender has ended its stream.
  void end(const std::vector<SearchPlan>& searches);
  /// Those that stand, of the samples and of these searches.
  [[nodiscard]] std::vector<Diagnosis> diagnoses(const std::vector<SearchSettings>& searches) const;

  /// The rest is for each search's TrialCheck.
  void judge_trials(const SearchSettings& search, std::optional<Diagnosis> verdict);
  SweepMeter& meter() { return meter_; }
  /// The epoch's first sample from there on that has gone to the back end, or is next to, and is still held.
  [[nodiscard]] std::optional<std::int64_t> first_held(Place from) const;
  /// The stream time that a search must leave after measuring a window, where a lone live one would leave `live_s`.
  [[nodiscard]] double pause_s(double live_s, double window_s) const;

 private:
  struct TrialFault {
    Diagnosis diagnosis;
    /// Of the search that had it, which a reload may change.
    std::string own_keys;
    /// The samples received when it was last seen.
    std::int64_t seen_at = 0;
  };

  void note_sample_fault();

  Stream stream_;
  const History& history_;
  bool thorough_;
  SampleCheck sample_check_;
  SweepMeter meter_;
  std::size_t searches_ = 1;

  std::int64_t received_ = 0;
  /// The samples received before the latest stream, and before its latest epoch.
  std::int64_t stream_start_ = 0;
  std::int64_t epoch_start_ = 0;
  std::int64_t epoch_ = -1;
  /// Of the stream that is open; 0 between streams.
  std::int64_t longest_epoch_ = 0;

  /// The cause of the samples' fault that was last logged, until it clears.
  std::string logged_cause_;
  /// These two are by search.
  std::map<std::string, Diagnosis> too_short_;
  std::map<std::string, TrialFault> trial_faults_;
};

}  // namespace dechirp
