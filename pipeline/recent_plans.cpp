#include "pipeline/recent_plans.hpp"

#include <algorithm>
#include <utility>

#include "dechirp/error.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kMostRecentPlans = 32;
constexpr double kMostRecentPlanBytes = 128 << 20;

}  // namespace

RecentPlans::Outcome RecentPlans::outcome_of(const Settings& settings, Searches searches) {
  const BackendPlan plan = plan_backend(settings.input, *searches, kCpuJobTrialSamples);
  Outcome outcome{std::move(searches)};
  for (const BankPlan& bank : plan.banks) outcome.bytes += bank.needs(plan.input).plan_bytes;
  return outcome;
}

bool RecentPlans::prepare(const Settings& settings, double center_hz) {
  const Plan& plan = make_latest(settings, center_hz);
  return !plan.work.valid() || is_ready(plan.work);
}

std::optional<std::string> RecentPlans::refusal(const Settings& settings, double center_hz) {
  Plan& plan = make_latest(settings, center_hz);
  finish(plan);
  return plan.outcome.refusal;
}

Searches RecentPlans::find(double center_hz) {
  const auto found = std::ranges::find(plans_, center_hz, &Plan::center_hz);
  return found == plans_.end() ? nullptr : found->outcome.searches;
}

void RecentPlans::keep(const Settings& settings, const Searches& searches) {
  const double center_hz = settings.input.center_frequency_hz;
  if (std::ranges::find(plans_, center_hz, &Plan::center_hz) != plans_.end()) return;
  plans_.push_front({.center_hz = center_hz, .outcome = outcome_of(settings, searches)});
  forget_oldest();
}

RecentPlans::Plan& RecentPlans::make_latest(const Settings& settings, double center_hz) {
  if (const auto found = std::ranges::find(plans_, center_hz, &Plan::center_hz); found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return plans_.front();
  }
  const auto plan = [retuned = settings, center_hz]() mutable {
    retuned.input.center_frequency_hz = center_hz;
    try {
      return outcome_of(retuned, std::make_shared<const std::vector<SearchPlan>>(plan_searches(retuned)));
    } catch (const InputError& error) {
      return Outcome{.refusal = error.what()};
    }
  };
  return plans_.emplace_front(Plan{center_hz, workers_.run(plan)});
}

void RecentPlans::finish(Plan& plan) {
  if (!plan.work.valid()) return;
  plan.outcome = plan.work.get();
  forget_oldest();
}

/// The latest stays whatever its size.
void RecentPlans::forget_oldest() {
  double bytes = 0;
  for (const Plan& plan : plans_) bytes += plan.outcome.bytes;
  while (plans_.size() > kMostRecentPlans || (plans_.size() > 1 && bytes > kMostRecentPlanBytes)) {
    bytes -= plans_.back().outcome.bytes;
    plans_.pop_back();
  }
}

}  // namespace dechirp
