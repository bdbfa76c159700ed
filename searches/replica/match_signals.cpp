#include <algorithm>
#include <cmath>
#include <numbers>

#include "pipeline/joining/emitters.hpp"
#include "searches/replica/replica.hpp"
#include "signal/gps_code.hpp"

namespace dechirp::replica {
namespace {

/// What the signals of one search share, in one epoch.
struct MatchScene {
  const ReplicaSearch& search;
  const SearchPlan& plan;
  JoinGrid grid;
  double center_hz;

  [[nodiscard]] const ReplicaSource& source_of(const Detection& detection) const {
    return *std::ranges::find(search.replicas, detection.text("replica"), &ReplicaSource::name);
  }

  /// A recorded waveform keeps the search's whole band.
  void describe(const ReplicaSource& source, double doppler_hz, Signal& signal) const {
    signal.class_name = "match";
    if (const auto* sweep = std::get_if<Sweep>(&source.waveform)) {
      const auto [low_hz, high_hz] = std::minmax(sweep->start_hz, sweep->stop_hz);
      set_band(center_hz + doppler_hz + low_hz, center_hz + doppler_hz + high_hz, signal);
      signal.rate_hz_per_s = (sweep->stop_hz - sweep->start_hz) / sweep->duration_s;
    } else if (std::holds_alternative<GpsCode>(source.waveform)) {
      signal.frequency_hz = center_hz + plan.passband.offset_hz + doppler_hz;
      signal.bandwidth_hz = std::min(signal.bandwidth_hz, 2 * kGpsChipRateHz);
    }
  }
};

/// A transmitter of a periodic code, or one echo of it.
class CodeEmitter final : public Emitter {
 public:
  /// The scene must outlive it.
  CodeEmitter(const MatchScene& scene, const Detection& first)
      : scene_(scene),
        source_(scene.source_of(first)),
        is_satellite_(std::holds_alternative<GpsCode>(source_.waveform)),
        period_s_(is_satellite_ ? kGpsChips / kGpsChipRateHz : 1 / scene.grid.bin_hz),
        start_s_(read(first).span_s) {
    begin_with(read(first));
  }

  /// A GPS code names one satellite, whatever its sidelobes show.
  [[nodiscard]] double distance(const Detection& detection) const override {
    if (detection.text("replica") != source_.name) return kAnotherEmitter;
    if (is_satellite_) return 0;
    const Reading reading = read(detection);
    return reading.span_s == last_.span_s ? kAnotherEmitter : departure(reading);
  }

  void add(const Detection& detection) override {
    const Reading reading = read(detection);
    end_s_ = reading.span_s + scene_.grid.span_s;
    if (reading.span_s == last_.span_s) return;
    const double gain = reading.cn0_hz * weight_ / cn0_hz_;
    // One that is as strong elsewhere follows a jump in the samples. Otherwise the weaker of the two is a chance high,
    // or another satellite's cross-correlation.
    if (departure(reading) <= 1 || (gain > 0.5 && gain < 2)) return follow(reading);
    if (gain > 1) begin_with(reading);
  }

  void describe(double watched_s, Signal& signal) const override {
    const double doppler_hz = early_doppler_hz_ / early_weight_;
    scene_.describe(source_, doppler_hz, signal);
    signal.start_s = start_s_;
    signal.duration_s = end_s_ - start_s_;
    signal.values = {{"replica", source_.name},
                     {"doppler_hz", doppler_hz},
                     {"delay_s", first_.delay_s},
                     {"cn0_db_hz", 10 * std::log10(cn0_hz(watched_s))}};
  }

 private:
  struct Reading {
    /// When its span starts.
    double span_s = 0;
    double delay_s = 0;
    double doppler_hz = 0;
    double cn0_hz = 0;
    double valid_fraction = 1;
  };

