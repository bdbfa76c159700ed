#include "pipeline/diagnosis/trial_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace dechirp {
namespace {

constexpr double kVerdictIntervalS = 2;
/// Values of all inputs in a window, which bounds the time that one measurement takes.
constexpr double kMostWindowValues = 16384;
constexpr std::uint32_t kLeastWindow = 128;
/// Seconds of a live stream between measurements, for each search. The patrol's is out of step with whole seconds.
constexpr double kLivePatrolS = 0.37;
constexpr double kLiveMeasurementS = 1;
/// A carrier is detected in every frame, and measuring each would cost more than a small search does.
constexpr double kLeastWindowsApart = 16;
/// A sweep that is further out than this many times the edge is another sort of signal.
constexpr double kFarthestBeyond = 32;
/// A law is only roughly linear, so this much is allowed in naming a sweep as outside the range, or its opposite
/// inside.
constexpr double kRoughly = 0.15;

bool samples_a_range(const SearchPlan& plan) {
  const std::vector<double>& trials = plan.trials;
  if (std::holds_alternative<TrialGrid>(plan.settings.trials)) return trials.size() >= 3;
  if (trials.size() < 5) return false;
  const double step = trials[1] - trials[0];
  const auto is_uneven = [step](double a, double b) { return std::abs(b - a - step) > 0.01 * step; };
  return std::ranges::adjacent_find(trials, is_uneven) == trials.end();
}

}  // namespace

TrialCheck::TrialCheck(const SearchPlan& plan, std::int64_t epoch, Diagnoser& diagnoser)
    : plan_(plan),
      epoch_(epoch),
      diagnoser_(diagnoser),
      law_(plan.bank.chain ? std::nullopt : coherent_search(plan).sweep_law(plan)),
      is_range_(dynamic_cast<const CoherentSearch*>(plan.settings.search.get()) != nullptr && samples_a_range(plan)) {
  if (!law_) return;
  const double rate_hz = plan.stream.sample_rate_hz;
  const double crossing_s = (plan.passband.high_hz - plan.passband.low_hz) / law_->typical_hz_per_s;
  const double fitting = 1.5 * std::min(law_->duration_s, crossing_s) * rate_hz;
  window_.samples =
      std::bit_floor(static_cast<std::uint32_t>(std::fmin(fitting, kMostWindowValues / plan.stream.channels)));
  if (window_.samples < kLeastWindow) {
    law_.reset();
    return;
  }
  // A long lag resolves slow sweeps, and a short one keeps fast ones from aliasing.
  const double rate = law_->typical_hz_per_s / (rate_hz * rate_hz);
  window_.lag = static_cast<std::uint32_t>(
      std::clamp(1 / (kFarthestBeyond * rate), window_.samples / 16.0, window_.samples / 4.0));
  patrols_ = rate * window_.samples * window_.samples >= SweepMeter::kLeastSweptBins &&
             !(covers(-law_->min, kRoughly) && covers(-law_->max, kRoughly));
}

void TrialCheck::operator()(const std::vector<Detection>& detections, double settled_s) {
  if (is_range_ || patrols_) {
    for (const Detection& detection : detections) consider(detection);
  }
  const bool is_last = std::isinf(settled_s);
  if (patrols_) patrol(settled_s);
  if (!next_verdict_s_) next_verdict_s_ = settled_s + kVerdictIntervalS;
  if (!is_last && settled_s < *next_verdict_s_) return;
  diagnoser_.judge_trials(plan_.settings, verdict());
  next_verdict_s_.reset();
  evidence_ = {};
  covered_ *= 0.9;
}

void TrialCheck::consider(const Detection& detection) {
  bool at_edge = is_strong_at_edge(detection);
  const bool is_due = detection.time_s >= next_measurement_s_ || detection.log10_p < 2 * evidence_.measured_log10_p;
  if (law_ && is_due) {
    const double window_s = window_.samples / plan_.stream.sample_rate_hz;
    next_measurement_s_ =
        detection.time_s + std::max(diagnoser_.pause_s(kLiveMeasurementS, window_s), kLeastWindowsApart * window_s);
    evidence_.measured_log10_p = std::min(evidence_.measured_log10_p, detection.log10_p);
    const std::optional<double> value =
        measure(detection.extent.first + (detection.extent.samples - window_.samples) / 2);
    const double trial = detection.number(plan_.settings.kind->trial);
    const double farthest = std::max(-law_->min, law_->max);
    if (!value) {
      // A carrier does best at whichever edge is nearer to no sweep at all.
      at_edge = at_edge && !(std::abs(trial) < farthest && diagnoser_.meter().saw_carrier());
    } else if (covers(*value, tolerance_ + kRoughly)) {
      // A piece of a signal, at its start or its end, may do best at any trial.
      at_edge = at_edge && (!covers(*value, 0) || std::abs(*value - trial) <= tolerance_ * std::abs(trial));
    } else if (is_range_ && law_->key == plan_.settings.kind->trial && !covers(-*value, tolerance_ + kRoughly) &&
               std::abs(*value) <= kFarthestBeyond * farthest) {
      evidence_.beyond = value;
    }
  } else if (law_ && at_edge) {
    return;
  }
  if (!at_edge) {
    if (detection.veto.empty()) evidence_.inside_db = std::max(evidence_.inside_db, detection.snr_db);
  } else if (!evidence_.at_edge || detection.snr_db > evidence_.at_edge->snr_db) {
    evidence_.at_edge = detection;
  }
}

