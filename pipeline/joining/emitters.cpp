#include "pipeline/joining/emitters.hpp"

#include <algorithm>
#include <cmath>
#include <list>
#include <optional>

#include "pipeline/planning/plan.hpp"

namespace dechirp {
namespace {

class EmitterJoiner final : public Joiner {
 public:
  EmitterJoiner(const SearchPlan& plan, double center_hz, EmitterMaker make)
      : grid_(plan, center_hz), has_own_bridge_(plan.settings.bridge_s.has_value()), make_(std::move(make)) {}

  void add(std::span<const Detection* const> detections, SignalReports& reports) override {
    for (const Detection* detection : detections) take(*detection, reports);
    for (Source& source : sources_) {
      if (source.tally.duration_s >= source.identity.due_s) reports.add_open(describe(source), source.identity);
    }
  }

  void advance(double settled_s, SignalReports& reports) override {
    if (std::isfinite(settled_s)) settled_s_ = settled_s;
    if (!first_settled_s_) first_settled_s_ = settled_s_;
    sources_.remove_if([&](const Source& source) {
      // A detection that takes many of the search's frames comes only once time has passed them all.
      const double lateness_s = source.length_s > grid_.span_s ? source.length_s : 0;
      if (settled_s <= source.deadline_s + lateness_s) return false;
      reports.add_ended(describe(source), source.identity);
      return true;
    });
  }

 private:
  struct Source {
    std::unique_ptr<Emitter> emitter;
    Signal tally;
    SignalIdentity identity{};
    /// Of its last detection, and the latest start of the next.
    double length_s = 0;
    double deadline_s = 0;
  };

  [[nodiscard]] Signal describe(const Source& source) const {
    const double from_s =
        std::max(source.tally.start_s - grid_.bridge_s, first_settled_s_.value_or(settled_s_) - grid_.hop_s);
    const double until_s = std::min(source.tally.end_s() + grid_.bridge_s, settled_s_);
    Signal signal = source.tally;
    source.emitter->describe(std::max({until_s - from_s, source.tally.duration_s, grid_.hop_s}), signal);
    return signal;
  }

  void take(const Detection& detection, SignalReports& reports) {
    const Signal part = signal_of(detection, grid_);
    Source* source = nearest(detection, part.start_s);
    if (source != nullptr) {
      source->emitter->add(detection);
      add_detections(part, source->tally);
      add_extent(part, source->tally);
    } else {
      Source born{make_(detection), part};
      if (born.emitter->is_complete()) return reports.add_ended(describe(born));
      if (sources_.size() == kMaxOpenSignals) end_least_established(reports);
      source = &sources_.emplace_back(std::move(born));
    }
    const double bridge_s = has_own_bridge_ ? grid_.bridge_s : std::max(grid_.bridge_s, 2 * part.duration_s);
    source->length_s = part.duration_s;
    source->deadline_s = part.start_s + std::max(part.duration_s, grid_.hop_s) + bridge_s + grid_.hop_s / 2;
  }

  Source* nearest(const Detection& detection, double start_s) {
    Source* found = nullptr;
    double least = std::nextafter(1.0, 2.0);
    for (Source& source : sources_) {
      const double distance = start_s <= source.deadline_s ? source.emitter->distance(detection) : kAnotherEmitter;
      if (!(distance < least)) continue;
      least = distance;
      found = &source;
    }
    return found;
  }

  void end_least_established(SignalReports& reports) {
    const auto least = std::ranges::min_element(sources_, {}, [](const Source& one) { return one.tally.detections; });
    reports.add_ended(describe(*least), least->identity);
    reports.count_cut_short();
    sources_.erase(least);
  }

  JoinGrid grid_;
  bool has_own_bridge_;
  EmitterMaker make_;
  std::list<Source> sources_;
  /// The end of the first span that was searched, and of the latest.
  std::optional<double> first_settled_s_;
  double settled_s_ = 0;
};

class LoneJoiner final : public Joiner {
 public:
  LoneJoiner(const JoinGrid& grid, std::function<void(const Detection&, Signal&)> describe)
      : grid_(grid), describe_(std::move(describe)) {}

  void add(std::span<const Detection* const> detections, SignalReports& reports) override {
    for (const Detection* detection : detections) {
      Signal signal = signal_of(*detection, grid_);
      copy_fields(*detection, signal);
      describe_(*detection, signal);
      reports.add_ended(std::move(signal));
    }
  }
  void advance(double /*settled_s*/, SignalReports& /*reports*/) override {}

 private:
  JoinGrid grid_;
  std::function<void(const Detection&, Signal&)> describe_;
};

}  // namespace

std::shared_ptr<Joiner> join_by_emitter(const SearchPlan& plan, double center_hz, EmitterMaker make_emitter) {
  return std::make_shared<EmitterJoiner>(plan, center_hz, std::move(make_emitter));
}

std::shared_ptr<Joiner> join_nothing(const JoinGrid& grid, std::function<void(const Detection&, Signal&)> describe) {
  return std::make_shared<LoneJoiner>(grid, std::move(describe));
}

}  // namespace dechirp
