#include <array>
#include <cmath>

#include "config/search.hpp"
#include "kernels/host/arithmetic.hpp"
#include "pipeline/search.hpp"

// The worked example of docs/architecture.md: a search for one accelerating transmitter at the centre frequency.
namespace dechirp::toy {
namespace {

constexpr double kLightMPerS = 299'792'458;

class ToyModel final : public SignalModel {
 public:
  explicit ToyModel(const SearchPlan& plan) : plan_(plan) {}

  /// There is one transmitter, so the strongest peak of a span explains all the others.
  double ghost(std::span<const AcceptedPeak> signals, const Candidate& /*candidate*/) override {
    return signals.front().peak.sum;
  }
  [[nodiscard]] bool is_near(const AcceptedPeak& /*signal*/, const Candidate& /*candidate*/) const override {
    return true;
  }

  void describe(const AcceptedPeak& signal, std::span<const Candidate> /*all*/, const EpochContext& context,
                Detection& detection) const override {
    const std::uint32_t length = plan_.bank.length;
    const double doppler_hz = signed_bin(signal.peak.cell, length) * plan_.passband.sample_rate_hz / length;
    detection.extent = {plan_.span_start(signal.span) * plan_.decimation(), length * plan_.decimation()};
    detection.index = detection.extent.first + detection.extent.samples / 2;
    detection.values = {plan_.trials[signal.peak.trial],
                        kLightMPerS * std::abs(doppler_hz) / context.center_frequency_hz,
                        doppler_hz > 0 ? "towards" : "away"};
  }

 private:
  const SearchPlan& plan_;
};

class ToySearch final : public CoherentSearch {
 public:
  [[nodiscard]] bool depends_on_center() const override { return true; }

  void outline(SearchPlan& plan) const override {
    if (plan.stream.center_frequency_hz <= 0) refuse(plan, "it needs input.center_frequency_hz.");
    plan.bank.cells = plan.bank.hop = plan.bank.length = plan.settings.fft_length.value_or(1024);
    const double rate_hz = plan.passband.sample_rate_hz;
    const double hz_per_m_s = plan.stream.center_frequency_hz / kLightMPerS;
    choose_trials(plan, 2 * std::pow(rate_hz / plan.bank.length, 2) / hz_per_m_s);
    QuadraticPhases phases;
    for (const double m_s2 : plan.trials) phases.rates.push_back(to_turns(m_s2 * hz_per_m_s / (2 * rate_hz * rate_hz)));
    plan.bank.trials = std::move(phases);
  }

  /// Every cell of every trial, which overcounts and so errs towards fewer false alarms.
  [[nodiscard]] Chances chances(const SearchPlan& plan) const override {
    const double per_s = spans_per_second(plan) * plan.bank.cells * plan.bank.trial_count();
    return [per_s](std::uint32_t /*width*/, double /*height*/) { return per_s; };
  }

  [[nodiscard]] std::unique_ptr<SignalModel> model(const SearchPlan& plan) const override {
    return std::make_unique<ToyModel>(plan);
  }
};

constexpr std::array kFields{Field{"acceleration_m_s2", Field::Type::real, "m/s^2", "Acceleration", "{:+.4g} m/s^2"},
                             Field{"speed_m_s", Field::Type::real, "m/s", "Speed", " at {:.0f} m/s"},
                             Field{"heading", Field::Type::text}};

std::shared_ptr<const Search> read(const config::Value& table, const std::filesystem::path& /*folder*/,
                                   SearchSettings& settings) {
  settings.trials = config::read_trials(table.require("acceleration_m_s2", "{ min = -10, max = 10 }"));
  return std::make_shared<ToySearch>();
}

}  // namespace

extern const SearchKind kKind{{"toy", kFields, "acceleration_m_s2"}, {"acceleration_m_s2"}, read};

}  // namespace dechirp::toy
