#include <spdlog/spdlog.h>

#include "cli/commands.hpp"
#include "cli/playback.hpp"
#include "cli/simulated_radio.hpp"
#include "cli/stop_signal.hpp"
#include "signal/error.hpp"

namespace dechirp {
namespace {

struct FeedOptions {
  std::string source;
  std::string socket = "push";
  SenderOptions sender;
  std::string format;
  StreamFacts stream;
  double speed = 1;
  SimulationOptions simulation;
};

StreamFacts stated_stream(const FeedOptions& options) {
  StreamFacts stream = options.stream;
  if (!options.format.empty()) {
    stream.format = parse_sample_format(options.format);
    if (!stream.format) {
      throw InputError(
          fmt::format("--format is \"{}\", but must be one of {}.", options.format, sample_format_names()));
    }
  }
  if (stream.sample_rate_hz.value_or(1) <= 0) throw InputError("--rate must be above 0.");
  if (const std::uint32_t channels = stream.channels.value_or(1); channels < 1 || channels > kMaxChannels) {
    throw InputError(fmt::format("--channels must be from 1 to {}.", kMaxChannels));
  }
  return stream;
}

SenderOptions destination(const FeedOptions& options) {
  if (options.socket != "push" && options.socket != "pub") {
    throw InputError(fmt::format("--socket is \"{}\", but must be push or pub.", options.socket));
  }
  if (options.sender.timeout_s < 0) throw InputError("--timeout must be 0 or more.");
  SenderOptions sender = options.sender;
  sender.publish = options.socket == "pub";
  return sender;
}

std::unique_ptr<Recording> open_source(const FeedOptions& options) {
  const SimulationOptions& simulation = options.simulation;
  if (options.source == "sim") return std::make_unique<SimulatedRadio>(simulation, stated_stream(options));
  if (!simulation.chirp_rates_hz_per_s.empty() || !simulation.pulse_dms.empty() || simulation.duration_s) {
    throw InputError("--chirp, --pulse and --duration belong to the simulator.\nGive sim as the source, or drop them.");
  }
  return open_recording(options.source, {.forced = stated_stream(options)});
}

int run_feed(const FeedOptions& options) {
  if (options.speed < 0) throw InputError("--speed must be 0 or more.");
  const SenderOptions sender = destination(options);
  const auto source = open_source(options);
  const StopSignal stop;
  const std::int64_t sent = play(*source, sender, options.speed, stop.raised());
  spdlog::info("sent {} samples of {} to {}", sent, source->info().format.name(), sender.endpoint);
  return kExitDone;
}

}  // namespace

void add_feed(Command& program) {
  Command command = program.subcommand("feed", "Send a recording or a simulated signal to dechirpd in 1 ms blocks");
  FeedOptions& options = command.runs(run_feed);
  command.required("source", options.source, "A WAV file, a file of bare samples, - for standard input, or sim");
  command.option("--endpoint", options.sender.endpoint, "The service's input.endpoint");
  command.option("--socket", options.socket, "push, or pub for a service whose input.socket is sub");
  command.flag("--bind", options.sender.bind, "Bind the endpoint, for a service whose input.bind is false");
  command.option("--timeout", options.sender.timeout_s,
                 "Fail if nothing is taken for this many seconds; 0 waits for ever");
  command.option("--format", options.format, "One of " + sample_format_names());
  command.option("--rate", options.stream.sample_rate_hz, "Samples per second");
  command.option("--frequency", options.stream.center_frequency_hz, "Centre frequency in Hz; else the service's holds");
  command.option("--channels", options.stream.channels, "Channels interleaved in each sample");
  command.option("--speed", options.speed, "Times real time; 0 sends as fast as the service takes");

  SimulationOptions& simulation = options.simulation;
  command.option("--chirp", simulation.chirp_rates_hz_per_s, "sim: plant a chirp of this rate in Hz/s; repeatable");
  command.option("--pulse", simulation.pulse_dms, "sim: plant a pulse of this DM; repeatable");
  command.option("--period", simulation.period_s, "sim: seconds after which the signals repeat");
  command.option("--chirp-length", simulation.chirp_length, "sim: samples in a chirp");
  command.option("--snr-db", simulation.snr_db, "sim: each signal's strength once dechirped");
  command.option("--duration", simulation.duration_s, "sim: seconds to send; else until stopped");
  command.option("--seed", simulation.seed, "sim: picks the noise");
}

}  // namespace dechirp
