#include <arpa/inet.h>
#include <spdlog/spdlog.h>

#include <filesystem>
#include <map>

#include "config/settings.hpp"
#include "config/tables/packets.hpp"
#include "config/tables/spectra.hpp"
#include "config/tables/streams.hpp"
#include "dechirp/error.hpp"

namespace dechirp::config {
namespace {

constexpr double kMaxHz = 1e15;
constexpr double kMaxSeconds = 3600;

Value input_table(const Value& top) {
  Value table = stream_table(top);
  Words keys = with_packet_keys({"endpoint",
                                 "socket",
                                 "bind",
                                 "framing",
                                 "format",
                                 "sample_rate_hz",
                                 "center_frequency_hz",
                                 "sideband",
                                 "channels",
                                 "on_overload",
                                 "buffer_s",
                                 "history_s",
                                 "busy_poll",
                                 "topic",
                                 "samples_per_item",
                                 "max_message_bytes",
                                 "server_key",
                                 "spectra",
                                 "observation",
                                 "recorded_samples"});
  if (table.node().key == "stream") keys.insert(keys.end(), {"name", "device"});
  table.expect_keys(keys);
  return table;
}

SampleFormat read_format(const Value& value) {
  if (const auto format = parse_sample_format(value.text())) return *format;
  const std::string names = sample_format_names();
  Words choices = split(names, ',');
  for (std::string_view& choice : choices) choice = trimmed(choice);
  value.reject("a sample format", suggest(value.text(), choices));
}

std::string read_endpoint(const Value& value) {
  std::string endpoint = value.text();
  const std::string_view port = std::string_view(endpoint).substr(endpoint.rfind(':') + 1);
  const double number = parse_number(port).value_or(-1);
  const bool is_port = port.find_first_not_of("0123456789") == std::string_view::npos && number >= 0 && number <= 65535;
  const bool is_tcp = endpoint.starts_with("tcp://") && (port == "*" || is_port);
  const bool is_ipc = endpoint.starts_with("ipc://") && endpoint != "ipc://";
  if (!is_tcp && !is_ipc)
    value.reject(R"("tcp://ADDRESS:PORT" or "ipc://PATH")", "An example is \"tcp://127.0.0.1:5550\".");
  return endpoint;
}

StreamClaims read_claims(const Value& input) {
  StreamClaims claims;
  const auto facts = [&](const Value& value) -> StreamFacts& {
    return value.node().from_command_line ? claims.forced : claims.assumed;
  };
  if (const auto value = input.find("format")) facts(*value).format = read_format(*value);
  if (const auto value = input.find("sample_rate_hz")) facts(*value).sample_rate_hz = value->positive(kMaxHz);
  if (const auto value = input.find("center_frequency_hz")) facts(*value).center_frequency_hz = value->number();
  if (const auto value = input.find("channels")) facts(*value).channels = value->count(1, kMaxChannels);
  read_spectra_claims(input, claims);
  claims.packets = read_packets(input);
  return claims;
}

std::string show(const SampleFormat& format) { return format.name(); }
std::string show(double number) { return fmt::format("{}", number); }

/// Puts the recording's value, else the table's, in `setting`. Returns whether there was either.
template <class T>
bool settle(const Value& input, std::string_view key, std::optional<T> StreamFacts::*fact, const StreamFacts& recording,
            T& setting) {
  const StreamClaims claims = read_claims(input);
  const std::optional<T>& stated = claims.forced.*fact ? claims.forced.*fact : claims.assumed.*fact;
  const std::optional<T>& found = recording.*fact;
  if (stated && found && *stated != *found) {
    spdlog::info("{}: using the recording's {}, {}, in place of {}", input.node().find(key)->origin, key, show(*found),
                 show(*stated));
  }
  setting = found.value_or(stated.value_or(setting));
  return stated || found;
}

std::string read_key_path(const Value& value, const std::string& folder) {
  if (value.text().empty()) value.reject("the path of a key", "Make one with `dechirp keys NAME`.");
  return (std::filesystem::path(folder) / value.text()).string();
}

void read_framing(const Value& table, InputSettings& input) {
  input.packets = read_packets(table);
  if (const auto value = table.find("framing"); value && !input.packets.framing) {
    input.framing = InputSettings::Framing(value->choice({"native", "gnuradio"}));
  }
  if (const auto value = table.find("topic")) {
    input.topic = value->text();
    if (!input.topic.empty() && input.socket != InputSettings::Socket::sub) {
      value->fail("needs a publishing sender", R"(Set input.socket = "sub", or leave the topic out.)");
    }
  }
  if (const auto value = table.find("samples_per_item")) input.samples_per_item = value->count(1, 1U << 24);
  const auto sample_bytes = static_cast<std::int64_t>(input.sample_bytes());
  input.max_message_bytes = std::max(input.max_message_bytes, sample_bytes);
  if (const auto value = table.find("max_message_bytes"))
    input.max_message_bytes = value->whole(std::max<std::int64_t>(1 << 20, sample_bytes), std::int64_t{1} << 36);
}

InputSettings read_input(const Value& table, const std::string& folder, const StreamFacts& recording) {
  InputSettings input;
  if (const auto value = table.find("name")) {
    input.name = value->text();
    input.listed = true;
  }
  if (!settle(table, "format", &StreamFacts::format, recording, input.format)) {
    table.fail("has no format", R"(Add it to that table, such as format = "ci16_le".)");
  }
  if (!settle(table, "sample_rate_hz", &StreamFacts::sample_rate_hz, recording, input.sample_rate_hz)) {
    table.fail("has no sample_rate_hz", "Add it to that table, such as sample_rate_hz = 2.5e6.");
  }
  if (!recording.spectra)
    settle(table, "center_frequency_hz", &StreamFacts::center_frequency_hz, recording, input.center_frequency_hz);
  settle(table, "channels", &StreamFacts::channels, recording, input.channels);

  using Input = InputSettings;
  if (const auto value = table.find("endpoint"))
    input.endpoint = value->text().starts_with(kUdpScheme) ? value->text() : read_endpoint(*value);
  if (const auto value = table.find("socket")) input.socket = Input::Socket(value->choice({"pull", "sub"}));
  if (const auto value = table.find("bind")) input.bind = value->boolean();
  if (const auto value = table.find("sideband")) input.sideband = Input::Sideband(value->choice({"upper", "lower"}));
  if (const auto value = table.find("on_overload"))
    input.on_overload = Input::Overload(value->choice({"drop", "wait"}));
  if (const auto value = table.find("buffer_s")) input.buffer_s = value->positive(kMaxSeconds);
  if (const auto value = table.find("history_s")) {
    input.history_s = value->number();
    if (input.history_s < 0 || input.history_s > kMaxSeconds) value->reject(fmt::format("from 0 to {}", kMaxSeconds));
  }
  if (const auto value = table.find("busy_poll")) input.busy_poll = value->boolean();
  if (const auto value = table.find("server_key")) input.server_key = read_key_path(*value, folder);
  settle_spectra(table, recording, input);
  read_framing(table, input);
  // A recording has no socket, and tells its own framing.
  if (!recording.format) settle_transport(table, input);
  return input;
}

OutputSettings read_output(const Value& table) {
  table.expect_keys({"endpoint", "spectrum_length", "spectrum_interval_s", "vectors_endpoint"});
  OutputSettings output;
  if (const auto value = table.find("endpoint")) output.endpoint = read_endpoint(*value);
  if (const auto value = table.find("spectrum_length"))
    output.spectrum_length = value->count(kMinFftLength, kMaxFftLength);
  if (const auto value = table.find("spectrum_interval_s")) output.spectrum_interval_s = value->positive(kMaxSeconds);
  if (const auto value = table.find("vectors_endpoint")) output.vectors_endpoint = read_endpoint(*value);
  return output;
}

SecuritySettings read_security(const Value& table, const std::string& folder, const InputSettings& input) {
  table.expect_keys({"key", "clients", "sockets", "allow_unauthenticated"});
  SecuritySettings security;
  if (const auto value = table.find("allow_unauthenticated")) security.allow_unauthenticated = value->boolean();
  if (!table.find("key") && !table.find("clients") && !table.find("sockets")) return security;

  security.key = read_key_path(table.require("key", R"("service.key_secret")"), folder);
  const auto sockets = table.find("sockets");
  security.on_input = security.on_output = !sockets;
  for (const Value& name : sockets ? sockets->items() : std::vector<Value>{}) {
    (name.choice({"input", "output"}) == 0 ? security.on_input : security.on_output) = true;
  }
  if (security.on_output || (security.on_input && input.server_key.empty())) {
    const Value clients = table.require("clients", R"(["alice.key"])");
    for (const Value& path : clients.items()) security.clients.push_back(read_key_path(path, folder));
    if (security.clients.empty()) clients.reject("a list of public keys, or of folders of them");
  }
  return security;
}

void check_distinct(const Value& input, const Settings& settings) {
  std::map<std::string, std::string_view> users;
  for (const auto& [name, endpoint] :
       {std::pair("input", settings.input.endpoint), std::pair("output", settings.output.endpoint),
        std::pair("output.vectors_endpoint", settings.output.vectors_endpoint)}) {
    const auto [other, is_new] = users.emplace(endpoint, name);
    if (!is_new && !endpoint.ends_with('*')) {
      throw InputError(fmt::format("{}: {} and {} share the endpoint {}.\nGive each its own.", input.node().origin,
                                   other->second, name, endpoint));
    }
  }
}

}  // namespace

StreamClaims read_stream_claims(const Value& top) { return read_claims(input_table(top)); }

void read_sockets(const Value& top, const std::string& folder, const StreamFacts& recording, Settings& settings) {
  const Value input = input_table(top);
  if (const auto table = top.find("output")) settings.output = read_output(*table);
  settings.input = read_input(input, folder, recording);
  if (const auto table = top.find("security")) settings.security = read_security(*table, folder, settings.input);
  if (const auto value = input.find("server_key"); value && settings.security.key.empty()) {
    value->fail("needs a key for this service too", R"(Add it under [security], such as key = "service.key_secret".)");
  }
  check_distinct(input, settings);
}

}  // namespace dechirp::config

namespace dechirp {

bool is_loopback(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string text(host);
  if (in_addr address{}; inet_pton(AF_INET, text.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24 == 127;
  if (in6_addr address{}; inet_pton(AF_INET6, text.c_str(), &address) == 1) return IN6_IS_ADDR_LOOPBACK(&address);
  return host == "localhost" || host == "lo";
}

bool is_local_endpoint(std::string_view endpoint) {
  constexpr std::string_view kTcp = "tcp://";
  if (!endpoint.starts_with(kTcp)) return endpoint.starts_with("ipc://");
  endpoint.remove_prefix(kTcp.size());
  return is_loopback(endpoint.substr(0, endpoint.rfind(':')));
}

}  // namespace dechirp
