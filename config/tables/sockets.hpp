#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/stream_facts.hpp"
#include "signal/stream.hpp"

namespace dechirp {

struct InputSettings : Stream {
  enum class Socket { pull, sub };
  enum class Framing { native, gnuradio };
  enum class Overload { drop, wait };

  std::string name = "input";
  /// Whether it is a [[stream]], and not [input].
  bool listed = false;
  std::string endpoint = "tcp://127.0.0.1:5550";
  Socket socket = Socket::pull;
  bool bind = true;
  Overload on_overload = Overload::drop;
  /// How much of the stream may wait to be searched.
  double buffer_s = 1;
  /// How much of the stream is kept once it has been searched, at the least. With [dump], 0 is what triggers need.
  double history_s = 0;
  /// Keeps the service awake between blocks.
  bool busy_poll = false;
  Framing framing = Framing::native;
  /// The first part of each message, as a GNU Radio PUB sink's key. Empty takes any, or none.
  std::string topic{};
  /// In one of the items that GNU Radio's indices count.
  std::uint32_t samples_per_item = 1;
  /// Of one part.
  std::int64_t max_message_bytes = 256 << 20;
  /// The path of the sender's public key, if the sender is the CURVE server.
  std::string server_key{};
  /// With a framing in these, the endpoint is UDP's and the keys of ZeroMQ are idle.
  PacketSettings packets{};

  /// The samples that wait, and those that are kept, each stop at 4 GiB.
  [[nodiscard]] double longest_history_s() const {
    return 0x1p32 / (sample_rate_hz * static_cast<double>(sample_bytes()));
  }
  bool operator==(const InputSettings&) const = default;
};

struct OutputSettings {
  std::string endpoint = "tcp://127.0.0.1:5551";
  std::uint32_t spectrum_length = 1024;
  /// Stream time averaged into each spectrum.
  double spectrum_interval_s = 0.05;
  /// Where the spectra also go as bare float vectors; empty for nowhere.
  std::string vectors_endpoint{};

  bool operator==(const OutputSettings&) const = default;
};

struct SecuritySettings {
  /// The path of the service's secret key; empty for no CURVE.
  std::string key{};
  /// The paths of the clients' public keys, or of folders of them.
  std::vector<std::string> clients{};
  /// Whether `sockets` names each. False without a key.
  bool on_input = false;
  bool on_output = false;
  /// Accepts the risk of listening beyond this machine without keys.
  bool allow_unauthenticated = false;

  bool operator==(const SecuritySettings&) const = default;
};

/// Whether `host` is "localhost", "lo", or a number in 127.0.0.0/8 or ::1, the last with or without brackets.
bool is_loopback(std::string_view host);
/// Whether only this machine can reach a ZeroMQ socket that binds `endpoint`.
bool is_local_endpoint(std::string_view endpoint);
/// Ends the refusal of any other address.
inline constexpr std::string_view kAcceptRiskHint =
    "To accept the risk, make this the file's first line (or put its last part under [security], if that is there):\n"
    "security.allow_unauthenticated = true";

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
