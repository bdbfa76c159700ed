#include "pipeline/planning/dump_window.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pipeline/chain_search.hpp"
#include "pipeline/planning/grid.hpp"
#include "pipeline/planning/steps.hpp"

namespace dechirp {
namespace {

/// Long frames get less than a whole noise estimate, since the history holds them all the time.
constexpr double kMaxDumpedNoiseS = 1;
constexpr double kMinDumpedNoiseFrames = 2;
/// Kept beyond what a trigger needs, for a pipeline that runs late and for requests by hand.
constexpr double kSpareHistoryS = 1;

std::int64_t whole_samples(double samples) { return std::llround(std::fmin(samples, 1e15)); }

/// `noise` is the samples that its running estimates rest on.
DumpWindow window_of_chain(const SearchPlan& plan, std::int64_t noise) {
  const std::int64_t span = plan.bank.span_length() * plan.decimation();
  const std::int64_t filter = plan.bank.filter_samples();
  if (const std::int64_t longest = plan.chain_search->longest_signal_samples(plan); longest > 0)
    return {2 * span + filter, 2 * span + filter, longest, true};
  // Such a span is searched by itself, and an index is its middle.
  if (plan.bank.circular) return {span / 2 + filter, (span + 1) / 2 + filter, span + filter};
  // The longest line fits a span. In powers an index is where a line starts, unless that runs backwards. A line is
  // reported once any that could outdo it has ended.
  const bool starts_at_index = plan.stream.carries_powers() && plan.trials.front() >= 0;
  const std::int64_t hop = plan.bank.hop * plan.decimation();
  const std::int64_t widest = std::int64_t{plan.max_width} * plan.decimation();
  return {noise + filter + (starts_at_index ? widest + hop : span), span + filter, 2 * (span + filter)};
}

DumpWindow usual_window(const SearchPlan& plan) {
  const BankPlan& bank = plan.bank;
  const std::int64_t decimation = plan.decimation();
  const double rate_hz = plan.stream.sample_rate_hz;
  const std::int64_t span = bank.span_length();
  // Where rows are spectra an index is the middle of its span, and any other may lie anywhere in it.
  const std::int64_t reach =
      (bank.rows_are_spectra() ? (span + 1) / 2 : span + plan.horizon()) * decimation + bank.filter_samples();
  const std::int64_t hop = bank.hop * decimation;
  const double noise_frames =
      std::clamp<double>(kMaxDumpedNoiseS * rate_hz / static_cast<double>(hop), kMinDumpedNoiseFrames, kNoiseFrames);
  const std::int64_t noise = whole_samples(noise_frames * hop);
  return bank.chain ? window_of_chain(plan, noise) : DumpWindow{reach + noise, reach, reach + hop};
}

DumpWindow dump_window(const DumpSettings& dump, const SearchPlan& plan) {
  DumpWindow window = usual_window(plan);
  if (dump.before_s) window.before = whole_samples(*dump.before_s * plan.stream.sample_rate_hz);
  if (dump.after_s) window.after = whole_samples(*dump.after_s * plan.stream.sample_rate_hz);
  window.covers_extent &= !dump.after_s;
  window.after = std::max<std::int64_t>(window.after, 1);
  return window;
}

bool is_dump_trigger(const DumpSettings& dump, const SearchPlan& plan) {
  return plan.role == SearchPlan::Role::detections && triggers_dumps(dump, plan.settings.name);
}

void check_dump_limits(const DumpSettings& dump, const InputSettings& input, const SearchPlan& plan) {
  const DumpWindow window = dump_window(dump, plan);
  const double needed_s = static_cast<double>(window.history()) / input.sample_rate_hz;
  if (needed_s > input.longest_history_s()) {
    refuse(plan, fmt::format("its dumps need {:.3g} s of history, and the limit of 4 GiB holds {:.3g} s.\nLower "
                             "dump.before_s, or leave it out of dump.searches.",
                             needed_s, input.longest_history_s()));
  }
  if (needed_s > input.history_s) {
    refuse(plan, fmt::format("its dumps reach back further than the history, {:.3g} s.\nSet dump.history_s to at "
                             "least {:.3g}, or lower dump.before_s.",
                             input.history_s, 1.01 * needed_s));
  }
  const double megabytes = static_cast<double>(window.before + window.after) * input.sample_bytes() / 1e6;
  if (megabytes > std::min(dump.memory_mb, dump.quota_mb)) {
    refuse(plan, fmt::format("a dump takes {:.4g} MB.\nRaise dump.{}, or lower dump.before_s and dump.after_s.",
                             megabytes, megabytes > dump.memory_mb ? "memory_mb" : "quota_mb"));
  }
}

}  // namespace

bool triggers_dumps(const DumpSettings& dump, const std::string& search) {
  return !dump.searches || std::ranges::find(*dump.searches, search) != dump.searches->end();
}

DumpWindows dump_windows(const DumpSettings& dump, const std::vector<SearchPlan>& searches) {
  DumpWindows windows;
  for (const SearchPlan& plan : searches) {
    if (plan.role == SearchPlan::Role::detections) windows[plan.settings.name] = dump_window(dump, plan);
  }
  return windows;
}

double history_to_keep_s(const Settings& settings, const std::vector<SearchPlan>& searches) {
  const InputSettings& input = settings.input;
  if (!settings.dump || input.history_s > 0) return input.history_s;
  double needed_s = kSpareHistoryS;
  for (const SearchPlan& plan : searches) {
    if (!is_dump_trigger(*settings.dump, plan)) continue;
    // A cap may hold a trigger back until its period ends.
    double spare_s = std::max(kSpareHistoryS, 1 / plan.settings.max_detections_per_s.value_or(1));
    // A signal's dump reaches back to its last report. A fade, and then the wait for a repeat, may delay the next.
    if (settings.dump->signals) spare_s = kSpareHistoryS + kOpenSignalPeriodS + 2 * bridge_s(plan);
    const auto window = static_cast<double>(dump_window(*settings.dump, plan).history());
    needed_s = std::max(needed_s, window / input.sample_rate_hz + spare_s);
  }
  if (settings.coincidence) needed_s += settings.coincidence->wait_s;
  return std::min(needed_s, input.longest_history_s());
}

void plan_dumps(Settings& settings) {
  if (!settings.dump) return;
  const std::vector<SearchPlan> searches = outline_searches(settings);
  settings.input.history_s = history_to_keep_s(settings, searches);
  for (const SearchPlan& plan : searches) {
    if (is_dump_trigger(*settings.dump, plan)) check_dump_limits(*settings.dump, settings.input, plan);
  }
}

}  // namespace dechirp
