#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "pipeline/planning/steps.hpp"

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

std::optional<double> choose_trials(SearchPlan& plan, double default_step, std::uint32_t oversample) {
  const std::string_view key = plan.settings.kind->trial;
  const TrialRange& range = plan.settings.trials;
  const double limit = std::floor(kMaxTrials / std::max<std::size_t>(plan.labels.size(), 1) / oversample);
  std::string each = oversample > 1 ? fmt::format(" with oversample = {}", oversample) : "";
  if (plan.labels.size() > 1)
    each += fmt::format(" for each of {} {}s", plan.labels.size(), plan.settings.kind->row_label);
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

void choose_overlap_save(SearchPlan& plan, const std::string& cause) {
  // Hops are whole boxcars, and each row runs on into the next, so that boxcars overlap across frames too.
  const std::uint32_t unit = std::max(plan.max_width, 32U);
  const std::uint32_t run_on = std::max(plan.max_width / 2, 32U);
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

}  // namespace dechirp
