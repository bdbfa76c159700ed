#include "scan/paths.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace dechirp::scan {
namespace {

constexpr std::size_t kMostOpenPaths = 1024;
constexpr std::size_t kMostPathSweeps = 254;

struct Match {
  /// As a share of what is allowed.
  double distance = 0;
  /// How much later the track is than the path, at the same frequency.
  double delay = 0;
};

double gap_between(const Track& a, const Track& b) { return std::max(a.start() - b.end(), b.start() - a.end()); }

/// A tone's own rate is too rough to go by, so this is the slope of the latest few.
double drift_of(const Track& path) {
  const Sweep& last = path.sweeps.back();
  const Sweep& earlier = path.sweeps[path.sweeps.size() - std::min<std::size_t>(path.sweeps.size(), 8)];
  const double elapsed = last.middle() - earlier.middle();
  if (!last.is_tone() || !last.is_slow() || !earlier.is_slow()) return path.best().is_tone() ? 0 : last.rate;
  return elapsed >= kLongestFrame ? (last.frequency - earlier.frequency) / elapsed : last.rate;
}

/// For what moves too slowly to be timed by its frequency.
std::optional<Match> match_in_time(const Track& path, const Track& track) {
  // A line in a spectrum is no surer than this many bins while it drifts.
  constexpr double kDriftingBins = 16;
  const double shorter = std::min(path.best().length(), track.best().length());
  double allowed = std::max(2 / shorter, kDriftingBins / kLongestFrame) + (path.best().width + track.best().width) / 2;
  double apart = std::abs(track.best().frequency - path.best().frequency);
  if (path.wanders || track.wanders) {
    if (path.is_chirp() || track.is_chirp()) return std::nullopt;
    apart = std::max(-path.band().overlap(track.band()), allowed / 2);
  } else if (path.best().is_slow() && track.best().is_slow()) {
    const Sweep& next = track.sweeps.front();
    const Sweep& last = path.nearest(next.middle());
    const double slope = &last == &path.sweeps.back() ? drift_of(path) : last.rate;
    if (std::abs(next.rate - slope) * std::pow(std::min<double>(shorter, kLongestFrame / 2.0), 2) >
        2 * kLeastChirpCells)
      return std::nullopt;
    // The drift of a tone that only wanders says nothing.
    const double step = next.frequency - last.frequency;
    apart = std::abs(step - slope * (next.middle() - last.middle()));
    if (last.is_tone()) apart = std::min(apart, std::abs(step));
    allowed += std::abs(slope) * std::max(next.start - last.end, 0.0) / 8;
  } else if (path.is_chirp() || track.is_chirp()) {
    return std::nullopt;
  }
  return apart < allowed ? std::optional(Match{apart / allowed}) : std::nullopt;
}

const Sweep& nearest_in_frequency(const Track& track, double frequency) {
  return *std::ranges::min_element(track.sweeps, {}, [&](const Sweep& sweep) {
    return (sweep.is_tone() ? 2 : 0) + std::abs(sweep.frequency - frequency) - sweep.span() / 2;
  });
}

std::optional<Match> match_in_frequency(const Track& path, const Track& track) {
  const double longer = std::max(path.length(), track.length());
  const double gap = gap_between(path, track);
  if (gap > 2 * longer || !path.is_chirp() || !track.is_chirp()) return std::nullopt;
  if (path.band().with(track.band()).width() > 1.1) return std::nullopt;
  const Sweep& ours = nearest_in_frequency(path, track.best().frequency);
  const Sweep& theirs = nearest_in_frequency(track, ours.frequency);
  const bool ours_is_longer = ours.length() >= theirs.length();
  const Sweep& shorter = ours_is_longer ? theirs : ours;
  const Sweep& longest = ours_is_longer ? ours : theirs;
  const double share = path.is_curved() || track.is_curved() ? 0.3 : 0.03;
  const double rate_error = std::abs(ours.rate - theirs.rate);
  if (shorter.is_tone() || ours.rate * theirs.rate <= 0 ||
      rate_error > kLeastChirpCells / std::pow(shorter.length(), 2) + share * std::abs(ours.rate)) {
    return std::nullopt;
  }
  const double lag = shorter.middle() - longest.time_at(shorter.frequency);
  const double delay = ours_is_longer ? lag : -lag;
  if (std::abs(lag * longest.rate) < 4 / shorter.length()) return Match{0, 0};
  if (gap > longer / 4 || std::abs(delay) > longer / 2) return std::nullopt;
  return Match{2 * std::abs(delay) / longer, delay};
}

/// Keeps a long path's shape, in half as many sweeps.
void thin_out(std::vector<Sweep>& sweeps) {
  const double strongest = std::ranges::max(sweeps, {}, &Sweep::weight).weight();
  const double spacing = 2 * (sweeps.back().start - sweeps.front().start) / (kMostPathSweeps - 32);
  const auto recent = sweeps.end() - 8;
  std::vector<Sweep> kept{sweeps.front()};
  bool has_strongest = false;
  for (auto sweep = sweeps.begin() + 1; sweep != sweeps.end(); ++sweep) {
    const bool is_strongest = sweep->weight() == strongest && !std::exchange(has_strongest, true);
    if (is_strongest || sweep >= recent || sweep->start - kept.back().start >= spacing) kept.push_back(*sweep);
  }
  sweeps = std::move(kept);
}

/// Adds what `other` has before and after the path's own times.
void extend(std::vector<Sweep>& sweeps, const std::vector<Sweep>& other, double delay) {
  const double first = sweeps.front().start;
  const double last = sweeps.back().end;
  const auto part = [](const Sweep& sweep, double start, double end) {
    Sweep clipped = sweep.between(start, end);
    clipped.snr *= clipped.length() / sweep.length();
    return clipped;
  };
  std::ptrdiff_t before = 0;
  for (Sweep sweep : other) {
    sweep.delay(-delay);
    if (sweep.start < first - 0.5)
      sweeps.insert(sweeps.begin() + before++, part(sweep, sweep.start, std::min(sweep.end, first)));
    if (sweep.end > last + 0.5) sweeps.push_back(part(sweep, std::max(sweep.start, last), sweep.end));
  }
  if (sweeps.size() > kMostPathSweeps) thin_out(sweeps);
}

}  // namespace

