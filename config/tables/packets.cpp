#include "config/tables/packets.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/tables/sockets.hpp"
#include "config/value.hpp"
#include "dechirp/error.hpp"

namespace dechirp::config {
namespace {

constexpr std::uint32_t kMaxHeaderBytes = 4096;
constexpr std::uint32_t kMaxReorderPackets = 1024;
constexpr std::uint32_t kLastVdifThread = 1023;
constexpr std::size_t kMaxAllowedSenders = 256;

struct PacketKey {
  std::string_view name;
  /// In the order of PacketFraming.
  std::array<bool, 3> applies{true, true, true};
};

constexpr std::array kPacketKeys{PacketKey{"reorder_packets"},
                                 PacketKey{"allowed_senders"},
                                 PacketKey{"interface"},
                                 PacketKey{"byte_order", {true, false, true}},
                                 PacketKey{"bits", {true, false, false}},
                                 PacketKey{"stream_id", {true, false, false}},
                                 PacketKey{"thread_ids", {false, true, false}},
                                 PacketKey{"header_bytes", {false, false, true}},
                                 PacketKey{"counter", {false, false, true}}};

bool reads_big_endian(const Value& value) { return value.choice({"little", "big"}) == 1; }

PacketCounter read_counter(const Value& table) {
  table.expect_keys({"offset", "bytes", "byte_order", "counts"});
  PacketCounter counter;
  if (const auto value = table.find("bytes")) counter.bytes = value->count(1, 8);
  if (const auto value = table.find("offset")) counter.offset = value->count(0, kMaxHeaderBytes - counter.bytes);
  if (const auto value = table.find("byte_order")) counter.big_endian = reads_big_endian(*value);
  if (const auto value = table.find("counts"))
    counter.counts = PacketCounter::Unit(value->choice({"packets", "samples"}));
  return counter;
}

std::vector<IpNetwork> read_senders(const Value& list) {
  std::vector<IpNetwork> networks;
  for (const Value& item : list.items()) {
    const std::optional<IpNetwork> network = IpNetwork::parse(item.text());
    if (!network) item.reject("a numeric address or network", R"(Examples are "10.0.0.7" and "10.0.0.0/24".)");
    networks.push_back(*network);
  }
  if (networks.empty() || networks.size() > kMaxAllowedSenders) {
    list.reject(fmt::format("a list of 1 to {} addresses or networks", kMaxAllowedSenders));
  }
  return networks;
}

std::vector<std::uint32_t> read_threads(const Value& list) {
  std::vector<std::uint32_t> threads;
  for (const Value& item : list.items()) {
    threads.push_back(item.count(0, kLastVdifThread));
    if (std::ranges::count(threads, threads.back()) > 1) item.fail("is listed twice", "Name each thread once.");
  }
  if (threads.empty() || threads.size() > kMaxVdifThreads)
    list.reject(fmt::format("a list of 1 to {} threads", kMaxVdifThreads));
  return threads;
}

void refuse_idle_keys(const Value& table, std::optional<PacketFraming> framing) {
  for (const PacketKey& key : kPacketKeys) {
    const auto value = table.find(key.name);
    if (!value || (framing && key.applies.at(static_cast<std::size_t>(*framing)))) continue;
    const char* const suited = kPacketFramingNames.at(std::ranges::find(key.applies, true) - key.applies.begin());
    value->fail("does not apply to this framing", fmt::format(R"(Leave it out, or set framing = "{}".)", suited));
  }
  if (!framing) return;
  for (const char* key : {"socket", "bind", "topic", "server_key", "samples_per_item", "max_message_bytes"}) {
    if (const auto value = table.find(key)) value->fail("is for ZeroMQ, and not for UDP", "Leave it out.");
  }
}

}  // namespace

Words with_packet_keys(Words keys) {
  for (const PacketKey& key : kPacketKeys) keys.push_back(key.name);
  return keys;
}

PacketSettings read_packets(const Value& table) {
  PacketSettings packets;
  if (const auto value = table.find("framing")) {
    // The nearest spelling would be another framing.
    if (value->text() == "difi" || value->text() == "DIFI")
      value->reject("the name of a framing", R"(For DIFI use "vita49".)");
    const std::size_t choice = value->choice({"vita49", "vdif", "raw", "native", "gnuradio"});
    if (choice < kPacketFramingNames.size()) packets.framing = PacketFraming(choice);
  }
  if (const auto value = table.find("reorder_packets")) packets.reorder_packets = value->count(0, kMaxReorderPackets);
  if (const auto value = table.find("allowed_senders")) packets.allowed_senders = read_senders(*value);
  if (const auto value = table.find("interface")) packets.interface = value->text();
  if (const auto value = table.find("byte_order")) packets.big_endian = reads_big_endian(*value);
  if (const auto value = table.find("bits")) {
    packets.bits = value->count(1, 32);
    if (packets.bits > 16U && packets.bits != 32U) value->reject("from 1 to 16, or 32 for floats");
  }
  if (const auto value = table.find("stream_id")) packets.stream_id = value->count(0, 0xffffffff);
  if (const auto value = table.find("thread_ids")) packets.thread_ids = read_threads(*value);
  if (const auto value = table.find("counter")) {
    packets.counter = read_counter(*value);
    packets.header_bytes = packets.counter->offset + packets.counter->bytes;
  }
  if (const auto value = table.find("header_bytes"))
    packets.header_bytes = value->count(packets.header_bytes, kMaxHeaderBytes);
  return packets;
}

PacketSettings read_packets(const std::vector<std::string>& assignments) {
  Node document = parse_document("", "--packets");
  for (const std::string& assignment : assignments) apply_override(document, "input." + assignment);
  const Node* const input = document.find("input");
  if (input == nullptr) return {};
  const Value table(*input, "--packets", "");
  table.expect_keys(with_packet_keys({"framing"}));
  return read_packets(table);
}

void settle_transport(const Value& table, InputSettings& input) {
  const auto endpoint = table.find("endpoint");
  if (!input.packets.framing && input.endpoint.starts_with(kUdpScheme)) {
    endpoint->fail("is UDP, which needs a framing of packets", R"(Add framing = "vita49", "vdif" or "raw".)");
  }
  refuse_idle_keys(table, input.packets.framing);
  if (!input.packets.framing) return;
  if (!endpoint) input.endpoint = "udp://127.0.0.1:4991";
  const std::optional<UdpAddress> address = UdpAddress::parse(input.endpoint);
  if (!address)
    endpoint->reject(R"("udp://ADDRESS:PORT" for this framing)", R"(An example is "udp://127.0.0.1:4991".)");
  if (const auto value = table.find("interface"); value && !address->host.is_multicast()) {
    value->fail("is for a multicast group", "Leave it out, and put the interface's address in the endpoint.");
  }
}

}  // namespace dechirp::config

namespace dechirp {

void check_udp_access(const InputSettings& input, const SecuritySettings& security) {
  const IpAddress host = UdpAddress::parse(input.endpoint).value().host;
  const bool is_local = is_loopback(host.is_multicast() ? input.packets.interface : host.text());
  if (is_local || !input.packets.allowed_senders.empty() || security.allow_unauthenticated) return;
  throw InputError(
      fmt::format("input.endpoint = \"{}\" lets any machine in, and UDP has no keys.\nListen on 127.0.0.1, or list the "
                  "radios' addresses, such as allowed_senders = [\"10.0.0.7\"].\n{}",
                  input.endpoint, kAcceptRiskHint));
}

}  // namespace dechirp
