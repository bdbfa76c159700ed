#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "io/cutouts/recorded_spectra.hpp"

// The two pictures of a pulse by which FETCH, or an astronomer, tells a burst from interference.
namespace dechirp {

/// Of each axis of both pictures.
inline constexpr std::size_t kCutoutSize = 256;

/// What a cut-out needs of a detection.
struct FoundPulse {
  std::string search;
  std::int64_t epoch = 0;
  /// Its centre at `reference_frequency_hz`, and its width, in input samples.
  std::int64_t index = 0;
  std::int64_t width = 1;
  std::optional<std::int64_t> time_ns{};
  double dm = 0;
  double sigma = 0;
  double reference_frequency_hz = 0;
};

/// Empty for a detection of another kind.
std::optional<FoundPulse> pulse_of(const Detection& detection);

struct Cutout {
  FoundPulse pulse;
  std::string path;
  Stream stream;
  /// Of the spectra that the pictures are made of: their channels from the highest down, and which are masked.
  FrequencyChannels channels{};
  std::vector<std::uint8_t> masked{};
  double spectrum_s = 0;
  std::int64_t recorded_spectra = 0;
  /// The pulse's width in spectra. A step in time is half of it, rounded down, or one spectrum.
  std::int64_t width = 1;
  /// When it reaches the highest channel, which is the middle of step 128.
  double time_s = 0;
  /// [time][frequency], dedispersed, and [DM][time], from 0 to twice its DM. Each has a median of 0 and a variance
  /// of 1.
  std::vector<float> frequency_time{};
  std::vector<float> dm_time{};
};

/// Cuts pulses out of a recording, which it reads again for each. Its memory does not depend on their sweeps.
class PulseCutter {
 public:
  /// `stream` is what the search took the recording for. Throws InputError if the recording cannot be read twice, or
  /// has no frequency axis.
  PulseCutter(std::string path, ReadOptions options, Stream stream);

  /// The search among `searches` that found it gives the band and the masks. Throws InputError if the recording does
  /// not hold the pulse.
  [[nodiscard]] Cutout cut(const FoundPulse& pulse, const std::vector<SearchSettings>& searches = {});

 private:
  const RecordedEpoch& epoch_of(const FoundPulse& pulse);

  std::string path_;
  ReadOptions options_;
  Stream stream_;
  /// Listed for the first pulse.
  std::vector<RecordedEpoch> epochs_;
};

}  // namespace dechirp
