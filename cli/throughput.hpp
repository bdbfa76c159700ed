#pragma once

#include <vector>

#include "config/settings.hpp"
#include "signal/results.hpp"
#include "signal/simulator.hpp"
#include "signal/status.hpp"

namespace dechirp {

struct Throughput {
  /// Of the stream. Over the sample rate, this is the real-time headroom.
  double samples_per_s = 0;
  /// Every point of every transform of every trial, over all searches.
  double trial_samples_per_s = 0;
  /// As the pipeline stood at the end; the status names the back end and the device.
  Status status{};
  Footprint footprint{};
  /// The first few.
  std::vector<Detection> detections{};
};

/// What a timed stream holds.
struct TimedStream {
  /// Its first samples, in the wire format.
  std::vector<std::byte> opening{};
  /// What follows, over and over.
  Scene steady{};
  /// In place of that, in the wire format.
  std::vector<std::byte> loop{};
};

/// Noise that repeats within a span would be a signal, so it is at least this many samples long.
std::int64_t noise_period(const Settings& settings);

/// Times the whole pipeline on noise, flat out and in its steady state, for about `seconds` and at least two jobs.
/// Throws what the engine throws, and runtime_error if the frames searched do not account for the samples.
Throughput measure_throughput(const Settings& settings, double seconds, const TimedStream& stream = {});

}  // namespace dechirp
