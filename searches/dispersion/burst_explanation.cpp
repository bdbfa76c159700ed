#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "searches/dispersion/burst_plan.hpp"
#include "searches/dispersion/wide_band.hpp"

namespace dechirp::dispersion {
namespace {

/// The ends of the range, and both sides of each change of resolution. Long stretches get some more.
std::set<std::size_t> telling_trials(const BurstSearch& search, const std::vector<double>& dms) {
  constexpr std::size_t kMostChanges = 8;
  constexpr std::size_t kEven = 4;
  std::set<std::size_t> trials;
  for (std::size_t i = 1; i < dms.size() && trials.size() < kMostChanges; ++i) {
    if (search.level_of(dms[i]) != search.level_of(dms[i - 1])) trials.insert(i);
  }
  for (std::size_t i = 0; i <= kEven; ++i) {
    const double dm = std::lerp(dms.front(), dms.back(), static_cast<double>(i) / kEven);
    trials.insert(std::lower_bound(dms.begin(), dms.end() - 1, dm) - dms.begin());
  }
  return trials;
}

/// Widths add in squares, and S/N falls with the root of the width.
std::string explain_trial(const BurstSearch& search, const std::vector<double>& dms, std::size_t trial) {
  const double ms = 1e3 / search.spectra_per_s;
  const double dm = dms[trial];
  const double step =
      dms.size() == 1 ? 0 : std::max(dms[std::min(trial + 1, dms.size() - 1)] - dm, dm - dms[trial - (trial > 0)]);
  const double cell_ms = std::ldexp(ms, static_cast<int>(search.level_of(dm)));
  const double smear_ms = std::round(search.smear(dm) * 1e3) / 1e3 * ms;
  const double step_ms = step / 2 * search.sweep_per_dm * ms;
  const auto kept = [&](double width_ms) {
    const double seen_ms = std::hypot(width_ms, std::hypot(cell_ms, smear_ms, step_ms));
    const double boxcar_ms = std::clamp(seen_ms, search.min_width * ms, search.max_width * ms);
    return 100 * filterbank_efficiency(search.band, dm) *
           std::sqrt(width_ms * std::min(boxcar_ms / seen_ms, seen_ms / boxcar_ms) / seen_ms);
  };
  return fmt::format("{:9.5g} {:9.3g} {:9.3g} {:9.3g} {:7.0f}% {:6.0f}% {:6.0f}%", dm, cell_ms, smear_ms, step_ms,
                     kept(0.1), kept(1), kept(10));
}

}  // namespace

std::vector<std::pair<std::string, std::string>> BurstSearch::explain(const SearchPlan& plan) const {
  const LineBank& lines = plan.bank.chain_of<LineBank>();
  const double ms = 1e3 / spectra_per_s;
  const double largest = std::max(-plan.trials.front(), plan.trials.back());
  std::vector<std::pair<std::string, std::string>> rows{
      {"spectra", fmt::format("{} channels of {:.6g} Hz, {} of them masked, every {:.4g} ms", lines.channels,
                              std::abs(band.channels.step_hz), std::ranges::count(lines.usable, 0), ms)},
      {"longest sweep", fmt::format("{:.4g} s", largest * sweep_per_dm / spectra_per_s)},
      {"widths", fmt::format("{:.4g} to {:.4g} ms", min_width * ms, max_width * ms)},
      {"zero-DM filter", has_zero_dm_filter ? "yes, where the sweep is longer than the width" : "no"},
      {"threshold", fmt::format("sigma {:.2f}", threshold_sigma(plan))},
      {"least latency", fmt::format("up to {:.3g} ms, and a width, after the lowest channel", lines.spectra * ms)},
      {"sensitivity", "          smearing in ms, by              S/N kept of a pulse of"},
      {"", "       dm  sampling a channel   DM step   0.1 ms    1 ms   10 ms"}};
  if (plan.bank.channeliser) {
    const auto first = explain_channeliser(plan, band);
    rows.insert(rows.begin(), first.begin(), first.end());
  }
  for (const std::size_t trial : telling_trials(*this, plan.trials))
    rows.emplace_back("", explain_trial(*this, plan.trials, trial));
  return rows;
}

}  // namespace dechirp::dispersion
