#pragma once

#include <memory>
#include <string>

#include "io/recordings/readers/container.hpp"
#include "io/sources/radio.hpp"
#include "program/program.hpp"
#include "program/stop_signal.hpp"

// What the commands that read a radio share.
namespace dechirp {

/// Whether `source` is "soapy:ARGUMENTS".
bool names_a_radio(const std::string& source);

/// Adds `--gain`, `--agc`, `--bandwidth` and `--antenna`.
void add_radio_options(Command& command, RadioOptions& options);
/// Throws InputError if they contradict each other, or if `source` would ignore them.
void check_radio_options(const std::string& source, const RadioOptions& options);

std::unique_ptr<Source> open_named_radio(const std::string& source, RadioOptions options, const ReadOptions& read,
                                         const StopSignal& stop);

}  // namespace dechirp
