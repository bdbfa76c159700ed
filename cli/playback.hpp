#pragma once

#include <atomic>
#include <cstdint>

#include "formats/recording.hpp"
#include "net/sender.hpp"

namespace dechirp {

/// Sends a recording in blocks of 1 ms, at `speed` times real time or unpaced for 0, until it ends or `stop` is set.
/// Then it sends `end`, and returns how many samples went. Throws InputError if the recording's rate is unknown.
std::int64_t play(Recording& recording, const SenderOptions& destination, double speed, const std::atomic<bool>& stop);

}  // namespace dechirp
