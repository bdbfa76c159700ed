#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/host/arithmetic.hpp"
#include "pipeline/planning/steps.hpp"
#include "signal/delay_law.hpp"

namespace dechirp {
namespace {

constexpr double kMaxTrials = 1U << 22U;
/// The longest frame that a GPU transforms on chip. It is worth more overlap than a longer one.
constexpr std::uint32_t kOnChipLength = 32768;

std::uint32_t choose_length(double overlap) {
  std::uint32_t length = 4096;
  while (length < kMaxFftLength && overlap > (length == kOnChipLength ? 0.6 : 0.25) * length) length *= 2;
  return length;
}

}  // namespace

std::optional<double> choose_trials(SearchPlan& plan, const char* key, const TrialRange& range, double default_step) {
  const double limit = std::floor(kMaxTrials / std::max<std::size_t>(plan.replicas.size(), 1));
  const std::string each =
      plan.replicas.size() > 1 ? fmt::format(" for each of {} replicas", plan.replicas.size()) : "";
  std::optional<double> step;
  if (const auto* grid = std::get_if<TrialGrid>(&range)) {
    constexpr double kRounding = 1e-9;
    step = grid->step.value_or(default_step);
    const double origin = grid->step ? grid->min : 0;
    const double first = grid->step ? 0 : std::floor(grid->min / *step + kRounding);
    const double last =
        grid->step ? std::floor((grid->max - grid->min) / *step + kRounding) : std::ceil(grid->max / *step - kRounding);
    const double count = last - first + 1;
    if (!(count <= limit)) {
      refuse(plan, fmt::format("{} in steps of {:g} makes {:.10g} trials, more than the limit of {:.0f}{}. Narrow the "
                               "range, or give a step of {:.3g} or more.",
                               key, *step, count, limit, each, 1.01 * (grid->max - grid->min) / limit));
    }
    for (int j = 0; j < count; ++j) plan.trials.push_back(origin + (first + j) * *step);
  } else {
    plan.trials = std::get<std::vector<double>>(range);
    std::ranges::sort(plan.trials);
    plan.trials.erase(std::unique(plan.trials.begin(), plan.trials.end()), plan.trials.end());
    if (static_cast<double>(plan.trials.size()) > limit) {
      refuse(plan, fmt::format("{} lists {} trials, more than the limit of {:.0f}{}. List fewer.", key,
                               plan.trials.size(), limit, each));
    }
  }
  if (plan.role != SearchPlan::Role::power) return step;
  plan.trials = plan.settings.power.value().trials;
  return std::nullopt;
}

void choose_overlap_save(SearchPlan& plan, std::uint32_t max_width, const std::string& cause) {
  // Hops are whole windows, and each row runs on into the next, so that windows overlap across frames too.
  const std::uint32_t unit = std::max(max_width, 32U);
  const std::uint32_t run_on = std::max(max_width / 2, 32U);
  const std::uint64_t overlap = std::uint64_t{plan.lead} + plan.tail + run_on;
  BankPlan& bank = plan.bank;
  bank.length = plan.settings.fft_length.value_or(choose_length(static_cast<double>(overlap + unit)));
  if (overlap + unit > bank.length) {
    const std::uint64_t needed = std::bit_ceil(overlap + unit);
    refuse(plan, needed > kMaxFftLength
                     ? fmt::format("{}, which needs an fft_length of {}, over the limit of {}. Narrow the band.", cause,
                                   needed, kMaxFftLength)
                     : fmt::format("{}, which needs an fft_length of {} or more, not {}. Leave fft_length out, or "
                                   "narrow the band.",
                                   cause, needed, bank.length));
  }
  bank.circular = false;
  bank.hop = (bank.length - overlap) / unit * unit;
  bank.cells = bank.hop + (plan.role == SearchPlan::Role::detections ? run_on : 0);
}

void plan_trials(const DriftSettings& drift, SearchPlan& plan) {
  BankPlan& bank = plan.bank;
  bank.cells = bank.length = plan.settings.fft_length.value();
  bank.hop = drift.hop.value_or(bank.length / 2);
  const double rate = plan.passband.sample_rate_hz;
  const double frame_s = bank.length / rate;
  const double span_s = static_cast<double>(bank.span_length()) / rate;
  choose_trials(plan, "rate_hz_per_s", drift.rate_hz_per_s, (bank.integrate == 1 ? 2 : 1) / (frame_s * span_s));

  DriftTrials trials;
  for (const double hz_per_s : plan.trials) trials.rates.push_back(to_turns(hz_per_s / (2 * rate * rate)));
  bank.trials = std::move(trials);
}

void tabulate_trials(const DriftSettings& drift, SearchPlan& plan) {
  if (drift.window == DriftSettings::Window::none) return;
  std::vector<float>& window = std::get<DriftTrials>(plan.bank.trials).window;
  for (std::uint32_t n = 0; n < plan.bank.length; ++n) {
    window.push_back(static_cast<float>(std::pow(std::sin(std::numbers::pi * n / plan.bank.length), 2)));
  }
}

void plan_trials(const DispersionSettings& dispersion, SearchPlan& plan) {
  const Passband& band = plan.passband;
  const double center = plan.center_frequency_hz + band.offset_hz;
  if (center <= 0 || center + band.low_hz <= 0) {
    refuse(plan, fmt::format("dispersion needs the sky frequency, but the band starts at {} Hz. Set "
                             "input.center_frequency_hz, or a band that lies above 0 Hz.",
                             center + band.low_hz));
  }
  const EdgeDelays delays = plan.delays_per_dm();
  const double late = delays.late;
  const double early = delays.early;
  DispersionTrials trials;
  trials.step = choose_trials(plan, "dm", dispersion.dm, dispersion.min_width / (late + early));
  trials.dms = plan.trials;

  const auto [least, most] = std::ranges::minmax(plan.trials);
  const auto margin = [](double delay) {
    return static_cast<std::uint32_t>(std::min(std::ceil(delay + std::max<double>(0.1 * delay, kLeastMargin)), 2e9));
  };
  trials.lead = plan.lead = margin(std::max({most * early, -least * late, 0.0}));
  plan.tail = margin(std::max({most * late, -least * early, 0.0}));
  const double largest = std::max(most, -least);
  choose_overlap_save(
      plan, dispersion.max_width,
      fmt::format("dm {:.6g} sweeps {:.0f} samples at {:g} MHz", largest, largest * (late + early), center / 1e6));
  plan.bank.trials = std::move(trials);
}

void tabulate_trials(const DispersionSettings& /*dispersion*/, SearchPlan& plan) {
  const Passband& band = plan.passband;
  const double center = plan.center_frequency_hz + band.offset_hz;
  auto& trials = std::get<DispersionTrials>(plan.bank.trials);
  for (std::uint32_t k = 0; k < plan.bank.length; ++k) {
    const double offset = static_cast<double>(signed_bin(k, plan.bank.length)) * band.sample_rate_hz / plan.bank.length;
    trials.turns_per_dm.push_back(turns_per_dm(std::clamp(offset, band.low_hz, band.high_hz), center));
  }
}

}  // namespace dechirp