  /// A cell's excess over the noise is C/N0 times the period, less what the trial's error in Doppler has cost.
  [[nodiscard]] Reading read(const Detection& detection) const {
    const SearchPlan& plan = scene_.plan;
    const JoinGrid& grid = scene_.grid;
    const double origin_s = static_cast<double>(plan.span_start(0) * plan.decimation()) / grid.sample_rate_hz;
    const double spans = std::floor((detection.time_s + 0.5 / plan.passband.sample_rate_hz - origin_s) / grid.hop_s);
    const double doppler_hz = detection.number("doppler_hz");
    const double trial_hz = std::ranges::min(plan.trials, {}, [&](double hz) { return std::abs(hz - doppler_hz); });
    const double phase = std::numbers::pi * std::min(std::abs(doppler_hz - trial_hz) * period_s_, 0.5);
    const double kept = phase == 0 ? 1 : std::pow(std::sin(phase) / phase, 2);
    const double period = period_s_ * grid.sample_rate_hz;
    const auto index = static_cast<double>(detection.index);
    return {origin_s + spans * grid.hop_s, (index - period * std::floor(index / period)) / grid.sample_rate_hz,
            doppler_hz, std::expm1(detection.snr_db * std::numbers::ln10 / 10) / (period_s_ * kept),
            std::max(detection.valid_fraction, 1e-3)};
  }

  /// From the last reading, where 1 is as far as noise, motion and the receiver's clock could take it.
  [[nodiscard]] double departure(const Reading& reading) const {
    constexpr double kFastestSlip = 1e-4;
    constexpr double kCells = 3;
    const double cell_s = std::max(1 / scene_.plan.passband.sample_rate_hz, is_satellite_ ? 0.5 / kGpsChipRateHz : 0);
    const double slip_s = kCells * cell_s + kFastestSlip * (reading.span_s - last_.span_s);
    return std::max(std::abs(std::remainder(reading.delay_s - last_.delay_s, period_s_)) / slip_s,
                    std::abs(reading.doppler_hz - last_.doppler_hz) * period_s_);
  }

  /// A weak code passes the threshold only when noise lifts it, so the mean of its detections overstates it. That is
  /// lowered until it would give either that mean or the share of spans in which it was seen.
  [[nodiscard]] double cn0_hz(double watched_s) const {
    constexpr double kStep = 0.99;
    constexpr double kLeastShare = 0.25;
    const double powers = scene_.plan.cell_powers();
    const double threshold = scene_.plan.bank.boxcars.front().threshold / powers - 1;
    const double seen_excess = cn0_hz_ / weight_ * period_s_;
    const double seen_share = weight_ * scene_.grid.hop_s / watched_s;
    double excess = seen_excess;
    while (excess > kLeastShare * seen_excess) {
      const double deviation = std::sqrt((1 + 2 * excess) / powers);
      const double bar = (threshold - excess) / deviation;
      const double share = std::erfc(bar / std::numbers::sqrt2) / 2;
      const double lift = deviation * std::exp(-bar * bar / 2) / std::sqrt(2 * std::numbers::pi) / share;
      if (share <= seen_share || excess + lift <= seen_excess / kStep) break;
      excess *= kStep;
    }
    return excess / period_s_;
  }

  void begin_with(const Reading& reading) {
    first_ = reading;
    end_s_ = reading.span_s + scene_.grid.span_s;
    weight_ = cn0_hz_ = early_weight_ = early_doppler_hz_ = 0;
    follow(reading);
  }

  void follow(const Reading& reading) {
    constexpr double kEarlyS = 1;
    last_ = reading;
    weight_ += reading.valid_fraction;
    cn0_hz_ += reading.valid_fraction * reading.cn0_hz;
    if (reading.span_s - first_.span_s >= kEarlyS) return;
    early_weight_ += reading.valid_fraction;
    early_doppler_hz_ += reading.valid_fraction * reading.doppler_hz;
  }

  const MatchScene& scene_;
  const ReplicaSource& source_;
  bool is_satellite_;
  double period_s_;
  double start_s_;
  double end_s_ = 0;
  Reading first_;
  Reading last_;
  /// Weighted sums, of all its readings and of those of its first second.
  double weight_ = 0;
  double cn0_hz_ = 0;
  double early_weight_ = 0;
  double early_doppler_hz_ = 0;
};

}  // namespace

std::shared_ptr<Joiner> ReplicaSearch::joiner(const SearchPlan& plan, double center_hz) const {
  const MatchScene scene{*this, plan, JoinGrid(plan, center_hz), center_hz};
  if (plan.bank.circular) {
    return join_by_emitter(plan, center_hz,
                           [scene](const Detection& first) { return std::make_unique<CodeEmitter>(scene, first); });
  }
  return join_nothing(scene.grid, [scene](const Detection& detection, Signal& signal) {
    scene.describe(scene.source_of(detection), detection.number("doppler_hz"), signal);
  });
}

}  // namespace dechirp::replica