void Paths::add(const Track& track) {
  Path* joined = nullptr;
  Match best;
  for (Path& path : open_) {
    std::optional<Match> match = match_in_time(path, track);
    if (!match) match = match_in_frequency(path, track);
    if (!match || (joined != nullptr && match->distance >= best.distance)) continue;
    joined = &path;
    best = *match;
  }
  const auto detections = std::ssize(track.sweeps);
  if (joined == nullptr) {
    std::vector<Sweep>& sweeps = open_.emplace_back(Path{track, detections, track.band(), track.best().power}).sweeps;
    if (sweeps.size() > kMostPathSweeps) thin_out(sweeps);
    return;
  }
  joined->detections += detections;
  joined->wanders |= track.wanders;
  joined->peak_power = std::max(joined->peak_power, track.best().power);
  joined->covered = joined->covered.with(track.band());
  if (track.best().weight() > joined->best().weight()) {
    joined->embedded = track.embedded;
    const std::vector<Sweep> weaker = std::exchange(joined->sweeps, track.sweeps);
    extend(joined->sweeps, weaker, -best.delay);
  } else {
    extend(joined->sweeps, track.sweeps, best.delay);
  }
  if (joined->wanders) gather_swings(joined - open_.data());
}

/// A modulated carrier's swings may each begin a path, until they are seen to share a band and a power.
void Paths::gather_swings(std::size_t place) {
  constexpr double kMostPowerRatio = 4;
  const Path& path = open_[place];
  const auto other = std::ranges::find_if(open_, [&](const Path& each) {
    if (&each == &path || !each.wanders || each.covered.overlap(path.covered) <= 0) return false;
    const double ratio = each.peak_power / path.peak_power;
    return ratio < kMostPowerRatio && ratio > 1 / kMostPowerRatio;
  });
  if (other == open_.end()) return;
  Path& kept = open_[place];
  if (other->best().weight() > kept.best().weight()) std::swap(kept, *other);
  extend(kept.sweeps, other->sweeps, 0);
  kept.detections += other->detections;
  kept.peak_power = std::max(kept.peak_power, other->peak_power);
  kept.covered = kept.covered.with(other->covered);
  open_.erase(other);
}

std::vector<Path> Paths::retire(double now) {
  const auto lasts = [&](const Path& path) {
    const double fade = now - path.end();
    return fade <= patience_ && (fade <= 2 * path.length() || !path.is_chirp());
  };
  auto ended = std::stable_partition(open_.begin(), open_.end(), lasts);
  if (ended - open_.begin() > std::ptrdiff_t{kMostOpenPaths}) {
    std::ranges::stable_sort(open_.begin(), ended, std::greater{}, &Path::end);
    ended = open_.begin() + kMostOpenPaths / 2;
  }
  std::vector<Path> retired(std::make_move_iterator(ended), std::make_move_iterator(open_.end()));
  open_.erase(ended, open_.end());
  return retired;
}

}  // namespace dechirp::scan
