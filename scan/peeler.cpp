#include "scan/peeler.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "scan/confirm.hpp"
#include "scan/whiten.hpp"

namespace dechirp::scan {
namespace {

/// What is this strong may have hidden something else.
constexpr double kHidingSnr = 300;
/// Noise seldom comes this near to the threshold.
constexpr double kNearMiss = 10;
constexpr double kClearOfClutter = 20;
/// Every nominee of a wave may lie on one long track, which is then followed to its ends only once.
constexpr std::size_t kMostSweepsInWave = 6;
constexpr double kShortestSweep = 24;

/// Wave n has the nth brightest nominee of each stretch of a frame's length. Those seldom stand for the same signal, so
/// they can be judged at the same time.
std::vector<std::vector<Sweep>> waves_of(std::span<const Sweep> nominees, std::size_t samples) {
  std::vector<std::vector<Sweep>> waves;
  std::vector<std::size_t> taken;
  for (const Sweep& nominee : nominees) {
    taken.resize(samples / static_cast<std::size_t>(nominee.length()) + 1);
    const std::size_t wave = taken.at(static_cast<std::size_t>(nominee.start / nominee.length()))++;
    waves.resize(std::max(waves.size(), wave + 1));
    waves[wave].push_back(nominee);
  }
  return waves;
}

}  // namespace

void Peeler::whiten(std::span<const float> background) {
  rest_ = scan::whiten(samples_, background);
  for (const Sweep& sweep : left_in_) subtract(rest_, sweep);
  surroundings_ = rest_;
  std::vector<float> levels(background.begin(), background.end());
  floor_ = quantile(levels, 0.5);
}

void Peeler::peel(Frames frames, double first, double last) {
  for (const Rung& rung : ladder_) {
    const bool is_wanted = rung.length() >= frames.shortest && rung.length() <= frames.longest;
    if (!is_wanted || first >= last || rung.length() >= 2 * rest_.size()) continue;
    const auto start = static_cast<std::size_t>(std::max(first - rung.length(), 0.0));
    const auto end = std::min(static_cast<std::size_t>(last) + rung.length(), rest_.size());
    std::vector<Sweep> nominees = rung.nominate(std::span(rest_).subspan(start, end - start), crew_);
    for (Sweep& nominee : nominees) nominee.delay(start);
    settle(nominees, rung, frames);
  }
}

void Peeler::settle_tones() {
  for (const auto& [rung, nominees] : std::exchange(waiting_, {})) settle(nominees, *rung, {});
}

void Peeler::settle(std::span<const Sweep> nominees, const Rung& rung, Frames frames) {
  for (const std::vector<Sweep>& wave : waves_of(nominees, rest_.size())) settle_wave(wave, rung, frames);
}

void Peeler::settle_wave(std::span<const Sweep> wave, const Rung& rung, Frames frames) {
  std::vector<Verdict> verdicts(wave.size());
  crew_.share(wave.size(), [&](const auto& take_task) {
    for (std::size_t i = 0; take_task(i);) verdicts[i] = judge(wave[i], rung, frames, kMostSweepsInWave);
  });
  const std::size_t known = tracks_.size();
  for (std::size_t i = 0; i < wave.size() && !crew_.abandoned; ++i) {
    Verdict& verdict = verdicts[i];
    if (!verdict.sweep) continue;
    const double start = verdict.track ? verdict.track->start() : verdict.sweep->start;
    const double end = verdict.track ? verdict.track->end() : verdict.sweep->end;
    const auto came_first = [&](const Track& other) {
      return std::min(end, other.end()) - std::max(start, other.start()) > std::min(end - start, other.length()) / 10;
    };
    const bool is_cut_short = verdict.track && verdict.track->sweeps.size() >= kMostSweepsInWave;
    if (is_cut_short || std::ranges::any_of(std::span(tracks_).subspan(known), came_first)) {
      verdict = judge(wave[i], rung, frames, rest_.size());
    }
    if (verdict.sweep && verdict.sweep->is_tone() && frames.tones_wait) {
      waiting_[&rung].push_back(wave[i]);
      continue;
    }
    if (verdict.sweep && (!verdict.track || verdict.track->embedded)) rejected_.push_back(*verdict.sweep);
    if (verdict.track) take(std::move(*verdict.track));
  }
}

Peeler::Verdict Peeler::judge(const Sweep& nominee, const Rung& rung, Frames frames, std::size_t most_sweeps) const {
  const double size = rest_.size();
  const Bounds bounds{0, size, std::max(kShortestSweep, rung.length() / 4.0),
                      frames.short_chirps_only ? 1.5 * frames.longest : size};
  std::optional<Sweep> sweep = search_near(rest_, nominee, rung.reach());
  if (sweep) sweep = refine(rest_, *sweep, bounds);
  if (!sweep || sweep->snr < least_snr(sweep->cells()) - kNearMiss || (frames.short_chirps_only && sweep->is_tone()))
    return {};
  if (!is_signal(rest_, *sweep)) return {sweep, std::nullopt};
  Track track = sweep->is_tone() ? Track{{*sweep}} : follow(rest_, sharpen(rest_, *sweep), most_sweeps);
  track.embedded = is_embedded(surroundings_, track);
  if (track.embedded && sweep->is_tone()) return {sweep, std::nullopt};
  return {sweep, std::move(track)};
}

void Peeler::take(Track track) {
  const double turns = std::round(track.band().middle());
  for (Sweep& sweep : track.sweeps) {
    sweep.frequency -= turns;
    subtract(rest_, sweep);
    if (!track.embedded && !track.wanders) subtract(surroundings_, sweep);
    // Before whitening, a strong carrier that crosses the sweep can outweigh it, and would be subtracted in its place.
    const double energy = energy_along(samples_, sweep);
    const bool stands_clear = energy > kClearOfClutter * clutter_around(samples_, sweep);
    sweep.power = (stands_clear ? energy : sweep.snr * floor_) / sweep.length();
    if (stands_clear) {
      subtract(samples_, sweep);
    } else {
      left_in_.push_back(sweep);
    }
  }
  if (track.best().snr > kHidingSnr) {
    hidden_first_ = std::min(hidden_first_, track.start());
    hidden_last_ = std::max(hidden_last_, track.end());
  }
  tracks_.push_back(std::move(track));
}

std::vector<Track> Peeler::tracks() const {
  std::vector<Track> sure;
  std::ranges::copy_if(tracks_, std::back_inserter(sure),
                       [&](const Track& track) { return stands_out(track, rejected_); });
  return sure;
}

}  // namespace dechirp::scan
