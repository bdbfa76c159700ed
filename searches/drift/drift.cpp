#include "searches/drift/drift.hpp"

#include <array>
#include <cmath>

#include "pipeline/joining/chirps.hpp"

namespace dechirp::drift {
namespace {

constexpr std::array kFields{Field{"rate_hz_per_s", Field::Type::real, "Hz/s", "Drift rate", "{:+.5g} Hz/s"},
                             Field{"frequency_hz", Field::Type::real, "Hz", "Frequency", " at {:.1f} Hz"},
                             Field{"start_frequency_hz", Field::Type::real, "Hz", "Start frequency", ""}};

std::shared_ptr<const Search> read(const config::Value& table, const std::filesystem::path& /*folder*/,
                                   SearchSettings& settings) {
  settings.trials = config::read_trials(table.require("rate_hz_per_s", "{ min = -1e8, max = 1e8 }"));
  auto search = std::make_shared<DriftSearch>();
  if (const auto value = table.find("hop")) search->hop = value->count(1, config::kMaxCount);
  if (const auto value = table.find("window")) search->hann = value->choice({"none", "hann"}) == 1;
  if (const auto value = table.find("oversample")) search->oversample = value->count(1, 2);
  search->has_integrate = table.find("integrate").has_value();
  return search;
}

}  // namespace

const SearchKind kKind{
    {"drift", kFields, "rate_hz_per_s"}, {"rate_hz_per_s", "hop", "window", "integrate", "oversample"}, read};

std::shared_ptr<Joiner> DriftSearch::joiner(const SearchPlan& plan, double center_hz) const {
  return join_chirps(plan, center_hz, "frequency_hz");
}

void DriftSearch::outline(SearchPlan& plan) const {
  BankPlan& bank = plan.bank;
  bank.cells = bank.length = plan.settings.fft_length.value();
  bank.hop = hop.value_or(bank.length / 2);
  const double rate = plan.passband.sample_rate_hz;
  const double frame_s = bank.length / rate;
  const double span_s = static_cast<double>(bank.span_length()) / rate;
  // Power arrays keep one value a bin.
  QuadraticPhases trials{.oversample = plan.role == SearchPlan::Role::detections ? oversample : 1};
  choose_trials(plan, (bank.integrate == 1 ? 2 : 1) / (frame_s * span_s), trials.oversample);
  for (const double hz_per_s : plan.trials) trials.rates.push_back(to_turns(hz_per_s / (2 * rate * rate)));
  bank.trials = std::move(trials);
}

void DriftSearch::tabulate(SearchPlan& plan) const {
  if (hann) std::get<QuadraticPhases>(plan.bank.trials).window = hann_window(plan.bank.length);
}

Chances DriftSearch::chances(const SearchPlan& plan) const {
  const std::vector<float>& window = std::get<QuadraticPhases>(plan.bank.trials).window;
  const BankPlan& bank = plan.bank;
  const double frame_s = bank.length / plan.passband.sample_rate_hz;
  Neighbours neighbours;
  for (const auto& [gap, count] : trial_gaps(plan.trials)) {
    const double sweep = gap * frame_s * frame_s;
    const std::uint32_t points = std::min(bank.integrate, 16U);
    double power = 0;
    for (std::uint32_t i = 0; i < points; ++i) {
      const double frames_from_centre = ((i + 0.5) / points - 0.5) * bank.integrate * bank.hop / bank.length;
      power += std::pow(mismatch_correlation(window, sweep, sweep * frames_from_centre), 2) / points;
    }
    neighbours.emplace_back(std::sqrt(power), count);
  }
  // A track that leaves the band gathers less noise, and all but never reaches the threshold.
  const double share = usable_share(plan);
  double inside = 0;
  for (const double rate : plan.trials) {
    const double swept = std::abs(rate) * bank.span_length() / std::pow(plan.passband.sample_rate_hz, 2);
    inside += share == 1 ? 1 : std::max(share - 0.9 * swept, 0.02 * share);
  }
  const double cells_per_s = inside / plan.trials.size() * bank.length * oversample * spans_per_second(plan);
  const double next_cell = mismatch_correlation(window, 0, 1.0 / oversample);
  return [=](std::uint32_t /*width*/, double height) {
    return cells_per_s * smooth_novelty(next_cell, height) * independent_trials(neighbours, height);
  };
}

/// That much of a signal off the grid reaches each of its reference cells through a Hann window.
void DriftSearch::allow_for_spread(SearchPlan& plan) const { plan.own_reference_share = hann ? 4e-4 : 0; }

std::optional<SweepLaw> DriftSearch::sweep_law(const SearchPlan& plan) const {
  const double fastest = std::max(-plan.trials.front(), plan.trials.back());
  if (fastest == 0) return std::nullopt;
  return SweepLaw{kKind.trial, plan.trials.front(), plan.trials.back(), fastest,
                  plan.bank.length / plan.passband.sample_rate_hz};
}

bool DriftSearch::resolves_trials(const SearchPlan& plan, const Detection& /*detection*/) const {
  constexpr double kLeastBins = 3;
  const double bin_hz = plan.passband.sample_rate_hz / plan.bank.length;
  const double span_s = static_cast<double>(plan.bank.span_length()) / plan.passband.sample_rate_hz;
  return (plan.trials.back() - plan.trials.front()) * span_s >= kLeastBins * bin_hz;
}

}  // namespace dechirp::drift
