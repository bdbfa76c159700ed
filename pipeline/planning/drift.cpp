#include <cmath>
#include <numbers>

#include "pipeline/planning/steps.hpp"

namespace dechirp {

void plan_trials(const DriftSettings& drift, SearchPlan& plan) {
  BankPlan& bank = plan.bank;
  bank.cells = bank.length = plan.settings.fft_length.value();
  bank.hop = drift.hop.value_or(bank.length / 2);
  const double rate = plan.passband.sample_rate_hz;
  const double frame_s = bank.length / rate;
  const double span_s = static_cast<double>(bank.span_length()) / rate;
  choose_trials(plan, "rate_hz_per_s", drift.rate_hz_per_s, (bank.integrate == 1 ? 2 : 1) / (frame_s * span_s));

  QuadraticPhases trials;
  for (const double hz_per_s : plan.trials) trials.rates.push_back(to_turns(hz_per_s / (2 * rate * rate)));
  bank.trials = std::move(trials);
}

void tabulate_trials(const DriftSettings& drift, SearchPlan& plan) {
  if (drift.window == DriftSettings::Window::none) return;
  std::vector<float>& window = std::get<QuadraticPhases>(plan.bank.trials).window;
  for (std::uint32_t n = 0; n < plan.bank.length; ++n) {
    window.push_back(static_cast<float>(std::pow(std::sin(std::numbers::pi * n / plan.bank.length), 2)));
  }
}

}  // namespace dechirp
