#include "searches/lora/preamble.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace dechirp::lora {
namespace {

/// The third smallest of eight over the third largest, both less `base`. Two may be missing, and two may have another
/// signal in them.
double evenness(std::array<double, 8> values, double base) {
  std::ranges::sort(values);
  return values[5] > base ? (values[2] - base) / (values[5] - base) : 0;
}

double middle_of(std::array<double, 8> values) {
  std::ranges::sort(values);
  return values[3];
}

}  // namespace

PreambleTest::Fit PreambleTest::fit(const Train& train, int reach) {
  for (std::uint32_t chirp = 0; chirp < Fold::kChirps; ++chirp)
    receiver_.demodulate(train, chirp, train.direction, symbols_[chirp]);
  // Weak powers add, and no one strong power outweighs the others.
  const double knee = 8.0 * receiver_.inputs();
  const auto score_at = [&](int frequency) {
    double product = 1;
    for (const Symbol& symbol : symbols_) product *= 1 + symbol.at(frequency) / knee;
    return std::pow(product, 1.0 / Fold::kChirps) - 1;
  };
  int best = 0;
  Fit found{.train = train};
  for (int frequency = -reach; frequency <= reach; ++frequency) {
    if (const double score = score_at(frequency); score > found.score)
      std::tie(best, found.score) = std::pair(frequency, score);
  }
  found.limited_sum = limited_sum(best);
  found.powers = of_each([best](const Symbol& symbol) { return symbol.at(best); });
  const double half_bins = best + peak_offset(score_at(best - 1), found.score, score_at(best + 1));
  found.train.center_hz += half_bins * train.setting.bin_hz() / 2;
  return found;
}

double PreambleTest::overhang_hz(const Train& train) const {
  const double half_hz = train.setting.bandwidth_hz / 2;
  return std::max(train.center_hz + half_hz - band_.high_hz, 0.0) -
         std::max(band_.low_hz + half_hz - train.center_hz, 0.0);
}

Train PreambleTest::within_band(const Train& train) const {
  return train.slid(-train.direction * overhang_hz(train) / train.setting.bandwidth_hz);
}

/// Near the band's edge, the guess may be an alias.
PreambleTest::Fit PreambleTest::first_fit(const Train& guess, int reach) {
  Fit best;
  for (const int alias : {0, -1, 1}) {
    Train train = guess;
    train.center_hz += alias * band_.sample_rate_hz;
    if (std::abs(overhang_hz(train)) > 0.8 * train.setting.bandwidth_hz) continue;
    const Fit found = fit(within_band(train), reach);
    if (found.score > best.score) best = found;
  }
  return best;
}

/// Slides the train along its lines for as long as that gathers more of the chirps.
PreambleTest::Fit PreambleTest::climb(Fit best, double chirps, int most_steps) {
  for (const double step : {chirps, -chirps}) {
    int steps = 0;
    for (; steps < most_steps; ++steps) {
      const Train next = within_band(best.train.slid(step));
      if (std::abs(next.start_s - best.train.start_s) < chirps / 4 * next.setting.chirp_s()) break;
      const Fit found = fit(next, 1);
      if (found.score <= best.score) break;
      best = found;
    }
    if (steps > 0) break;
  }
  return best;
}

/// The chirps of a narrower channel with the same rate fill half of the time at most.
bool PreambleTest::fills_its_chirps() const {
  constexpr double kLeastEvenness = 0.15;
  std::array<double, Symbol::kParts> sums{};
  for (const Symbol& symbol : symbols_) {
    const std::array<double, Symbol::kParts> powers = symbol.part_powers(0);
    for (std::size_t part = 0; part < sums.size(); ++part) sums[part] += powers[part];
  }
  return evenness(sums, Fold::kChirps * (receiver_.inputs() - 0.5)) >= kLeastEvenness;
}

/// Anything else that repeats is a comb of lines once dechirped, and a sidelobe has a stronger neighbour.
bool PreambleTest::stands_alone(double middling) const {
  const std::size_t frequencies = symbols_.front().powers.size();
  const double inputs = receiver_.inputs();
  const double bar = Fold::kChirps * std::max((middling + inputs) / 2, inputs + 2 * std::sqrt(inputs));
  std::size_t rivals = 0;
  for (std::size_t frequency = 0; frequency < frequencies; ++frequency) {
    double sum = 0;
    for (const Symbol& symbol : symbols_) sum += std::min<double>(symbol.powers[frequency], middling);
    rivals += sum > bar ? 1 : 0;
  }
  return rivals <= 16 + frequencies / 256;
}

/// Where packets overlap, pieces of their symbols come to lie on one line by chance, but with any strength.
bool PreambleTest::are_equal(Powers powers) const {
  constexpr double kLeastAmplitude = 0.7;
  std::ranges::sort(powers);
  const double inputs = receiver_.inputs();
  const auto amplitude = [&](double power) { return std::sqrt(std::max(power - inputs + 1, 0.0)); };
  return amplitude(powers[2]) >= kLeastAmplitude * amplitude(powers[5]) - 0.7 * std::pow(inputs, 0.25);
}

/// A few strong chirps, such as a delimiter's, must not make up for others that are not there.
double PreambleTest::limited_sum(int frequency) const {
  constexpr double kMostOverMiddle = 3;
  const Powers contrasts = of_each([frequency](const Symbol& symbol) { return symbol.contrast(frequency); });
  const double most = kMostOverMiddle * middle_of(contrasts);
  return std::transform_reduce(contrasts.begin(), contrasts.end(), 0.0, std::plus{},
                               [most](double contrast) { return std::min(contrast, most); });
}

std::optional<Preamble> PreambleTest::examine(const Train& guess, double reach_hz, double least_sum) {
  // Half a chirp along its lines, a train keeps a quarter of its power.
  constexpr double kLeastShare = 0.35;
  Fit best = first_fit(guess, static_cast<int>(2 * reach_hz / guess.setting.bin_hz()));
  const double noise_sum = Fold::kChirps * receiver_.inputs();
  if (best.limited_sum - noise_sum < kLeastShare * (least_sum - noise_sum)) return std::nullopt;
  // A guess that is far along the lines may have so little of each chirp that noise alone makes them unequal.
  constexpr double kNoisyPower = 20;
  if (std::ranges::max(best.powers) > kNoisyPower * receiver_.inputs() && !are_equal(best.powers)) return std::nullopt;
  best = fit(climb(climb(best, 0.25, 4), 0.125, 1).train, 0);
  if (best.limited_sum < least_sum || !are_equal(best.powers) || !fills_its_chirps() ||
      !stands_alone(middle_of(best.powers)))
    return std::nullopt;
  const Preamble preamble{.train = best.train,
                          .sum = std::accumulate(best.powers.begin(), best.powers.end(), 0.0),
                          .excess = middle_of(of_each([](const Symbol& symbol) { return symbol.excess(0); })),
                          .noise = middle_of(of_each(&Symbol::noise))};
  return preamble.excess > 0 ? std::optional(preamble) : std::nullopt;
}

}  // namespace dechirp::lora
