#include "scan/fit.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>
#include <numeric>
#include <utility>

#include "kernels/host/arithmetic.hpp"
#include "scan/loops.hpp"

namespace dechirp::scan {
namespace {

using Sum = std::complex<double>;

/// The points that a sweep is summed into while it is refined.
constexpr double kFitPoints = 128;

std::size_t step_for(double length, double points) { return static_cast<std::size_t>(std::max(length / points, 1.0)); }

/// From the sweep's first sample, which lasts from `start` to `start + 1`.
Oscillator oscillator_of(const Sweep& sweep) { return {0, sweep.at(sweep.start + 0.5), sweep.rate}; }

/// In several chains, so that no addition waits for the last.
Iq sum_of(std::span<const Iq> values) {
  std::array<Iq, 8> sums{};
  std::size_t n = 0;
  for (; n + sums.size() <= values.size(); n += sums.size()) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += values[n + i];
  }
  Iq sum = n > 0 ? std::accumulate(sums.begin(), sums.end(), Iq{}) : Iq{};
  for (; n < values.size(); ++n) sum += values[n];
  return sum;
}

/// The points [first, last) of a ribbon.
struct Interval {
  std::size_t first = 0;
  std::size_t last = 0;
};

/// Moves each end in turn, by at most `reach`, to where the points between add up to the highest SNR.
Interval best_interval(std::span<const Iq> points, Interval interval, std::size_t reach) {
  std::vector<Sum> sums(points.size() + 1);
  for (std::size_t i = 0; i < points.size(); ++i) sums[i + 1] = sums[i] + Sum(points[i]);
  double best = -1;
  const auto consider = [&](std::size_t first, std::size_t last) {
    const double power = power_of(sums[last] - sums[first]);
    if (power <= best * static_cast<double>(last - first)) return;
    best = power / static_cast<double>(last - first);
    interval = {first, last};
  };
  for (int round = 0; round < 2; ++round) {
    const auto [first, last] = interval;
    for (std::size_t i = first - std::min(first, reach); i < std::min(first + reach, last); ++i) consider(i, last);
    const std::size_t least = std::max(interval.first + 1, last - std::min(last, reach));
    for (std::size_t i = least; i <= std::min(last + reach, points.size()); ++i) consider(interval.first, i);
  }
  return interval;
}

/// Takes out of `points` the slope and the bend that are left in the interval's phase, and returns what it took. Each
/// step fits the part in quadrature with Legendre's polynomials, which are orthogonal over the interval.
Oscillator polish(std::span<Iq> points, Interval interval) {
  const std::span<const Iq> inside = points.subspan(interval.first, interval.last - interval.first);
  const double half = inside.size() / 2.0;
  const double middle = interval.first + half - 0.5;
  Oscillator taken;
  for (int round = 0; round < 3; ++round) {
    std::array<Sum, 3> moments{};
    for (std::size_t i = 0; i < inside.size(); ++i) {
      const double u = (i + 0.5 - half) / half;
      const Sum point(inside[i]);
      moments = {moments[0] + point, moments[1] + u * point, moments[2] + (1.5 * u * u - 0.5) * point};
    }
    if (power_of(moments[0]) == 0) break;
    const auto turns = [&](std::size_t order) {
      return std::clamp((2 * order + 1) * (moments.at(order) / moments[0]).imag(), -1.5, 1.5) / (2 * std::numbers::pi);
    };
    const Oscillator step = Oscillator{0, turns(1) / half, 3 * turns(2) / (half * half)}.after(-middle);
    mix(points, step, points.data());
    taken = {0, taken.frequency + step.frequency, taken.rate + step.rate};
    if (std::abs(turns(1)) + std::abs(turns(2)) < 0.005) break;
  }
  return taken;
}

/// One round of `refine`, in which each end may move by half the length.
Sweep refine_once(std::span<const Iq> samples, const Sweep& sweep, const Bounds& bounds) {
  const std::size_t step = step_for(sweep.length(), kFitPoints);
  const double margin = std::round(sweep.length() / 2);
  Sweep line = sweep.between(std::max(sweep.start - margin, bounds.first), std::min(sweep.end + margin, bounds.last));
  Samples points = ribbon(samples, line, step);
  const auto point_at = [&](double time) {
    return static_cast<std::size_t>(std::clamp<double>(std::round((time - line.start) / step), 0, points.size()));
  };
  Interval interval{point_at(sweep.start), point_at(sweep.end)};
  if (interval.last <= interval.first) return {};
  for (int round = 0; round < 2; ++round) {
    interval = best_interval(points, interval, points.size());
    const Oscillator taken = polish(points, interval).after(line.length() / step / 2 - 0.5);
    line.frequency += taken.frequency / step;
    line.rate += taken.rate / (step * step);
  }
  Sweep fitted = line.between(line.start + interval.first * step, line.start + interval.last * step);
  fitted.snr =
      power_of(sum_of(std::span(points).subspan(interval.first, interval.last - interval.first))) / fitted.length();
  return fitted;
}

/// The means of equal stretches of `points`, joined by straight lines.
void add_envelope(std::span<const Iq> points, std::size_t knots, std::span<Iq> envelope) {
  std::vector<Iq> means(knots);
  const auto edge = [&](std::size_t knot) { return knot * points.size() / knots; };
  for (std::size_t knot = 0; knot < knots; ++knot) {
    const std::size_t count = edge(knot + 1) - edge(knot);
    means[knot] = (sum_of(points.subspan(edge(knot), count)) - sum_of(envelope.subspan(edge(knot), count))) /
                  static_cast<float>(count);
  }
  const float knots_per_point = static_cast<float>(knots) / static_cast<float>(points.size());
  for (std::size_t knot = 0, n = 0; n < points.size(); ++knot) {
    const Iq slope = knots > 1 ? means[knot + 1] - means[knot] : Iq{};
    const std::size_t end = knot + 2 >= knots ? points.size() : (edge(knot + 1) + edge(knot + 2)) / 2;
    for (; n < end; ++n) {
      envelope[n] +=
          means[knot] + slope * ((static_cast<float>(n) + 0.5F) * knots_per_point - 0.5F - static_cast<float>(knot));
    }
  }
}

}  // namespace

