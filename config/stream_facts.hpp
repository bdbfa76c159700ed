#pragma once

#include <cstdint>
#include <optional>

#include "config/packet_settings.hpp"
#include "signal/stream.hpp"

namespace dechirp {

inline constexpr std::uint32_t kMaxChannels = 16;
/// Of any rate or frequency that a recording states.
inline constexpr double kMaxStreamHz = 1e15;

/// What a configuration, a command line or a recording says of a stream.
struct StreamFacts {
  std::optional<SampleFormat> format{};
  std::optional<double> sample_rate_hz{};
  std::optional<double> center_frequency_hz{};
  std::optional<std::uint32_t> channels{};
  std::optional<FrequencyChannels> spectra{};
  std::optional<Observation> observation{};
  std::optional<std::int64_t> samples{};
};

/// What the user says of a recording. Its own header outranks `assumed`, and `forced` outranks both.
struct StreamClaims {
  /// From a configuration file, which may be a preset written for another receiver.
  StreamFacts assumed{};
  /// From the command line.
  StreamFacts forced{};
  /// For a file of packets.
  PacketSettings packets{};

  /// The value that holds for one fact, given what the recording itself says.
  template <class T>
  [[nodiscard]] std::optional<T> settle(std::optional<T> StreamFacts::*fact, std::optional<T> recorded = {}) const {
    if (forced.*fact) return forced.*fact;
    return recorded ? recorded : assumed.*fact;
  }
};

}  // namespace dechirp