void TrialCheck::patrol(double settled_s) {
  const double rate_hz = plan_.stream.sample_rate_hz;
  const auto pause = [&] {
    return std::llround(diagnoser_.pause_s(kLivePatrolS, window_.samples / rate_hz) * rate_hz);
  };
  if (!patrol_from_) patrol_from_ = diagnoser_.first_held({epoch_, 0}).value_or(0) + pause();
  while (static_cast<double>(*patrol_from_ + window_.samples) <= settled_s * rate_hz) {
    // A gap costs nothing, however long it is.
    const std::optional<std::int64_t> held = diagnoser_.first_held({epoch_, *patrol_from_});
    if (!held) return;
    if (*held > *patrol_from_) {
      patrol_from_ = held;
      continue;
    }
    measure(*held);
    patrol_from_ = *held + window_.samples + pause();
  }
}

std::optional<double> TrialCheck::measure(std::int64_t first) {
  const std::optional<SweepMeter::Sweep> sweep = diagnoser_.meter().measure(plan_, {epoch_, first}, window_);
  if (!sweep || !law_) return std::nullopt;
  const double value = law_->value_of(sweep->hz_per_s);
  tolerance_ = sweep->uncertainty;
  if (covers(value, tolerance_ + kRoughly)) {
    ++covered_;
  } else if (covers(-value, tolerance_ + kRoughly)) {
    ++evidence_.opposite;
    evidence_.opposite_value = value;
  }
  return value;
}

bool TrialCheck::covers(double value, double tolerance) const {
  const double slack = tolerance * std::abs(value);
  return law_ && value >= law_->min - slack && value <= law_->max + slack;
}

/// A rate or a DM of 0 is a right answer, at an edge too. Interference has a line of its own.
bool TrialCheck::is_strong_at_edge(const Detection& detection) const {
  constexpr double kStrongOverThreshold = 2;
  constexpr double kLeastStrength = 25;
  // A frame that is partly empty tells trials apart less well.
  constexpr double kLeastValid = 0.9;
  if (!is_range_ || !detection.veto.empty() || detection.valid_fraction < kLeastValid) return false;
  const double trial = detection.number(plan_.settings.kind->trial);
  const std::vector<double>& trials = plan_.trials;
  return (trial == trials.front() || trial == trials.back()) && 2 * std::abs(trial) > trials[1] - trials[0] &&
         detection.log10_p <
             std::min(kStrongOverThreshold * plan_.log_false_alarm / std::numbers::ln10, -kLeastStrength) &&
         coherent_search(plan_).resolves_trials(plan_, detection);
}

std::optional<Diagnosis> TrialCheck::verdict() const {
  constexpr double kLeastOppositeForEachCovered = 3;
  // A signal far outside the range is about as strong at every trial.
  constexpr double kEdgeSlackDb = 3;
  const char* const other_sideband = plan_.stream.is_lower_sideband() ? "upper" : "lower";
  if (law_ && evidence_.opposite > kLeastOppositeForEachCovered * covered_) {
    return Diagnosis{std::string(kOppositeSign),
                     fmt::format("a strong chirp has {} near {:.3g}, the opposite sign to what is searched. If I and Q "
                                 "are swapped, set input.sideband = \"{}\"; otherwise search that sign.",
                                 law_->key, evidence_.opposite_value, other_sideband)};
  }
  const std::string_view key = plan_.settings.kind->trial;
  const double low = plan_.trials.front();
  const double high = plan_.trials.back();
  if (evidence_.beyond) {
    return Diagnosis{"edge_of_range",
                     fmt::format("a strong chirp has {} near {:.3g}, beyond the edge of the range {:.6g} to {:.6g}, "
                                 "so it is missed or misplaced. Widen the range, or check input.sample_rate_hz.",
                                 key, *evidence_.beyond, low, high)};
  }
  if (!evidence_.at_edge || evidence_.at_edge->snr_db < evidence_.inside_db - kEdgeSlackDb) return std::nullopt;
  const double trial = evidence_.at_edge->number(key);
  const bool may_be_opposite = law_ && law_->key == key && std::abs(trial) < std::max(-low, high) && low * high > 0;
  return Diagnosis{
      "edge_of_range",
      fmt::format("a strong signal is best at {} = {:.6g}, the edge of the range {:.6g} to {:.6g}, and may lie beyond "
                  "it. Widen the range{}.",
                  key, trial, low, high,
                  may_be_opposite
                      ? fmt::format(", or if I and Q are swapped, set input.sideband = \"{}\"", other_sideband)
                      : "")};
}

}  // namespace dechirp