Samples ribbon(std::span<const Iq> samples, const Sweep& line, std::size_t step) {
  constexpr std::size_t kCachedSamples = 2048;
  Samples points(static_cast<std::size_t>(std::max(line.length(), 0.0)) / step);
  const std::size_t run = std::min(std::max<std::size_t>(kCachedSamples / step, 1), points.size());
  Samples mixed(run * step);
  for (std::size_t point = 0; point < points.size(); point += run) {
    const std::size_t count = std::min(run, points.size() - point);
    const std::int64_t start = std::llround(line.start) + static_cast<std::int64_t>(point * step);
    const auto size = static_cast<std::int64_t>(count * step);
    const std::int64_t first = std::max<std::int64_t>(start, 0);
    const std::int64_t last = std::min<std::int64_t>(start + size, std::ssize(samples));
    if (last <= first) continue;
    if (last - first < size) std::ranges::fill(mixed, Iq{});
    mix(samples.subspan(first, last - first), oscillator_of(line).after(first - line.start), &mixed[first - start]);
    for (std::size_t i = 0; i < count; ++i) {
      points[point + i] = step == 1 ? mixed[i] : sum_of(std::span(mixed).subspan(i * step, step));
    }
  }
  return points;
}

std::optional<Sweep> search_near(std::span<const Iq> samples, const Sweep& guess, std::size_t reach) {
  // The best of noise's cells is about 9 times their mean.
  constexpr float kLeastContrast = 12;
  // Where there is more than noise, more will be asked of it later.
  constexpr float kLeastBusyContrast = 25;
  constexpr int kCellsPerTrial = 4;
  const std::size_t step = step_for(guess.length(), 8.0 * reach);
  const Samples points = ribbon(samples, guess, step);
  Samples frame(2 * std::bit_ceil(points.size()));
  Samples spectrum;
  const int most_bin = static_cast<int>(std::min(reach * frame.size() / points.size(), frame.size() / 2));
  const int most_trial = 2 * static_cast<int>(reach) / kCellsPerTrial;
  const double rate_step = kCellsPerTrial / std::pow(points.size(), 2);
  struct {
    float power = 0;
    int trial = 0;
    int bin = 0;
  } best;
  const auto transform = [&](int trial) {
    mix(points, Oscillator{0, 0, trial * rate_step}.after(0.5 - points.size() / 2.0), frame.data());
    fourier(frame, spectrum);
  };
  const auto power_at = [&](int bin) { return power_of(spectrum[static_cast<std::size_t>(bin) & (frame.size() - 1)]); };
  for (int trial = -most_trial; trial <= most_trial; ++trial) {
    transform(trial);
    for (int bin = -most_bin; bin <= most_bin; ++bin) {
      if (power_at(bin) > best.power) best = {power_at(bin), trial, bin};
    }
  }
  Sweep found = guess;
  found.frequency += best.bin / static_cast<double>(frame.size() * step);
  found.rate += best.trial * rate_step / (step * step);
  found.snr = best.power / guess.length();
  if (found.snr < kLeastContrast) return std::nullopt;
  transform(best.trial);
  std::vector<float> others;
  for (int bin = -2 * most_bin; bin <= 2 * most_bin; bin += 2) others.push_back(power_at(best.bin + bin));
  const float level = noise_of(others);
  if (best.power < (level > 2.5 * guess.length() ? kLeastBusyContrast : kLeastContrast) * level) return std::nullopt;
  return found;
}

