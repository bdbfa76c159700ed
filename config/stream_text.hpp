#pragma once

#include <string>
#include <vector>

#include "signal/stream.hpp"

namespace dechirp::config {

/// The lines of [input] that describe a stream of spectra, as a user would write them.
std::vector<std::string> input_lines(const Stream& stream);

/// The value of input.spectra.
std::string spectra_text(const FrequencyChannels& channels);

}  // namespace dechirp::config
