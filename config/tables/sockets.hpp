#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/stream_facts.hpp"
#include "signal/sample_format.hpp"

namespace dechirp {

struct InputSettings {
  enum class Socket { pull, sub };
  enum class Sideband { upper, lower };
  enum class Overload { drop, wait };

  std::string endpoint = "tcp://127.0.0.1:5550";
  Socket socket = Socket::pull;
  bool bind = true;
  SampleFormat format{};
  double sample_rate_hz = 0;
  double center_frequency_hz = 0;
  Sideband sideband = Sideband::upper;
  /// 1 to 16.
  std::uint32_t channels = 1;
  Overload on_overload = Overload::drop;
  /// How much of the stream may wait to be searched.
  double buffer_s = 1;
  /// How much of the stream is kept once it has been searched, at the least. [dump] raises it.
  double history_s = 0;
  /// Keeps the service awake between blocks.
  bool busy_poll = false;

  /// Of one sample of every channel.
  [[nodiscard]] std::size_t sample_bytes() const { return format.bytes() * channels; }
  bool operator==(const InputSettings&) const = default;
};

struct OutputSettings {
  std::string endpoint = "tcp://127.0.0.1:5551";
  std::uint32_t spectrum_length = 1024;
  /// Stream time averaged into each spectrum.
  double spectrum_interval_s = 0.05;

  bool operator==(const OutputSettings&) const = default;
};

struct SecuritySettings {
  bool operator==(const SecuritySettings&) const = default;
};

struct Settings;
namespace config {
class Value;
/// What [input] says of the stream.
StreamClaims read_stream_claims(const Value& top);
/// Reads [input], [output] and [security]. The facts of a recording replace those in [input]. Relative paths start at
/// `folder`.
void read_sockets(const Value& top, const std::string& folder, const StreamFacts& recording, Settings& settings);
}  // namespace config

}  // namespace dechirp
