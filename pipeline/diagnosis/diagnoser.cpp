#include "pipeline/diagnosis/diagnoser.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/operations/line_bank.hpp"
#include "pipeline/planning/steps.hpp"

namespace dechirp {
namespace {

/// Signals come and go, so a fault of the trials stands for this much of the stream after it was last seen.
constexpr double kTrialFaultLifeS = 60;

/// A series pads its frames, so there only the signal has to fit.
std::int64_t least_samples(const SearchPlan& plan) {
  if (plan.bank.chain && plan.bank.integrate > 1) return plan.signal_samples * plan.decimation();
  // What a chain reads beyond its hop is a margin, which it can do without.
  if (plan.bank.circular) return (plan.bank.chain ? plan.bank.hop : plan.bank.span_length()) * plan.decimation();
  // A running baseline says nothing of its first frame.
  if (plan.bank.chain) return std::max(plan.signal_samples, 2 * plan.bank.hop) * plan.decimation();
  constexpr double kMargins = 1.1;
  const auto sweep = std::llround((static_cast<double>(plan.lead) + plan.tail - 2 * kLeastMargin) / kMargins);
  return std::max<std::int64_t>(plan.signal_samples, sweep) * plan.decimation();
}

Diagnosis of_search(const std::string& name, const Diagnosis& diagnosis) {
  return {diagnosis.cause, fmt::format("search \"{}\": {}", name, diagnosis.message), name};
}

Diagnosis too_short(const SearchPlan& plan, std::int64_t samples) {
  const char* remedy = "search for shorter signals";
  if (plan.bank.circular && plan.settings.fft_length) remedy = "lower fft_length";
  if (plan.bank.integrate > 1 && !plan.bank.chain) remedy = "lower integrate";
  if (plan.stream.spectra && !plan.bank.circular) remedy = "check that input.spectra describes the samples";
  const std::int64_t needed = least_samples(plan);
  return of_search(
      plan.settings.name,
      {"too_short", fmt::format("the input is shorter than one span: it has {} samples, and a span takes {} "
                                "({:.3g} s). Record for longer, or {}.",
                                samples, needed, static_cast<double>(needed) / plan.stream.sample_rate_hz, remedy)});
}

/// Powers are squared as floats.
void check_scale(const Stream& stream, std::span<const std::byte> bytes) {
  constexpr float kLeastPower = 1e-16F;
  constexpr std::size_t kMostValues = 4096;
  if (!stream.carries_powers() || stream.format.component != Component::f32) return;
  std::vector<float> sizes(std::min(bytes.size() / sizeof(float), kMostValues));
  std::memcpy(sizes.data(), bytes.data(), sizes.size() * sizeof(float));
  for (float& size : sizes) size = std::abs(size);
  std::erase_if(sizes, [](float size) { return size == 0 || !std::isfinite(size); });
  if (sizes.empty()) return;
  std::ranges::nth_element(sizes, sizes.begin() + sizes.size() / 2);
  if (const float typical = sizes[sizes.size() / 2]; typical < kLeastPower || typical > kLargestPower) {
    spdlog::warn(
        "the powers are about {:.1e}, and only those from {:.0e} to {:.0e} can be searched. Scale them, or "
        "check input.format.",
        typical, kLeastPower, kLargestPower);
  }
}

bool finds_signals(const SearchPlan& plan) { return plan.role == SearchPlan::Role::detections; }

}  // namespace

Diagnoser::Diagnoser(const Stream& stream, const History& history, bool thorough)
    : stream_(stream), history_(history), thorough_(thorough), sample_check_(stream), meter_(history) {}

void Diagnoser::add(std::int64_t epoch, std::span<const std::byte> bytes, const std::vector<SearchPlan>& searches) {
  if (longest_epoch_ == 0) {
    stream_start_ = received_;
    check_scale(stream_, bytes);
  }
  if (epoch != epoch_) epoch_start_ = received_;
  epoch_ = epoch;
  received_ += static_cast<std::int64_t>(bytes.size() / stream_.sample_bytes());
  longest_epoch_ = std::max(longest_epoch_, received_ - epoch_start_);
  searches_ = std::ranges::count_if(searches, finds_signals);
  for (const SearchPlan& plan : searches) {
    if (finds_signals(plan) && longest_epoch_ >= least_samples(plan)) too_short_.erase(plan.settings.name);
  }
  // What it looks for are the marks of misread voltages.
  if (!stream_.spectra) sample_check_.add(bytes);
  note_sample_fault();
}

void Diagnoser::end(const std::vector<SearchPlan>& searches) {
  if (longest_epoch_ == 0) return;
  if (!stream_.spectra) sample_check_.end();
  note_sample_fault();
  for (const SearchPlan& plan : searches) {
    if (!finds_signals(plan) || longest_epoch_ >= least_samples(plan)) continue;
    const auto [entry, is_new] = too_short_.insert_or_assign(plan.settings.name, too_short(plan, longest_epoch_));
    if (is_new) spdlog::warn("{}", entry->second.message);
  }
  longest_epoch_ = 0;
}

void Diagnoser::note_sample_fault() {
  const std::optional<Diagnosis>& fault = sample_check_.verdict();
  if (!fault) return logged_cause_.clear();
  if (fault->cause == logged_cause_) return;
  logged_cause_ = fault->cause;
  spdlog::warn("{}", fault->message);
}

void Diagnoser::judge_trials(const SearchSettings& search, std::optional<Diagnosis> verdict) {
  // Misread samples make signals of any shape.
  if (!logged_cause_.empty() && logged_cause_ != kClipping) verdict.reset();
  const auto old = trial_faults_.find(search.name);
  const bool is_same_search = old != trial_faults_.end() && old->second.own_keys == search.own_keys;
  const std::int64_t expired =
      std::max<std::int64_t>(stream_start_, received_ - std::llround(kTrialFaultLifeS * stream_.sample_rate_hz));
  const bool stands = is_same_search && old->second.seen_at > expired;
  if (!verdict) {
    if (!stands) trial_faults_.erase(search.name);
    return;
  }
  const bool is_repeat = is_same_search && old->second.diagnosis.cause == verdict->cause;
  // A chirp of the opposite sign also shows at an edge, whenever its sweep goes unmeasured.
  if (!is_repeat && stands && old->second.diagnosis.cause == kOppositeSign) return;
  const Diagnosis diagnosis = of_search(search.name, *verdict);
  if (!is_repeat) spdlog::warn("{}", diagnosis.message);
  trial_faults_[search.name] = {diagnosis, search.own_keys, received_};
}

std::optional<std::int64_t> Diagnoser::first_held(Place from) const {
  const Stretch* const stretch = history_.next(from);
  return stretch != nullptr ? std::optional(std::max(stretch->index, from.index)) : std::nullopt;
}

/// Live, all searches share one budget. Otherwise nothing is missed at first, and then the pauses grow so fast that
/// 10^9 samples cost about five times what the first million did.
double Diagnoser::pause_s(double live_s, double window_s) const {
  constexpr double kSamplesWithoutPause = 1 << 20;
  if (!thorough_) return live_s * static_cast<double>(searches_);
  return window_s * std::floor(std::pow(static_cast<double>(meter_.samples_measured()) / kSamplesWithoutPause, 4));
}

std::vector<Diagnosis> Diagnoser::diagnoses(const std::vector<SearchSettings>& searches) const {
  std::vector<Diagnosis> standing;
  if (const std::optional<Diagnosis>& fault = sample_check_.verdict()) standing.push_back(*fault);
  for (const SearchSettings& search : searches) {
    if (const auto entry = too_short_.find(search.name); entry != too_short_.end()) standing.push_back(entry->second);
    const auto entry = trial_faults_.find(search.name);
    if (entry != trial_faults_.end() && entry->second.own_keys == search.own_keys)
      standing.push_back(entry->second.diagnosis);
  }
  return standing;
}

}  // namespace dechirp
