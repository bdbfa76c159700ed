#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "signal/iq.hpp"
#include "signal/turns.hpp"

// The coherent bank multiplies a frame by each trial's factor, transforms it and squares it. It has three sorts of
// factor.
namespace dechirp {

/// Row = |FFT(x[n] window[n] unwind(rate t^2 + shift n))|^2, in the transform's order, where t counts samples from the
/// span's sample span_length() / 2. Trials go through all the rates at one shift, and then at the next.
struct QuadraticPhases {
  std::vector<Turns> rates{};
  /// Empty for none.
  std::vector<float> window{};
  /// The frequencies tested in each bin, which is the number of shifts.
  std::uint32_t oversample = 1;

  [[nodiscard]] std::size_t count() const { return rates.size() * oversample; }
  [[nodiscard]] Turns rate(std::size_t trial) const { return rates[trial % rates.size()]; }
  /// How far above its bin each of a trial's cells lies, in bins.
  [[nodiscard]] double bin_offset(std::size_t trial) const {
    const std::size_t shifts_before = trial / rates.size();
    return static_cast<double>(shifts_before) / oversample;
  }
  [[nodiscard]] Turns shift(std::size_t trial, std::uint32_t length) const {
    return to_turns(bin_offset(trial) / length);
  }
};

/// Row[c] = |y[lead + c]|^2, where y = IFFT(FFT(x)[k] exp(-2 pi i scale unit_turns[k])) / length.
struct PhaseFilters {
  std::vector<double> scales{};
  /// Set when scales[j] is scales[0] + j step.
  std::optional<double> step{};
  /// In the transform's order.
  std::vector<double> unit_turns{};
  std::uint32_t lead = 0;

  [[nodiscard]] std::size_t count() const { return scales.size(); }
};

/// Row[c] = |y[c]|^2, where y = IFFT(FFT(x[n] unwind(doppler n)) response) / length.
/// Trial t has Doppler shift t / responses.size() and response t % responses.size().
struct MatchedFilters {
  std::vector<Turns> dopplers{};
  /// [response][bin], in the transform's order.
  std::vector<std::vector<Iq>> responses{};

  [[nodiscard]] std::size_t count() const { return dopplers.size() * responses.size(); }
};

using CoherentBank = std::variant<QuadraticPhases, PhaseFilters, MatchedFilters>;

/// sin^2, over a frame.
std::vector<float> hann_window(std::uint32_t length);

}  // namespace dechirp
