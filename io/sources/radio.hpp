#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "io/source.hpp"

namespace dechirp {

/// What is left out stays as the driver has it.
struct RadioOptions {
  /// SoapySDR's, such as "driver=rtlsdr,serial=00000001".
  std::string arguments;
  /// Without a format, the radio's own, or the nearest that the wire has.
  StreamFacts stream{};
  std::uint32_t first_channel = 0;
  std::optional<double> gain_db{};
  bool automatic_gain = false;
  std::optional<double> bandwidth_hz{};
  std::string antenna{};
  std::optional<double> duration_s{};
};

/// Opens a SoapySDR radio, which streams from the first read until `stop` is set. An overflow becomes a gap, and so
/// does the time that it takes to reopen a radio that has failed. Throws InputError for a setting that the radio does
/// not have, and runtime_error if it is not there.
std::unique_ptr<Source> open_radio(const RadioOptions& options, const std::atomic<bool>& stop);

}  // namespace dechirp
