#include "scan/shadows.hpp"

#include <algorithm>

namespace dechirp::scan {
namespace {

/// Shares of a signal's power. Harmonics and images are weaker than the first, and spurs than the second.
constexpr double kDistortion = 0.03;
constexpr double kSpur = 1e-3;
constexpr double kMostHarmonic = 15;
/// A share of its energy, under which nothing is believed while it lasts.
constexpr double kDynamicRangeShare = 3e-6;

/// The harmonic that a ratio of rates stands for, or 0.
double order_of(double ratio, double unsure) {
  const double order = std::round(ratio);
  const double allowed = unsure + (std::abs(order) > 3 ? 0.05 : 0.03 * std::abs(order));
  return std::abs(order) <= kMostHarmonic && std::abs(ratio - order) < allowed ? order : 0;
}

bool lasts_through(const Outline& signal, const Outline& other) {
  const bool has_carrier = signal.shape == Outline::Shape::carrier || other.shape == Outline::Shape::carrier;
  const double sweep_length = std::min(signal.band.width() / std::abs(signal.rate), signal.end - signal.start);
  const double slack = std::max(has_carrier ? kLongestFrame : 0.0, signal.rate != 0 ? sweep_length : 0);
  return other.start >= signal.start - slack && other.end <= signal.end + slack;
}

bool covers(Band band, Band other) { return band.overlap(other) >= 0.8 * other.width() - 0.03 * band.width(); }

bool is_harmonic(const Outline& carrier, const Outline& other, double zero_frequency) {
  constexpr double kMostOrder = 64;
  const double fundamental = carrier.band.middle() - zero_frequency;
  const double order = std::round((other.band.middle() - zero_frequency) / fundamental);
  if (!(std::abs(order) >= 1 && std::abs(order) <= kMostOrder) || order == 1) return false;
  const double allowed =
      (std::abs(order) / 4 + 1) / kLongestFrame + (std::abs(order) * carrier.band.width() + other.band.width()) / 2;
  return std::abs(other.band.middle() - zero_frequency - order * fundamental) <
             std::min(allowed, std::abs(fundamental) / 8) &&
         (other.wanders ? other.peak_power : other.best.power) < (order > 0 ? 0.25 : kDistortion) * carrier.best.power;
}

/// A modulated carrier may by chance make a chirp, or a few alike.
bool is_moment_of(const Outline& modulated, const Outline& other) {
  const bool is_too_many = other.shape == Outline::Shape::sweeps && 8 * other.detections > modulated.detections;
  // Where it turns, at the ends of its furthest swings, it is a brief tone.
  const bool is_brief_tone = other.shape == Outline::Shape::carrier && !other.best.is_slow();
  const double reach = is_brief_tone ? 0.15 * modulated.band.width() : 0;
  const Band swings{modulated.band.low - reach, modulated.band.high + reach};
  const bool is_rival = other.wanders && 2 * other.detections >= modulated.detections;
  return !is_rival && !is_too_many && swings.overlap(other.band) >= other.band.width() / 2 &&
         other.best.power < 2 * modulated.peak_power;
}

bool is_tooth(const Outline& comb, const Outline& other) {
  const double apart = std::abs(other.best.frequency - comb.best.frequency);
  return other.best.power < comb.best.power && apart < 2 * comb.band.width() &&
         std::abs(std::remainder(apart, 1 / comb.period)) < 2 / other.best.length();
}

/// Repeated sweeps are a comb of lines, and the ends of any sweep ring.
bool is_left_over(const Outline& signal, const Outline& carrier) {
  const Band near{signal.band.low - 0.05 * signal.band.width(), signal.band.high + 0.05 * signal.band.width()};
  if (near.overlap(carrier.band) < 0) return false;
  // What a brief chirp leaves cannot go on swinging long before or after it.
  if (carrier.wanders && carrier.end - carrier.start > 4 * (signal.end - signal.start)) return false;
  if (!carrier.best.is_slow()) return carrier.best.energy() < (carrier.wanders ? 1 : 0.2) * signal.best.energy();
  return signal.shape == Outline::Shape::sweeps && carrier.best.power * signal.best.cells() < 4 * signal.best.power;
}

bool is_distortion(const Outline& signal, const Outline& other) {
  const double unsure = 4 / std::pow(other.best.length(), 2) / std::abs(signal.rate);
  const double order = order_of(other.rate / signal.rate, unsure + (signal.is_curved && other.is_curved ? 0.3 : 0));
  if (order == 0) return false;
  const double share = other.best.power / signal.best.power;
  if (std::abs(order) > 1) return share < kDistortion;
  // A packet may have a few sweeps that run the other way.
  if (covers(signal.band, other.band))
    return 4 * other.count <= signal.count || share < (order > 0 ? 0.5 : kDistortion);
  const bool is_image = order < 0 && covers({-signal.band.high, -signal.band.low}, other.band);
  return share < (is_image ? kDistortion : kSpur);
}

bool is_shadow_of(const Track& chirp, const Track& other) {
  const Sweep& weak = other.best();
  if (weak.middle() < chirp.start() - 0.05 * chirp.length() || weak.middle() > chirp.end() + 0.5 * chirp.length())
    return false;
  const double share = weak.power / chirp.best().power;
  const bool is_blip = weak.is_tone() && other.length() < chirp.length() / 8;
  if ((share > 0.5 && !is_blip) || weak.energy() > 0.2 * chirp.best().energy() || other.length() > 4 * chirp.length())
    return false;
  const bool is_in_band = chirp.band().overlap(other.band()) >= 0;
  if (weak.cells() < kFewCells || other.wanders) return is_in_band || share < kDistortion;
  if (other.embedded && share < kSpur) return true;
  const double ratio = weak.rate / chirp.nearest(weak.middle()).rate;
  if (const double order = order_of(ratio, 0); order != 0) {
    return share < (std::abs(order) > 1 ? kDistortion : kSpur);
  }
  // A room's reverberation fills the wedge behind a chirp, and lines of nearly its rate fit in there.
  return is_in_band && ratio > 0.6 && ratio < 1.6;
}

}  // namespace

std::vector<Track> without_shadows(const std::vector<Track>& tracks) {
  std::vector<const Track*> chirps;
  for (const Track& track : tracks) {
    if (!track.best().is_tone()) chirps.push_back(&track);
  }
  std::vector<Track> kept;
  std::ranges::copy_if(tracks, std::back_inserter(kept), [&](const Track& track) {
    return std::ranges::none_of(chirps, [&](const Track* chirp) { return is_shadow_of(*chirp, track); });
  });
  return kept;
}

bool explains(const Outline& signal, const Outline& other, double zero_frequency) {
  using enum Outline::Shape;
  if (!lasts_through(signal, other)) return false;
  if (signal.wanders) return is_moment_of(signal, other);
  if (signal.shape == carrier)
    return other.shape == carrier &&
           (signal.period > 0 ? is_tooth(signal, other) : is_harmonic(signal, other, zero_frequency));
  if (other.best.energy() < kDynamicRangeShare * signal.best.energy()) return true;
  const bool is_line =
      other.shape == carrier || (other.best.is_slow() && other.band.width() < 0.01 * signal.band.width());
  return is_line ? is_left_over(signal, other) : is_distortion(signal, other);
}

}  // namespace dechirp::scan
