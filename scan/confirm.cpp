#include "scan/confirm.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "kernels/host/arithmetic.hpp"
#include "scan/ladder.hpp"

namespace dechirp::scan {
namespace {

constexpr double kManyCells = 512;

/// A sweep against the parallel lines that pass through its own times and frequencies.
struct Neighbourhood {
  /// Their mean power, and how many cells that is as sure as.
  double level = 1;
  double cells = 0;
  /// The amplitude of the sweep's median eighth, over that of the whole.
  double evenness = 0;

  [[nodiscard]] bool is_busy() const { return level > 1 + 3 / std::sqrt(cells); }
  /// Minus the logarithm of the chance that the neighbourhood gives such an SNR. Where that is not plain noise, its
  /// level is only an estimate, and this is an F test.
  [[nodiscard]] double significance(double snr) const {
    if (is_busy()) return cells * std::log1p(snr / (level * cells));
    return snr / std::max(1.0, level / (1 + 2 / std::sqrt(cells)));
  }
};

Neighbourhood neighbourhood_of(std::span<const Iq> samples, const Sweep& sweep) {
  // A taper or a slight bend of the sweep itself reaches this far.
  constexpr int kGuardCells = 2;
  constexpr std::size_t kParts = 8;
  const double side = std::min(std::clamp(sweep.cells() / 2, 8.0, 128.0), sweep.length() / 2 - kGuardCells);
  Samples points = ribbon(samples, sweep, static_cast<std::size_t>(std::max(sweep.length() / (8 * side), 1.0)));
  const auto count = static_cast<float>(points.size());
  const Iq mean = std::accumulate(points.begin(), points.end(), Iq{}) / count;
  std::array<float, kParts> parts{};
  for (std::size_t i = 0; i < points.size(); ++i) {
    parts.at(i * kParts / points.size()) += times(points[i], std::conj(mean)).real();
    points[i] -= mean;
  }
  points.resize(std::bit_ceil(points.size()));
  Samples spectrum;
  fourier(points, spectrum);
  std::vector<float> powers;
  for (int cell = kGuardCells + 1; cell <= kGuardCells + side; ++cell) {
    const auto bin = static_cast<std::size_t>(std::lround(static_cast<double>(cell) * spectrum.size() / count));
    powers.insert(powers.end(), {power_of(spectrum[bin]), power_of(spectrum[spectrum.size() - bin])});
  }
  // A median is as sure as the mean of half as many.
  return {noise_of(powers) / sweep.length(), side, quantile(parts, 0.4) * kParts / (count * power_of(mean))};
}

/// How many steady tones in `band` reach an SNR.
int count_tones(std::span<const Iq> stretch, Band band, double snr) {
  Samples frame(std::bit_ceil(stretch.size() * 3 / 2));
  std::ranges::copy(stretch, frame.begin());
  Samples spectrum;
  fourier(frame, spectrum);
  const auto power_at = [&](std::int64_t bin) {
    return power_of(spectrum[static_cast<std::size_t>(bin) & (frame.size() - 1)]);
  };
  const double bar = snr * stretch.size();
  int tones = 0;
  for (std::int64_t bin = std::lround(band.low * frame.size()); bin <= band.high * frame.size(); ++bin) {
    tones += power_at(bin) > bar && power_at(bin) > power_at(bin - 1) && power_at(bin) >= power_at(bin + 1) ? 1 : 0;
  }
  return tones;
}

/// A chirp also matches a few hops of a tone, or a train of pulses, but hardly better than one of the tones or spectral
/// lines does. To make a chirp of many cells takes many lines, so one or two that merely cross it do not count.
bool beats_tones(std::span<const Iq> samples, const Sweep& sweep) {
  constexpr double kMostShare = 0.6;
  const std::span<const Iq> whole =
      samples.subspan(static_cast<std::size_t>(sweep.start), static_cast<std::size_t>(sweep.length()));
  const auto tones_in = [&](std::span<const Iq> stretch) {
    return count_tones(stretch, {sweep.low(), sweep.high()}, kMostShare * sweep.snr);
  };
  if (sweep.cells() >= kManyCells) return tones_in(whole) < 4;
  for (std::size_t size = whole.size(); std::abs(sweep.rate) * size * size >= 4 && size >= 8; size /= 2) {
    for (std::size_t first = 0; first + size <= whole.size(); first += size / 2) {
      if (tones_in(whole.subspan(first, size)) > 0) return false;
    }
  }
  return true;
}

/// What carries on from one end of `last`, within about `length`.
std::optional<Sweep> carry_on(std::span<const Iq> samples, const Sweep& last, bool forwards, double length) {
  // There are few places to look, so this is less than a first find needs.
  constexpr double kLeastSignificance = 17;
  constexpr std::size_t kReach = 8;
  const double joint = forwards ? last.end : last.start;
  const Bounds bounds{forwards ? joint : 0, forwards ? samples.size() : joint, 16, kLongestFrame};
  const Sweep guess = forwards ? last.between(joint, joint + length) : last.between(joint - length, joint);
  if (guess.start < 0 || guess.end > samples.size()) return std::nullopt;
  std::optional<Sweep> next = search_near(samples, guess, kReach);
  if (next) next = refine(samples, *next, bounds);
  if (!next) return std::nullopt;
  const double gap = forwards ? next->start - joint : joint - next->end;
  const double shorter = std::min(last.length(), next->length());
  const bool joins = gap < length && std::abs(next->at(joint) - last.at(joint)) < 6 / shorter;
  const bool bends_gently =
      std::abs(next->rate - last.rate) < 100 / std::pow(last.length(), 2) + 0.5 * std::abs(last.rate);
  if (!joins || !bends_gently) return std::nullopt;
  const Neighbourhood around = neighbourhood_of(samples, *next);
  return around.significance(next->snr) > kLeastSignificance ? next : std::nullopt;
}

/// Echoes or a loudspeaker may scramble a strong chirp's phase, and still leave a ridge of power along its line, with
/// quiet on at least one side. Returns for how many samples that goes on from `joint`, up to `limit`.
double ridge_length(std::span<const Iq> samples, const Sweep& chirp, double joint, double limit) {
  constexpr std::size_t kBins = 16;
  constexpr double kLeastContrast = 8;
  constexpr double kDeepestRidge = 1e-3;
  constexpr int kSureWindows = 3;
  const auto step = static_cast<std::size_t>(std::max(3 / std::sqrt(std::abs(chirp.rate)) / kBins, 1.0));
  const double window = kBins * step;
  const double least = std::max(2 * kLeastContrast, kDeepestRidge * chirp.snr * window / chirp.length());
  Periodogram periodogram(kBins);
  int score = 0;
  int best_score = kSureWindows - 1;
  double length = 0;
  for (int count = 1; count * window <= std::abs(limit - joint) && score > best_score - 2 * kSureWindows; ++count) {
    const double far = count * window;
    const double start = limit > joint ? joint + far - window : joint - far;
    const auto powers = periodogram(ribbon(samples, chirp.between(start, start + window), step).data());
    const auto side = [&](std::size_t first) { return std::accumulate(&powers[first], &powers[first + 4], 0.0) / 4; };
    const double ridge = std::max({powers[kBins - 1], powers[0], powers[1]});
    score += ridge > least * step && ridge > kLeastContrast * std::min(side(4), side(kBins - 7)) ? 1 : -1;
    if (score <= best_score) continue;
    best_score = score;
    length = far - window / 2;
  }
  return length;
}

void add_ridges(std::span<const Iq> samples, const Sweep& seed, Track& track) {
  const auto ridge = [&](double start, double end) {
    Sweep sweep = seed.between(start, end);
    sweep.snr = 1;
    return sweep;
  };
  const auto room = [&] { return std::max(1 / std::abs(seed.rate) - track.length(), 0.0); };
  const double start = track.start();
  const double before = ridge_length(samples, seed, start, std::max(start - room(), 0.0));
  if (before > 0) track.sweeps.insert(track.sweeps.begin(), ridge(start - before, start));
  const double end = track.end();
  const double after = ridge_length(samples, seed, end, std::min<double>(end + room(), samples.size()));
  if (after > 0) track.sweeps.push_back(ridge(end, end + after));
}

/// The power in a cell of `band` between two times, or `quiet` if that explains it.
double level_in(std::span<const Iq> samples, Band band, double start, double end, double quiet) {
  const auto step = static_cast<std::size_t>(std::max(1 / band.width(), 1.0));
  const Samples points = ribbon(samples, {std::round(start), std::round(end), band.middle()}, step);
  double sum = 0;
  for (const Iq point : points) sum += power_of(point);
  const double level = sum / static_cast<double>(points.size() * step);
  return level > quiet * (1.5 + 4 / std::sqrt(points.size())) ? level : quiet;
}

}  // namespace

bool is_signal(std::span<const Iq> samples, const Sweep& sweep) {
  // Busy neighbourhoods are a small part of all that is tried.
  constexpr double kBusyAllowance = 8;
  constexpr double kLeastEvenness = 0.4;
  const double least = least_snr(sweep.cells());
  if (sweep.snr < least) return false;
  const Neighbourhood around = neighbourhood_of(samples, sweep);
  const bool is_thin = around.significance(sweep.snr) >= least - (around.is_busy() ? kBusyAllowance : 0);
  return is_thin && around.evenness >= kLeastEvenness && (sweep.is_tone() || beats_tones(samples, sweep));
}

double clutter_around(std::span<const Iq> samples, const Sweep& sweep) {
  return neighbourhood_of(samples, sweep).level;
}

Track follow(std::span<const Iq> samples, const Sweep& seed, std::size_t most_sweeps) {
  constexpr double kLeastWindow = 32;
  constexpr double kDeepestFade = 1e-4;
  Track track{{seed}};
  Band band{seed.low(), seed.high()};
  for (const bool forwards : {false, true}) {
    for (bool goes_on = true; goes_on && track.sweeps.size() < most_sweeps;) {
      const Sweep last = track.sweeps.back();
      std::optional<Sweep> next;
      for (const int parts : {2, 8, 32}) {
        const double length = last.length() / parts;
        if (!next && length >= kLeastWindow) next = carry_on(samples, last, forwards, std::round(length));
      }
      if (next) band = band.with({next->low(), next->high()});
      goes_on = next && band.width() < 1.02 && next->snr / next->length() > kDeepestFade * seed.snr / seed.length();
      if (next && goes_on) track.sweeps.push_back(*next);
    }
    if (!forwards) std::ranges::reverse(track.sweeps);
  }
  track.wanders = !track.is_chirp();
  if (!track.wanders && !track.is_curved() && seed.cells() > kFewCells) add_ridges(samples, seed, track);
  return track;
}

bool is_embedded(std::span<const Iq> samples, const Track& track) {
  // No voice or music bends a carrier so steadily.
  constexpr double kMostModulatedCells = 4000;
  const double length = track.length();
  const double width = std::max(track.band().width(), kLeastChirpCells / length);
  const Band band{track.band().middle() - width / 2, track.band().middle() + width / 2};
  // Whitening takes a signal that is always there down to 1, and the noise around it far lower.
  const double quiet = std::min(2 * clutter_around(samples, track.best()), 1.0);
  const double gap = length / 8;
  const double before = level_in(samples, band, track.start() - gap - 2 * length, track.start() - gap, quiet);
  const double after = level_in(samples, band, track.end() + gap, track.end() + gap + 2 * length, quiet);
  const double snr = track.snr();
  if (snr < least_snr(0) * std::max(before, after)) return true;
  if (track.best().cells() > kMostModulatedCells) return false;

  const auto is_alike = [&](double level) {
    const double share = (level - quiet) * width * length / snr;
    return share > 0.25 && share < 4;
  };
  const auto goes_on = [&](const Sweep& sweep, double end, double start) {
    const Band around{sweep.at(end) - width / 2, sweep.at(end) + width / 2};
    return is_alike(level_in(samples, around, start, start + length / 2, quiet));
  };
  return is_alike(std::min(before, after)) ||
         (goes_on(track.sweeps.front(), track.start(), track.start() - length / 2) &&
          goes_on(track.sweeps.back(), track.end(), track.end()));
}

bool stands_out(const Track& track, std::span<const Sweep> rejected) {
  constexpr double kFewDoubts = 4;
  constexpr double kSureMargin = 5;
  const Sweep& best = track.best();
  const double margin = track.snr() / least_snr(best.cells());
  // A sum over many cells is Gaussian, whatever each of them is.
  if (margin >= kSureMargin || best.cells() >= kManyCells) return true;
  const auto is_within = [](double a, double b, double ratio) { return a < ratio * b && b < ratio * a; };
  const auto doubts = std::ranges::count_if(rejected, [&](const Sweep& other) {
    return is_within(other.length(), best.length(), 16) && is_within(other.cells() + 8, best.cells() + 8, 16) &&
           std::abs(std::remainder(other.frequency - best.frequency, 1.0)) <
               (other.span() + best.span()) / 2 + 16 / best.length();
  });
  return margin >= std::log2(doubts / kFewDoubts + 1) + 0.5;
}

}  // namespace dechirp::scan
