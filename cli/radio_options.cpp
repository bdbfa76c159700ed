#include "cli/radio_options.hpp"

#include <string_view>

#include "dechirp/error.hpp"

namespace dechirp {
namespace {

constexpr std::string_view kRadioPrefix = "soapy:";

}  // namespace

bool names_a_radio(const std::string& source) { return source.starts_with(kRadioPrefix); }

void add_radio_options(Command& command, RadioOptions& options) {
  command.option("--gain", options.gain_db, "radio: overall gain in dB");
  command.flag("--agc", options.automatic_gain, "radio: automatic gain");
  command.option("--bandwidth", options.bandwidth_hz, "radio: its filter's width in Hz");
  command.option("--antenna", options.antenna, "radio: which input");
}

void check_radio_options(const std::string& source, const RadioOptions& options) {
  if (!names_a_radio(source) &&
      (options.gain_db || options.automatic_gain || options.bandwidth_hz || !options.antenna.empty())) {
    throw InputError(
        "--gain, --agc, --bandwidth and --antenna belong to a radio.\nGive soapy:driver=NAME as the source, or drop "
        "them.");
  }
  if (options.gain_db && options.automatic_gain) throw InputError("--gain and --agc contradict each other.\nGive one.");
}

std::unique_ptr<Source> open_named_radio(const std::string& source, RadioOptions options, const ReadOptions& read,
                                         const StopSignal& stop) {
  options.arguments = source.substr(kRadioPrefix.size());
  options.stream = read.claims.forced;
  if (read.channel == kAllChannels) throw InputError("--channel all belongs to recordings.\nGive a radio --channels.");
  options.first_channel = read.channel.value_or(0);
  options.duration_s = read.duration_s;
  return open_radio(options, stop.raised());
}

}  // namespace dechirp
