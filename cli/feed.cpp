#include <spdlog/spdlog.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/key_options.hpp"
#include "cli/playback.hpp"
#include "cli/progress_bar.hpp"
#include "cli/radio_options.hpp"
#include "cli/recording_options.hpp"
#include "cli/simulated_radio.hpp"
#include "dechirp/error.hpp"
#include "io/recordings/file_recording.hpp"
#include "io/recordings/mirrored_recording.hpp"
#include "program/stop_signal.hpp"

namespace dechirp {
namespace {

/// With any header, these fit Ethernet's usual frame and a UDP packet.
constexpr std::uint32_t kUsualPayloadBytes = 1408;
constexpr std::uint32_t kMostPayloadBytes = 65'000;

struct FeedOptions {
  std::string source;
  std::string socket = "push";
  SenderOptions sender;
  std::string framing;
  std::optional<std::uint32_t> packet_bytes;
  std::string interface;
  std::string sideband = "upper";
  RecordingOptions recording;
  double speed = 1;
  RadioOptions radio;
  SimulationOptions simulation;
};

SenderOptions destination(const FeedOptions& options) {
  if (options.socket != "push" && options.socket != "pub") {
    throw InputError(fmt::format("--socket is \"{}\", but must be push or pub.", options.socket));
  }
  if (options.sender.timeout_s < 0) throw InputError("--timeout must be 0 or more.");
  SenderOptions sender = options.sender;
  sender.publish = options.socket == "pub";
  return sender;
}

std::optional<PacketDestination> packet_destination(const FeedOptions& options) {
  const SenderOptions& sender = options.sender;
  if (!sender.endpoint.starts_with(kUdpScheme)) {
    if (options.framing.empty() && !options.packet_bytes && options.interface.empty()) return std::nullopt;
    throw InputError("--framing, --packet-bytes and --interface belong to UDP.\nGive --endpoint udp://ADDRESS:PORT.");
  }
  const std::optional<UdpAddress> address = UdpAddress::parse(sender.endpoint);
  if (!address || address->port == 0)
    throw InputError("--endpoint needs a numeric address and a port, such as udp://127.0.0.1:4991.");
  if (options.socket != "push" || sender.bind || !sender.keys.key_file.empty() || !sender.status_endpoint.empty())
    throw InputError("--socket, --bind, --key and --status belong to ZeroMQ, and not to UDP.\nDrop them.");
  const auto* const name = std::ranges::find(kPacketFramingNames, options.framing);
  if (name == kPacketFramingNames.end()) throw InputError("a UDP endpoint needs --framing vita49, vdif or raw.");
  const std::uint32_t bytes = options.packet_bytes.value_or(kUsualPayloadBytes);
  if (bytes > kMostPayloadBytes) throw InputError(fmt::format("--packet-bytes must be at most {}.", kMostPayloadBytes));
  return PacketDestination{*address, options.interface.empty() ? PacketSettings{}.interface : options.interface,
                           PacketFraming(name - kPacketFramingNames.begin()), bytes};
}

/// A service has one sideband, so a recording that knows its own is given the service's.
std::unique_ptr<Source> in_sideband(std::unique_ptr<Source> recording, const std::string& sideband) {
  const std::optional<bool> is_lower = recording->info().lower_sideband;
  if (!is_lower || *is_lower == (sideband == "lower")) return recording;
  spdlog::info("mirroring the recording's {} sideband for a service whose input.sideband is \"{}\"; see --sideband",
               *is_lower ? "lower" : "upper", sideband);
  return std::make_unique<MirroredRecording>(std::move(recording));
}

/// Refuses options that the source would ignore.
void check_feed_options(const FeedOptions& options) {
  if (options.speed < 0) throw InputError("--speed must be 0 or more.");
  if (options.sideband != "upper" && options.sideband != "lower") {
    throw InputError(fmt::format("--sideband is \"{}\", but must be upper or lower.", options.sideband));
  }
  const bool is_simulator = options.source == "sim";
  const bool is_radio = names_a_radio(options.source);
  const SimulationOptions& simulation = options.simulation;
  if (!is_simulator && !(simulation.chirp_rates_hz_per_s.empty() && simulation.pulse_dms.empty())) {
    throw InputError("--chirp and --pulse belong to the simulator.\nGive sim as the source, or drop them.");
  }
  check_radio_options(options.source, options.radio);
  const ReadOptions& read = options.recording.read;
  if ((is_simulator || is_radio) && (read.start_s != 0 || !read.member.empty() || (is_simulator && read.channel))) {
    throw InputError("--start and --member belong to recordings, and --channel to them and to radios.\nDrop them.");
  }
}

std::unique_ptr<Source> open_feed_source(const FeedOptions& options, ReadOptions read) {
  if (options.source == "sim") {
    SimulationOptions simulation = options.simulation;
    simulation.duration_s = read.duration_s;
    return std::make_unique<SimulatedRadio>(simulation, read.claims.forced);
  }
  read.assume_rtl_sdr = options.source == "-";
  return in_sideband(open_recording(options.source, read), options.sideband);
}

int run_feed(const FeedOptions& options) {
  check_feed_options(options);
  const SenderOptions sender = destination(options);
  const std::optional<PacketDestination> udp = packet_destination(options);
  const auto send_all = [&](Source& source, const StopSignal& stop) {
    ProgressBar progress(source.info());
    const auto on_sent = [&](std::int64_t count) { progress.add(count); };
    const std::int64_t sent = udp ? play_packets(source, *udp, options.speed, stop.raised(), on_sent)
                                  : play(source, sender, options.speed, stop.raised(), on_sent);
    spdlog::info("sent {} samples of {} to {}", sent, source.info().format.name(), sender.endpoint);
  };
  const ReadOptions read = options.recording.checked();
  // A driver's threads must inherit the StopSignal's mask, whereas a wait for a pipe's first bytes should not.
  if (names_a_radio(options.source)) {
    const StopSignal stop;
    send_all(*open_named_radio(options.source, options.radio, read, stop), stop);
  } else {
    const auto source = open_feed_source(options, read);
    send_all(*source, StopSignal());
  }
  return kExitDone;
}

}  // namespace

void add_feed(Command& program) {
  Command command =
      program.subcommand("feed", "Send a recording, a radio or a simulated signal to dechirpd in 1 ms blocks");
  FeedOptions& options = command.runs(run_feed);
  command.required("source", options.source, std::string(kRecordingHelp) + "; soapy:driver=NAME; or sim");
  command.option("--endpoint", options.sender.endpoint, "The service's input.endpoint");
  command.option("--socket", options.socket, "push, or pub for a service whose input.socket is sub");
  command.flag("--bind", options.sender.bind, "Bind the endpoint, for a service whose input.bind is false");
  command.option("--timeout", options.sender.timeout_s,
                 "Fail if nothing is taken for this many seconds; 0 waits for ever");
  command.option("--status", options.sender.status_endpoint,
                 "The service's output.endpoint, to learn of rejections by one on another machine");
  add_key_options(command, options.sender.keys);
  command.flag("--allow-unauthenticated", options.sender.allow_unauthenticated,
               "Let --bind listen beyond this machine without keys");
  command.option("--framing", options.framing, "UDP: vita49, vdif or raw");
  command.option("--packet-bytes", options.packet_bytes, "UDP: the most bytes of samples in a packet; 1408 by default");
  command.option("--interface", options.interface, "UDP: by which packets to a multicast group leave; lo by default");
  command.option("--sideband", options.sideband, "The service's input.sideband, for a recording that states its own");
  add_stream_options(command, options.recording);
  add_stretch_options(command, options.recording);
  command.option("--speed", options.speed, "Times real time; 0 sends as fast as the service takes");

  add_radio_options(command, options.radio);

  SimulationOptions& simulation = options.simulation;
  command.option("--chirp", simulation.chirp_rates_hz_per_s, "sim: plant a chirp of this rate in Hz/s; repeatable");
  command.option("--pulse", simulation.pulse_dms, "sim: plant a pulse of this DM; repeatable");
  command.option("--period", simulation.period_s, "sim: seconds after which the signals repeat");
  command.option("--chirp-length", simulation.chirp_length, "sim: samples in a chirp");
  command.option("--snr-db", simulation.snr_db, "sim: each signal's strength once dechirped");
  command.option("--seed", simulation.seed, "sim: picks the noise");
}

}  // namespace dechirp
