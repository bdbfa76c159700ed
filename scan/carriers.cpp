#include "scan/carriers.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "scan/ladder.hpp"
#include "scan/spectra.hpp"
#include "scan/whiten.hpp"

namespace dechirp::scan {
namespace {

constexpr std::size_t kMostLines = 64;
/// A line is the highest bin for this far to either side, and is measured against the bins beyond.
constexpr std::int64_t kLineBins = 12;
constexpr std::int64_t kReferenceBins = 96;
constexpr float kLineEdge = 0.2F;
constexpr std::size_t kFloorBins = 1024;
/// Rounding and the window's leakage lie under this share of the strongest bin.
constexpr float kDynamicRange = 1e-9F;

class LineFinder {
 public:
  explicit LineFinder(std::span<const float> powers) : powers_(powers) {}

  [[nodiscard]] float power(std::int64_t bin) const { return powers_[static_cast<std::size_t>(bin) % powers_.size()]; }

  [[nodiscard]] float noise(std::int64_t first, std::int64_t count) const {
    std::vector<float> values(count);
    for (std::int64_t i = 0; i < count; ++i) values[i] = power(first + i);
    return noise_of(values);
  }

  /// The higher side counts, so that the edge of a wide signal is no line.
  [[nodiscard]] std::optional<Sweep> line_at(std::int64_t bin, float floor) const {
    for (std::int64_t near = 1; near <= kLineBins; ++near) {
      if (power(bin - near) >= power(bin) || power(bin + near) > power(bin)) return std::nullopt;
    }
    const float level = std::max(
        {floor, noise(bin - kLineBins - kReferenceBins, kReferenceBins), noise(bin + kLineBins + 1, kReferenceBins)});
    if (power(bin) < least_snr(0) * level) return std::nullopt;
    double sum = 0;
    double moment = 0;
    const auto belongs = [&](std::int64_t near) {
      return std::abs(near) <= kLineBins && power(bin + near) > kLineEdge * power(bin);
    };
    std::int64_t near = 0;
    while (belongs(near - 1)) --near;
    for (; belongs(near); ++near) {
      sum += power(bin + near);
      moment += power(bin + near) * static_cast<double>(near);
    }
    const double size = powers_.size();
    return Sweep{.frequency = std::remainder((bin + moment / sum) / size, 1.0),
                 .snr = power(bin) / level,
                 .power = sum / size,
                 .width = std::max(sum / power(bin) - Periodogram::kNoiseBins, 0.0) / size};
  }

 private:
  std::span<const float> powers_;
};

std::vector<Sweep> lines_in(std::span<const float> powers) {
  const LineFinder finder(powers);
  const float least = kDynamicRange * std::ranges::max(powers);
  const auto count = static_cast<std::int64_t>(std::min(kFloorBins, powers.size()));
  std::vector<Sweep> lines;
  for (std::int64_t first = 0; first < std::ssize(powers); first += count) {
    const float floor = std::max(finder.noise(first, count), least);
    const double bar = least_snr(0) * floor;
    for (std::int64_t bin = first; bin < first + count; ++bin) {
      if (powers[bin] <= bar) continue;
      if (const auto line = finder.line_at(bin, floor)) lines.push_back(*line);
    }
  }
  std::ranges::sort(lines, std::greater{}, &Sweep::snr);
  lines.resize(std::min(lines.size(), kMostLines));
  return lines;
}

/// A carrier that is modulated, or a narrow band of noise, is a line only in coarse bins. Each takes the place of the
/// fine lines in it, unless they are much the better description.
void add_narrow_bands(std::span<const Iq> samples, Sweep extent, double offset_frequency, std::vector<Track>& tracks) {
  constexpr std::size_t kBins = 2048;
  constexpr double kOffsetBins = 2.5;
  if (samples.size() < kLongestFrame) return;
  for (Sweep band : lines_in(background(samples, kBins))) {
    if (std::abs(std::remainder(band.frequency - offset_frequency, 1.0)) * kBins < kOffsetBins) continue;
    const auto is_inside = [&](const Track& line) {
      return std::abs(line.best().frequency - band.frequency) < band.width / 2 + 1.0 / kBins;
    };
    // A clean line's SNR stops at the dynamic range, in fine bins as in coarse ones.
    const double better = std::min(4 * band.snr, 0.25 / kDynamicRange);
    if (std::ranges::any_of(tracks, [&](const Track& line) { return is_inside(line) && line.snr() > better; }))
      continue;
    std::erase_if(tracks, is_inside);
    band.start = extent.start;
    band.end = extent.end;
    tracks.push_back({.sweeps = {band}, .wanders = true});
  }
}

}  // namespace

std::vector<Track> find_carriers(std::span<const Iq> samples, std::size_t first, std::size_t last,
                                 double offset_frequency) {
  const std::size_t length = std::min(kLongestFrame, std::bit_floor(samples.size()));
  if (length < 4 * kReferenceBins) return {};
  Periodogram periodogram(length);
  std::vector<Track> tracks;
  for (std::size_t start = first, end = 0; start < last; start = end) {
    end = start + length * 3 / 4 > last ? last : start + length / 2;
    const std::size_t frame = std::min(start - std::min(start, length / 4), samples.size() - length);
    for (Sweep line : lines_in(periodogram(&samples[frame]))) {
      if (std::abs(std::remainder(line.frequency - offset_frequency, 1.0)) * length < kLineBins) continue;
      line.start = start;
      line.end = end;
      tracks.push_back({{line}});
    }
  }
  add_narrow_bands(samples, {static_cast<double>(first), static_cast<double>(last)}, offset_frequency, tracks);
  return tracks;
}

}  // namespace dechirp::scan
