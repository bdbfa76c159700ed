#include "scan/block_scan.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/host/arithmetic.hpp"
#include "scan/carriers.hpp"
#include "scan/peeler.hpp"
#include "scan/shadows.hpp"
#include "scan/whiten.hpp"

namespace dechirp::scan {
namespace {

/// Fine bins notch carriers out and leave the rest. But short sweeps that never stop are a comb of carriers too, and
/// only bins that are over sooner than a sweep tell them from background.
constexpr std::size_t kFineBins = 2048;
constexpr std::size_t kShortestFineFrame = 4 * kFineBins;
struct CoarseView {
  std::size_t bins = 0;
  Peeler::Frames frames;
};
constexpr std::array kCoarseViews{CoarseView{128, {512, kShortestFineFrame / 2, true}},
                                  CoarseView{16, {kShortestFrame, 512, true}}};
constexpr std::size_t kLeastFramesInBackground = 64;

std::vector<float> background_of(const Samples& samples, std::size_t bins) {
  return background(samples,
                    std::clamp<std::size_t>(std::bit_floor(samples.size() / kLeastFramesInBackground), 8, bins));
}

/// Whether something steady rises out of it in more bins than a carrier or two would.
bool is_crowded(std::vector<float> levels) {
  const float floor = quantile(levels, 0.25);
  return std::ranges::count_if(levels, [&](float level) { return level > 3 * floor; }) > 12;
}

std::vector<Track> peel_all(Samples& samples, std::span<const Rung> ladder, const Crew& crew) {
  Peeler peeler(samples, ladder, crew);
  const std::vector<float> levels = background_of(samples, kFineBins);
  peeler.whiten(levels);
  const bool may_hide_sweeps = is_crowded(levels);
  peeler.peel({.shortest = kShortestFineFrame, .tones_wait = may_hide_sweeps});
  if (may_hide_sweeps) {
    for (const CoarseView& view : kCoarseViews) {
      peeler.whiten(background_of(samples, view.bins));
      peeler.peel(view.frames);
    }
    peeler.whiten(background_of(samples, kFineBins));
    peeler.settle_tones();
  }
  peeler.peel({kShortestFrame, kShortestFineFrame / 2});
  peeler.look_again();
  return peeler.tracks();
}

/// Returns the power that they had.
double normalise(Samples& samples) {
  double power = 0;
  for (const Iq sample : samples) power += power_of(std::complex<double>(sample)) / samples.size();
  const double gain = power > 0 ? 1 / std::sqrt(power) : 0;
  for (Iq& sample : samples) sample = Iq(std::complex<double>(sample) * gain);
  return power;
}

}  // namespace

std::vector<Track> scan_block(ScanBlock block, std::span<const Rung> ladder, const Crew& crew) {
  block.first = std::max(block.first, block.heard_first);
  block.last = std::min(block.last, block.heard_last);
  const double power = normalise(block.samples);
  if (power == 0 || block.first >= block.last || block.samples.size() < kShortestFrame) return {};
  std::vector<Track> tracks = without_shadows(peel_all(block.samples, ladder, crew));
  std::ranges::move(find_carriers(block.samples, block.first, block.last, block.offset_frequency),
                    std::back_inserter(tracks));
  std::erase_if(tracks, [&](const Track& track) {
    const double from_offset = std::abs(std::remainder(track.best().frequency - block.offset_frequency, 1.0));
    // Real samples have nothing but their offset at the band's edge, whereas a burst may be at the centre frequency.
    const bool may_be_offset = !track.is_chirp() && (track.best().is_slow() || block.offset_frequency != 0);
    const bool is_offset = may_be_offset && from_offset * track.length() < 4;
    return is_offset || track.end() <= block.first || track.start() >= block.last;
  });
  for (Track& track : tracks) {
    for (Sweep& sweep : track.sweeps) sweep.power *= power;
  }
  return tracks;
}

}  // namespace dechirp::scan
