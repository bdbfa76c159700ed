#include "searches/periodic/periodic.hpp"

#include <fmt/format.h>

#include <array>

#include "searches/dispersion/wide_band.hpp"

namespace dechirp::periodic {
namespace {

constexpr std::array kFields{Field{"period_s", Field::Type::real, "s", "Period", "period {:.8g} s"},
                             Field{"dm", Field::Type::real, "pc/cm^3", "DM", ", DM {:.2f}"},
                             Field{"width_s", Field::Type::real, "s", "Width", ", width {:.3g} s"},
                             Field{"duration_s", Field::Type::real, "s", "Duration", ""},
                             Field{"period_error_s", Field::Type::real, "s", "Period error", ""},
                             Field{"pulse_time_s", Field::Type::real, "s", "Time of a pulse", ""},
                             Field{"reference_frequency_hz", Field::Type::real, "Hz", "Reference frequency", ""},
                             Field{"dm_error", Field::Type::real, "pc/cm^3", "DM error", ""}};

constexpr double kLongestPeriodS = 1e4;
constexpr double kLongestSpanS = 1e6;

void read_periods(const config::Value& value, PeriodicKeys& keys) {
  if (value.is(config::Node::Type::list))
    value.fail("is a list, but must be a range or one period", "Write it as { min = 0.1, max = 5 }.");
  if (!value.is(config::Node::Type::table)) {
    keys.min_period_s = keys.max_period_s = value.positive(kLongestPeriodS);
    return;
  }
  value.expect_keys({"min", "max"});
  keys.min_period_s = value.require("min", "0.1").positive(kLongestPeriodS);
  keys.max_period_s = value.require("max", "5").positive(kLongestPeriodS);
  if (keys.min_period_s > keys.max_period_s)
    value.fail(fmt::format("has min {} above max {}", keys.min_period_s, keys.max_period_s), "Swap them.");
}

std::shared_ptr<const Search> read(const config::Value& table, const std::filesystem::path& /*folder*/,
                                   SearchSettings& settings) {
  auto keys = std::make_shared<PeriodicKeys>();
  if (const auto value = table.find("period_s")) read_periods(*value, *keys);
  if (const auto value = table.find("dm")) settings.trials = config::read_trials(*value);
  if (const auto value = table.find("span_s")) keys->span_s = value->positive(kLongestSpanS);
  if (const auto value = table.find("min_width_s")) keys->min_width_s = value->positive(kLongestPeriodS);
  if (const auto value = table.find("fft_length"))
    value->fail("has no meaning in a periodic search, which transforms a whole span", "Remove it, or set span_s.");
  return keys;
}

}  // namespace

const SearchKind kKind{{"periodic", kFields, "dm"}, {"period_s", "dm", "span_s", "min_width_s"}, read};

std::vector<std::pair<std::string, std::string>> PeriodicSearch::explain(const SearchPlan& plan) const {
  const auto& bank = plan.bank.chain_of<PeriodBank>();
  std::vector<std::pair<std::string, std::string>> rows;
  if (plan.bank.channeliser) rows = dispersion::explain_channeliser(plan, band);
  rows.emplace_back("series",
                    fmt::format("{} cells of {:.4g} ms, from {} channel(s), {} of them masked", bank.span_cells(),
                                1e3 * cell_s, bank.lines.channels, std::ranges::count(bank.lines.usable, 0)));
  rows.emplace_back("span", fmt::format("{:.6g} s, after which its detections come", bank.span_cells() * cell_s));
  if (bank.look_frames < bank.span_frames)
    rows.emplace_back("",
                      fmt::format("with open profiles every {:.3g} s", cell_s * bank.look_frames * bank.lines.cells));
  if (bank.sums_harmonics()) {
    rows.emplace_back("harmonic sums", fmt::format("periods of {:.6g} to {:.6g} s, with up to {} harmonics",
                                                   min_period_s, split_s, kMostHarmonics));
  }
  if (!bank.rungs.empty())
    rows.emplace_back("fast folding", fmt::format("periods of {:.6g} to {:.6g} s", split_s, max_period_s));
  if (sweep_per_dm > 0) {
    const double largest = std::max(-plan.trials.front(), plan.trials.back());
    const double step = plan.trials.size() > 1 ? plan.trials.back() - plan.trials.end()[-2] : 0;
    rows.emplace_back("smearing", fmt::format("up to {:.3g} ms in a channel, and {:.3g} ms between trials",
                                              1e3 * smear(largest) / spectra_per_s, 1e3 * cell_s * sweep(step / 2)));
  }
  rows.emplace_back("threshold", fmt::format("sigma {:.2f}", stated_sigma(plan.settings).value_or(bank.bar_sigma)));
  return rows;
}

}  // namespace dechirp::periodic
