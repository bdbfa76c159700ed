#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "pipeline/planning/plan.hpp"
#include "searches/lora/receiver.hpp"

namespace dechirp::lora {

/// Eight equal chirps, which are chirps 0 to 7 of their train. Its lines are exact, and its ends are known to about an
/// eighth of a chirp.
struct Preamble {
  Train train{};
  /// Of their powers, in units of the noise beside them.
  double sum = 0;
  /// Of the middling one: Symbol::excess and Symbol::noise.
  double excess = 0;
  double noise = 0;
};

/// Tests what the fold nominates with the matched filter, in the one channel.
class PreambleTest {
 public:
  /// The receiver must outlive it.
  PreambleTest(Receiver& receiver, const Passband& band) : receiver_(receiver), band_(band) {}

  /// The guess may be `reach_hz` off its lines, and most of a chirp along them.
  std::optional<Preamble> examine(const Train& guess, double reach_hz, double least_sum);

 private:
  using Powers = std::array<double, Fold::kChirps>;
  struct Fit {
    Train train{};
    double score = -1;
    Powers powers{};
    double limited_sum = 0;
  };

  template <class Measure>
  [[nodiscard]] Powers of_each(Measure measure) const {
    Powers values{};
    std::ranges::transform(symbols_, values.begin(), measure);
    return values;
  }
  /// Demodulates the eight chirps, and tunes to the best frequency within `reach` half bins.
  Fit fit(const Train& train, int reach);
  /// How far the train's channel lies above what is searched, or if negative below.
  [[nodiscard]] double overhang_hz(const Train& train) const;
  [[nodiscard]] Train within_band(const Train& train) const;
  Fit first_fit(const Train& guess, int reach);
  Fit climb(Fit best, double chirps, int most_steps);
  [[nodiscard]] double limited_sum(int frequency) const;
  [[nodiscard]] bool are_equal(Powers powers) const;
  [[nodiscard]] bool fills_its_chirps() const;
  [[nodiscard]] bool stands_alone(double middling) const;

  Receiver& receiver_;
  Passband band_;
  /// Of the last fit.
  std::array<Symbol, Fold::kChirps> symbols_;
};

}  // namespace dechirp::lora
