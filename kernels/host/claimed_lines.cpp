#include "kernels/host/claimed_lines.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/whitening.hpp"

namespace dechirp {
namespace {

float power_at(std::span<const Iq> spectrum, std::int64_t bin) {
  return bin >= 0 && bin < std::ssize(spectrum) ? power_of(spectrum[bin]) : 0;
}

/// How many bins to one side a line stands over the noise, within those limits.
std::int64_t skirt_bins(std::span<const Iq> spectrum, std::int64_t line, std::int64_t side, double least, double most) {
  constexpr std::int64_t kRun = 8;
  constexpr float kSkirtPower = 2.5;
  auto bins = static_cast<std::int64_t>(std::ceil(least));
  for (; static_cast<double>(bins) < most; bins += kRun / 2) {
    float sum = 0;
    for (std::int64_t i = 1; i <= kRun; ++i) sum += power_at(spectrum, line + side * (bins + i));
    if (sum < kRun * kSkirtPower) break;
  }
  return bins;
}

}  // namespace

std::pair<std::int64_t, float> ClaimedLines::strongest(std::span<const Iq> spectrum, double from, double to) const {
  std::pair<std::int64_t, float> best{0, 0};
  const auto last = std::min(static_cast<std::int64_t>(std::ceil(to)), std::ssize(spectrum) - 1);
  for (auto bin = static_cast<std::int64_t>(std::max(from, 0.0)); bin <= last; ++bin) {
    if (owners_[bin] == 0 && power_of(spectrum[bin]) > best.second) best = {bin, power_of(spectrum[bin])};
  }
  return best;
}

/// A line's skirts fall as the square of the distance, so a faint one cannot take a strong neighbour for its own.
void ClaimedLines::claim(const HarmonicFolder& folder, std::span<const Iq> spectrum, const PulseFit& fit, double wander,
                         std::size_t owner) {
  constexpr double kMostLines = 8192;
  constexpr double kMostWandering = 10;
  constexpr double kHighestAlias = 4;
  constexpr double kSureWidths = 4;
  constexpr float kShowingPower = 6;
  const double turn = folder.bin_of(1 / cells_);
  const double spacing = folder.bin_of(fit.frequency);
  float loudest = 0;
  for (int h = 1; h <= std::min(kHighestAlias / fit.frequency, wander > 0 ? kMostWandering : kMostLines); ++h) {
    const double centre = folder.bin_of(h * fit.frequency);
    const double off = wander * h * spacing;
    const float power = strongest(spectrum, centre - off - 1, centre + off + 1).second;
    // Even a pulse with sharp edges has harmonics that fall off so fast, and a stronger line is another source's.
    const double fall = std::pow(kSureWidths / (h * fit.duty), 2);
    if (fall >= 1) loudest = std::max(loudest, power);
    if (wander > 0 ? power < kPowerKnee : fall < 1 && (power < kShowingPower || power > fall * loudest)) continue;
    const std::int64_t line = std::llround(centre);
    const double most = std::min(spacing / 2, off + turn * std::sqrt(power));
    const std::int64_t first = std::max<std::int64_t>(line - skirt_bins(spectrum, line, -1, off + turn, most), 0);
    const std::int64_t last =
        std::min(line + skirt_bins(spectrum, line, 1, off + turn, most), std::ssize(spectrum) - 1);
    for (std::int64_t k = first; k <= last; ++k) {
      if (owners_[k] == 0) owners_[k] = owner;
      const float seen = std::max({power_at(spectrum, k - 1), power_at(spectrum, k), power_at(spectrum, k + 1)});
      amplitudes_[k] = std::max(amplitudes_[k], std::sqrt(seen) * compression(seen));
    }
  }
}

}  // namespace dechirp
