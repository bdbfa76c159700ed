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
  bool operator==(const QuadraticPhases&) const = default;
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
  bool operator==(const PhaseFilters&) const = default;
};

/// Row[c] = |y[c - rotation]|^2, where y = IFFT(FFT(x[n] unwind(doppler n)) response) / length, and cells wrap.
/// Trial t has Doppler shift t / responses.size() and response t % responses.size().
struct MatchedFilters {
  std::vector<Turns> dopplers{};
  /// For each Doppler shift, how much earlier a periodic waveform comes with each frame, in 2^-32 of a sample.
  std::vector<std::int64_t> slides{};
  /// [response][bin], in the transform's order.
  std::vector<std::vector<Iq>> responses{};

  [[nodiscard]] std::size_t count() const { return dopplers.size() * responses.size(); }
  /// What has slid by the middle of a span's frame, rounded, from 0 to under `length`.
  [[nodiscard]] std::uint32_t rotation(std::size_t shift, std::int64_t frame_in_span, std::uint32_t length) const {
    const std::int64_t samples = (slides[shift] * (2 * frame_in_span + 1) + (std::int64_t{1} << 32)) >> 33;
    return (samples % length + length) % length;
  }
  bool operator==(const MatchedFilters&) const = default;
};

using CoherentBank = std::variant<QuadraticPhases, PhaseFilters, MatchedFilters>;

/// sin^2, over a frame.
std::vector<float> hann_window(std::uint32_t length);

}  // namespace dechirp
