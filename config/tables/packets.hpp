#pragma once

#include <string>
#include <vector>

#include "config/hints.hpp"
#include "config/packet_settings.hpp"

namespace dechirp {

struct InputSettings;
struct SecuritySettings;

/// Throws InputError if a UDP input would let any other machine in, and nobody has accepted that.
void check_udp_access(const InputSettings& input, const SecuritySettings& security);

namespace config {

class Value;

/// `keys`, and those of PacketSettings.
Words with_packet_keys(Words keys);
/// From [input].
PacketSettings read_packets(const Value& table);
/// From KEY=VALUE arguments.
PacketSettings read_packets(const std::vector<std::string>& assignments);
/// Checks that a service's endpoint, framing and other keys go together, and gives packets their default endpoint.
void settle_transport(const Value& table, InputSettings& input);

}  // namespace config
}  // namespace dechirp
