#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

// The scan works on complex samples. Its times are in samples, its frequencies in cycles a sample, and its rates in
// cycles a sample squared.
namespace dechirp::scan {

inline constexpr std::size_t kShortestFrame = 64;
inline constexpr std::size_t kLongestFrame = 65536;
/// A chirp crosses at least this many cells of frequency. What crosses fewer is a tone.
inline constexpr double kLeastChirpCells = 8;

/// One that crosses fewer than this is easily made by chance, from what something stronger leaves.
inline constexpr double kFewCells = 64;

/// A stretch of signal whose frequency is a straight line.
struct Sweep {
  double start = 0;
  double end = 0;
  /// At its middle.
  double frequency = 0;
  double rate = 0;
  /// Of its matched filter, as a ratio of powers.
  double snr = 0;
  /// Its squared amplitude, in the input's units.
  double power = 0;
  /// Of a line in a spectrum that is wider than its length explains.
  double width = 0;

  [[nodiscard]] double length() const { return end - start; }
  [[nodiscard]] double middle() const { return (start + end) / 2; }
  [[nodiscard]] double at(double time) const { return frequency + rate * (time - middle()); }
  [[nodiscard]] double time_at(double wanted) const { return middle() + (wanted - frequency) / rate; }
  [[nodiscard]] double span() const { return std::abs(rate) * length(); }
  [[nodiscard]] double low() const { return frequency - span() / 2; }
  [[nodiscard]] double high() const { return frequency + span() / 2; }
  /// Its time-bandwidth product.
  [[nodiscard]] double cells() const { return span() * length(); }
  [[nodiscard]] bool is_tone() const { return cells() < kLeastChirpCells; }
  /// Long enough to be a stretch of something that lasts.
  [[nodiscard]] bool is_slow() const { return length() >= kLongestFrame / 4.0; }
  [[nodiscard]] double energy() const { return power * length(); }
  /// How well it speaks for its signal.
  [[nodiscard]] double weight() const { return snr * length(); }
  void delay(double samples) {
    start += samples;
    end += samples;
  }
  /// The same line between other times.
  [[nodiscard]] Sweep between(double first, double last) const {
    return {first, last, at((first + last) / 2), rate, snr, power, width};
  }
};

/// The frequencies that something covers.
struct Band {
  double low = 0;
  double high = 0;

  [[nodiscard]] double width() const { return high - low; }
  [[nodiscard]] double middle() const { return (low + high) / 2; }
  /// Negative if they are apart.
  [[nodiscard]] double overlap(Band other) const { return std::min(high, other.high) - std::max(low, other.low); }
  [[nodiscard]] Band with(Band other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
};

/// One signal's unbroken path through time and frequency.
struct Track {
  /// In order of time, and never none.
  std::vector<Sweep> sweeps;
  /// Its band is about as busy just before or after it, so it may be only a moment of some modulation.
  bool embedded = false;
  /// It turns back on itself, as a modulated carrier does.
  bool wanders = false;

  [[nodiscard]] double start() const { return sweeps.front().start; }
  [[nodiscard]] double end() const { return sweeps.back().end; }
  [[nodiscard]] double length() const { return end() - start(); }
  [[nodiscard]] const Sweep& best() const { return *std::ranges::max_element(sweeps, {}, &Sweep::weight); }
  [[nodiscard]] const Sweep& nearest(double time) const;
  [[nodiscard]] Band band() const;
  /// Of all its sweeps together.
  [[nodiscard]] double snr() const;
  /// Of the straight line between its ends.
  [[nodiscard]] double chord_rate() const;
  /// That, or its best sweep's if it does not curve.
  [[nodiscard]] double rate() const;
  [[nodiscard]] bool is_curved() const;
  /// Whether it moves one way, by several times what it can resolve.
  [[nodiscard]] bool is_chirp() const;
};

}  // namespace dechirp::scan
