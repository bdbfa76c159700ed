#include "pipeline/joining/fields.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "pipeline/joining/emitters.hpp"
#include "pipeline/planning/plan.hpp"

namespace dechirp {
namespace {

/// As `dm_error` is for `dm`, and `period_error_s` for `period_s`; 0 if the detection has none.
double stated_error(const Detection& detection, const Field& field) {
  std::string name(field.name);
  const bool ends_in_unit = !field.unit.empty() && name.ends_with("_" + std::string(field.unit));
  name.insert(name.size() - (ends_in_unit ? field.unit.size() + 1 : 0), "_error");
  return detection.find(name) != nullptr ? detection.number(name) : 0;
}

double trial_step_at(const std::vector<double>& trials, double value) {
  if (trials.size() < 2) return 0;
  const auto above = std::lower_bound(trials.begin() + 1, trials.end() - 1, value);
  return *above - above[-1];
}

class FieldEmitter final : public Emitter {
 public:
  FieldEmitter(const SearchPlan& plan, std::span<const FieldTolerance> stated, const Detection& first)
      : plan_(plan), stated_(stated), best_(first), last_(first) {
    for (std::size_t place = 0; place < first.values.size(); ++place) {
      const Field& field = first.kind->fields[place];
      if (field.type != Field::Type::text && tolerance(field) > 0) followed_.push_back({&field, tolerance(field)});
    }
  }

  [[nodiscard]] double distance(const Detection& detection) const override {
    if (!may_follow(detection)) return kAnotherEmitter;
    double farthest = 0;
    for (const Followed& one : followed_) {
      if (detection.find(one.field->name) == nullptr) continue;
      const double change = detection.number(one.field->name) - last_.number(one.field->name);
      const double surprise = std::min(std::abs(change), std::abs(change - one.trend * samples_until(detection)));
      farthest = std::max(farthest, surprise / one.tolerance);
    }
    return farthest;
  }

  void add(const Detection& detection) override {
    constexpr double kTrendDetections = 8;
    std::erase_if(followed_, [&](const Followed& one) { return detection.find(one.field->name) == nullptr; });
    added_ = std::min(added_ + 1, kTrendDetections);
    for (Followed& one : followed_) {
      const double change = detection.number(one.field->name) - last_.number(one.field->name);
      one.trend += (change / samples_until(detection) - one.trend) / added_;
    }
    last_ = detection;
    for (Followed& one : followed_) one.tolerance = std::max(tolerance(*one.field), one.tolerance / 2);
    if (detection.log10_p < best_.log10_p) best_ = detection;
  }

  void describe(double /*watched_s*/, Signal& signal) const override {
    signal.class_name = best_.kind->name;
    copy_fields(best_, signal);
  }

  /// Only a filter's detections can begin where they like.
  [[nodiscard]] bool is_complete() const override { return !plan_.bank.circular; }

 private:
  struct Followed {
    const Field* field = nullptr;
    double tolerance = 0;
    /// Its recent change with each sample, as a moving target's range has.
    double trend = 0;
  };

  /// How far a field may move from the last detection's value; 0 if it says nothing of the source.
  [[nodiscard]] double tolerance(const Field& field) const {
    if (const auto own = std::ranges::find(stated_, field.name, &FieldTolerance::field); own != stated_.end())
      return own->within;
    constexpr double kErrors = 6;
    constexpr double kCells = 4;
    // An orbit or the Earth's motion stretches a period by less.
    constexpr double kPeriodShare = 1e-3;
    const double value = last_.number(field.name);
    double tolerance = kErrors * stated_error(last_, field);
    if (field.name == last_.kind->trial) tolerance += kCells * trial_step_at(plan_.trials, value);
    if (field.name == "period_s") tolerance += kPeriodShare * value;
    if (field.name == "doppler_hz" && last_.extent.samples > 0)
      tolerance += kCells * plan_.stream.sample_rate_hz / static_cast<double>(last_.extent.samples);
    return tolerance;
  }

  [[nodiscard]] double samples_until(const Detection& detection) const {
    return static_cast<double>(detection.index - last_.index);
  }

  [[nodiscard]] bool may_follow(const Detection& detection) const {
    const Extent& own = last_.extent;
    const Extent& other = detection.extent;
    if (other.first <= own.first || detection.index <= last_.index) return false;
    if (std::max(other.low_hz - own.high_hz, own.low_hz - other.high_hz) > own.high_hz - own.low_hz) return false;
    for (std::size_t i = 0; i < std::min(last_.values.size(), detection.values.size()); ++i) {
      if (last_.kind->fields[i].type == Field::Type::text && last_.values[i] != detection.values[i]) return false;
    }
    return true;
  }

  const SearchPlan& plan_;
  std::span<const FieldTolerance> stated_;
  Detection best_;
  Detection last_;
  std::vector<Followed> followed_;
  double added_ = 0;
};

}  // namespace

std::shared_ptr<Joiner> join_by_fields(const SearchPlan& plan, double center_hz, std::vector<FieldTolerance> stated) {
  return join_by_emitter(plan, center_hz, [&plan, kept = std::move(stated)](const Detection& first) {
    return std::make_unique<FieldEmitter>(plan, kept, first);
  });
}

}  // namespace dechirp
