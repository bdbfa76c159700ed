#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pipeline/diagnosis/diagnoser.hpp"
#include "pipeline/search.hpp"

namespace dechirp {

/// The stage that finds out whether a search's trials miss a strong signal: one of the opposite sign, or one at or
/// beyond the edge of their range. It changes no detection. It measures the sweep in the samples behind a few of them,
/// and now and then in samples that gave none.
class TrialCheck {
 public:
  /// The plan and the diagnoser must outlive it.
  TrialCheck(const SearchPlan& plan, std::int64_t epoch, Diagnoser& diagnoser);

  void operator()(const std::vector<Detection>& detections, double settled_s);

 private:
  /// What has been seen since the last verdict. Values are in the unit of the search's SweepLaw.
  struct Evidence {
    double opposite = 0;
    double opposite_value = 0;
    std::optional<double> beyond{};
    /// The strongest signal at an edge, and the strongest that is not.
    std::optional<Detection> at_edge{};
    double inside_db = 0;
    double measured_log10_p = 0;
  };

  void consider(const Detection& detection);
  void patrol(double settled_s);
  /// Counts the sweep in the window that starts at `first`, if there is one, and returns it in the law's unit.
  std::optional<double> measure(std::int64_t first);
  [[nodiscard]] bool covers(double value, double tolerance) const;
  [[nodiscard]] bool is_strong_at_edge(const Detection& detection) const;
  [[nodiscard]] std::optional<Diagnosis> verdict() const;

  const SearchPlan& plan_;
  std::int64_t epoch_;
  Diagnoser& diagnoser_;
  std::optional<SweepLaw> law_;
  SweepMeter::Window window_;
  /// Whether the trials sample a range, and are not a few chosen values.
  bool is_range_;
  /// Whether a sweep can be of the wrong sign, and that could be measured.
  bool patrols_ = false;

  Evidence evidence_;
  /// Sweeps that the search covers. They are remembered for longer, since many signals sweep both ways.
  double covered_ = 0;
  /// Of the last measurement.
  double tolerance_ = 0;
  std::optional<std::int64_t> patrol_from_;
  double next_measurement_s_ = 0;
  std::optional<double> next_verdict_s_;
};

}  // namespace dechirp
