// A configuration and its `--set` arguments, each after a form feed, through to the plan.

#include "config/configuration.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "config/hints.hpp"
#include "dechirp/error.hpp"
#include "pipeline/planning/plan.hpp"
#include "searches/kinds.hpp"

namespace dechirp {
namespace {

void expect_of_plan(bool holds) {
  if (!holds) std::abort();
}

bool is_quick_to_complete(const SearchPlan& plan) {
  const auto drawn = static_cast<std::size_t>(plan.bank.length * plan.decimation());
  return drawn * std::max<std::size_t>(plan.labels.size(), 1) <= 1U << 16U && plan.trials.size() <= 1U << 12U;
}

/// What the back ends rely on.
void check_bank(const BankPlan& bank) {
  expect_of_plan(bank.length >= kMinFftLength && bank.length <= kMaxFftLength);
  expect_of_plan(bank.hop > 0 && bank.max_frames > 0 && bank.trial_count() > 0);
  expect_of_plan(bank.circular ? bank.cells == bank.length : bank.cells <= bank.length && bank.cells % 32 == 0);
  for (const Boxcar& boxcar : bank.boxcars) expect_of_plan(boxcar.threshold > 0 && boxcar.width <= bank.cells);
  if (const auto* dispersion = std::get_if<PhaseFilters>(&bank.trials)) {
    expect_of_plan(std::ranges::all_of(dispersion->unit_turns, [](double turns) { return std::isfinite(turns); }));
  }
}

void read_and_plan(std::string_view input) {
  const config::Words parts = config::split(input, '\f');
  const Settings settings =
      Configuration(parts.front(), "fuzz.toml", {parts.begin() + 1, parts.end()}).settings(search_kinds());
  if (!std::ranges::all_of(outline_searches(settings), is_quick_to_complete)) return;
  const BackendPlan plan = plan_backend(settings.input, plan_searches(settings), kCpuJobTrialSamples);
  expect_of_plan(plan.input.slot_samples > 0);
  for (const BankPlan& bank : plan.banks) check_bank(bank);
}

}  // namespace
}  // namespace dechirp

/// Any exception but InputError is a finding.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  spdlog::set_level(spdlog::level::off);
  try {
    dechirp::read_and_plan({reinterpret_cast<const char*>(data), size});
  } catch (const dechirp::InputError& error) {
    dechirp::expect_of_plan(*error.what() != '\0');
  }
  return 0;
}