std::optional<Sweep> refine(std::span<const Iq> samples, Sweep sweep, Bounds bounds) {
  constexpr int kMostRounds = 16;
  for (int round = 0; round < kMostRounds; ++round) {
    const Sweep before = std::exchange(sweep, refine_once(samples, sweep, bounds));
    if (sweep.length() < bounds.shortest || sweep.length() > bounds.longest) return std::nullopt;
    if (sweep.span() > 1.1) {
      // Sweeps of the whole band may follow on without a break in their phase, so they are cut at its edges.
      const double centre = sweep.time_at(std::round(sweep.frequency));
      bounds.first = std::max(bounds.first, std::round(centre - 0.5 / std::abs(sweep.rate)));
      bounds.last = std::min(bounds.last, std::round(centre + 0.5 / std::abs(sweep.rate)));
      sweep = sweep.between(std::max(sweep.start, bounds.first), std::min(sweep.end, bounds.last));
    } else if (std::abs(sweep.start - before.start) + std::abs(sweep.end - before.end) < 0.1 * sweep.length()) {
      break;
    }
  }
  return sweep;
}

Sweep sharpen(std::span<const Iq> samples, const Sweep& sweep) {
  const std::size_t reach = step_for(sweep.length(), kFitPoints);
  if (reach == 1) return sweep;
  const double first = std::max(sweep.start - reach, 0.0);
  const Samples points = ribbon(samples, sweep.between(first, std::min<double>(sweep.end + reach, samples.size())), 1);
  const Interval interval = best_interval(
      points, {static_cast<std::size_t>(sweep.start - first), static_cast<std::size_t>(sweep.end - first)}, reach);
  return sweep.between(first + interval.first, first + interval.last);
}

double energy_along(std::span<const Iq> samples, const Sweep& sweep) {
  return power_of(Sum(sum_of(ribbon(samples, sweep, 1)))) / sweep.length();
}

void subtract(std::span<Iq> samples, const Sweep& sweep) {
  // Each knot takes a cell of noise with it, and what is wider than a quarter of the sweep is not the sweep.
  const double most_knots = std::min(std::clamp(sweep.cells() / 4, 4.0, 32.0), sweep.length() / 4);
  const auto knots = static_cast<std::size_t>(std::max(std::min(sweep.snr / 50, most_knots), 1.0));
  const Samples points = ribbon(samples, sweep, 1);
  Samples envelope(points.size());
  // The second round restores most of what the straight lines smoothed away.
  for (int round = 0; round < 2; ++round) add_envelope(points, knots, envelope);
  const Oscillator down = oscillator_of(sweep);
  mix(envelope, {0, -down.frequency, -down.rate}, envelope.data());
  const std::span<Iq> stretch = samples.subspan(static_cast<std::size_t>(sweep.start), envelope.size());
  std::ranges::transform(stretch, envelope, stretch.begin(), std::minus{});
}

}  // namespace dechirp::scan
