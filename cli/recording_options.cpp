#include "cli/recording_options.hpp"

#include <fmt/core.h>

#include <cmath>

#include "config/hints.hpp"
#include "config/tables/packets.hpp"
#include "dechirp/error.hpp"

namespace dechirp {
namespace {

std::uint32_t parse_channel(const std::string& text) {
  if (text == "all") return kAllChannels;
  const double number = config::parse_number(text).value_or(-1);
  if (number >= 0 && number < kAllChannels && number == std::floor(number)) return static_cast<std::uint32_t>(number);
  throw InputError(fmt::format("--channel is \"{}\", but must be a whole number from 0, or all.", config::shown(text)));
}

}  // namespace

ReadOptions RecordingOptions::checked() const {
  ReadOptions options = read;
  StreamFacts& stream = options.claims.forced;
  if (!format.empty()) {
    stream.format = parse_sample_format(format);
    if (!stream.format) {
      throw InputError(fmt::format("--format is \"{}\", but must be one of {}.", format, sample_format_names()));
    }
  }
  if (stream.sample_rate_hz.value_or(1) <= 0) throw InputError("--rate must be above 0.");
  if (const std::uint32_t channels = stream.channels.value_or(1); channels < 1 || channels > kMaxChannels) {
    throw InputError(fmt::format("--channels must be from 1 to {}.", kMaxChannels));
  }
  if (!channel.empty()) options.channel = parse_channel(channel);
  if (!packets.empty()) options.packets = config::read_packets(packets);
  if (options.start_s < 0) throw InputError("--start must be 0 or more.");
  if (options.duration_s.value_or(1) <= 0) throw InputError("--duration must hold at least one sample.");
  return options;
}

void add_stretch_options(Command& command, RecordingOptions& options) {
  ReadOptions& read = options.read;
  command.option("--start", read.start_s, "Seconds to skip, counted from the first sample");
  command.option("--duration", read.duration_s, "Seconds to read; else to the end");
  command.option("--channel", options.channel,
                 "Which frequency channel of a GUPPI or PSRDADA file, or coarse channel of a filterbank, from 0, or "
                 "all; or which input of a radio");
  command.option("--member", read.member, "Which recording of a SigMF archive");
  command.option("--port", read.port, "Which UDP port's packets of a pcap file");
  command.option("--packets", options.packets,
                 "A key of [input] for the file's packets, such as thread_ids=[0,1]; repeatable");
}

void add_stream_options(Command& command, RecordingOptions& options) {
  StreamFacts& stream = options.read.claims.forced;
  command.option("--format", options.format, "One of " + sample_format_names());
  command.option("--rate", stream.sample_rate_hz, "Samples per second");
  command.option("--frequency", stream.center_frequency_hz, "Centre frequency in Hz");
  command.option("--channels", stream.channels, "Channels interleaved in each sample");
}

}  // namespace dechirp
