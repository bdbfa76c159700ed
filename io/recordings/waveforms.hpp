#pragma once

#include "config/settings.hpp"

namespace dechirp {

/// Fills in every RecordedWaveform with the first channel of its file. A file of bare samples is taken to have the
/// input's format, channels and rate. Throws InputError.
void load_waveforms(Settings& settings);

}  // namespace dechirp
