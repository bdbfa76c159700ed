#include "pipeline/planning/memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <thread>

#include "dechirp/error.hpp"
#include "pipeline/chain_search.hpp"
#include "pipeline/planning/dump_window.hpp"
#include "pipeline/planning/history_size.hpp"

namespace dechirp {
namespace {

/// The samples that wait, and those kept for dumps or for another back end to take over.
double history_bytes(const Settings& settings, const std::vector<SearchPlan>& searches) {
  const InputSettings& input = settings.input;
  const std::int64_t kept =
      std::max(samples_to_redo(input, searches), samples_within_limit(input, history_to_keep_s(settings, searches)));
  return static_cast<double>((buffered_samples(input) + kept) * input.sample_bytes());
}

std::string advice_for(const SearchPlan& plan) {
  if (plan.role == SearchPlan::Role::spectrum) return "Lower output.spectrum_length.";
  if (plan.chain_search) return plan.chain_search->memory_advice(plan);
  if (plan.bank.integrate > plan.labels.size() + 1) return "Lower its integrate.";
  if (!plan.labels.empty()) return fmt::format("Give it fewer or shorter {}s.", plan.settings.kind->row_label);
  return "Lower its fft_length, or narrow its band.";
}

}  // namespace

double MemoryEstimate::total() const { return std::accumulate(banks.begin(), banks.end(), history + shared); }

MemoryEstimate estimate_memory(const Settings& settings, const std::vector<SearchPlan>& searches) {
  // The planner, the pipeline and the back end each hold one, and the self-test two more of one bank.
  constexpr double kPlanCopies = 3;
  const ComputeSettings& compute = settings.compute;
  const bool may_use_cpu = compute.backend != ComputeSettings::Backend::opencl || compute.failover;
  const BackendPlan plan = plan_backend(settings.input, searches, kCpuJobTrialSamples);
  MemoryEstimate estimate{.history = history_bytes(settings, searches)};
  for (const BankPlan& bank : plan.banks) {
    const Needs needs = bank.needs(plan.input);
    estimate.banks.push_back(kPlanCopies * needs.plan_bytes + (may_use_cpu ? needs.simd_bytes : 0));
    estimate.shared = std::max(estimate.shared, 2 * needs.plan_bytes + needs.reference_bytes);
  }
  const std::uint32_t threads = compute.threads > 0
                                    ? compute.threads
                                    : std::max(std::thread::hardware_concurrency() / compute.streams_on_host, 1U);
  if (may_use_cpu) estimate.shared += plan.simd_shared_bytes(threads);
  return estimate;
}

void check_memory(const Settings& settings, const std::vector<SearchPlan>& searches, const MemoryLimit& limit) {
  const MemoryEstimate estimate = estimate_memory(settings, searches);
  const double total = estimate.total();
  if (total <= limit.bytes) return;

  const auto largest = std::ranges::max_element(estimate.banks);
  const SearchPlan& plan = searches[largest - estimate.banks.begin()];
  std::string remedy =
      fmt::format("The largest part is {}{}, with {}. {}{}", plan.bank.name,
                  plan.settings.origin.empty() ? "" : " (" + plan.settings.origin + ")", show_bytes(*largest),
                  advice_for(plan), settings.searches.size() > 1 ? " Or run fewer searches." : "");
  if (2 * estimate.history > total && !(plan.bank.chain && plan.bank.circular)) {
    remedy =
        fmt::format("{} of it holds the latest samples. Lower input.buffer_s, input.history_s or the longest span.",
                    show_bytes(estimate.history));
  }
  throw InputError(fmt::format("the configuration needs about {} of memory, more than the {} that {}.\n{}",
                               show_bytes(total), show_bytes(limit.bytes), limit.imposed_by, remedy));
}

std::string show_bytes(double bytes) {
  return bytes < 1e9 ? fmt::format("{:.0f} MB", bytes / 1e6) : fmt::format("{:.1f} GB", bytes / 1e9);
}

}  // namespace dechirp
