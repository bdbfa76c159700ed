#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "signal/iq.hpp"
#include "signal/sample_format.hpp"

// A configuration after each value has been checked by itself. What depends on several values, such as whether a
// sweep fits its transform, is the planner's to check. Members carry the names of their keys.
namespace dechirp {

inline constexpr std::uint32_t kMinFftLength = 64;
inline constexpr std::uint32_t kMaxFftLength = 1U << 24;

struct InputSettings {
  enum class Socket { pull, sub };
  enum class Sideband { upper, lower };
  enum class Overload { drop, wait };

  std::string endpoint = "tcp://127.0.0.1:5550";
  Socket socket = Socket::pull;
  bool bind = true;
  SampleFormat format{};
  double sample_rate_hz = 0;
  double center_frequency_hz = 0;
  Sideband sideband = Sideband::upper;
  /// 1 to 16.
  std::uint32_t channels = 1;
  Overload on_overload = Overload::drop;
  /// How much of the stream may wait to be searched.
  double buffer_s = 1;
  /// Keeps the service awake between blocks.
  bool busy_poll = false;

  /// Of one sample of every channel.
  [[nodiscard]] std::size_t sample_bytes() const { return format.bytes() * channels; }
};

struct OutputSettings {
  std::string endpoint = "tcp://127.0.0.1:5551";
  std::uint32_t spectrum_length = 1024;
  /// Stream time averaged into each spectrum.
  double spectrum_interval_s = 0.05;
};

struct ComputeSettings {
  /// "auto", "opencl", "cpu" and "reference".
  enum class Backend { automatic, opencl, cpu, reference };

  Backend backend = Backend::automatic;
  /// Part of an OpenCL device's name; empty takes the best.
  std::string device{};
  /// 0 means all cores.
  std::uint32_t threads = 0;
  /// Reruns a sample of the live frames and trials on the CPU.
  bool compare = false;
};

struct TrialGrid {
  double min = 0;
  double max = 0;
  std::optional<double> step{};
};
/// A list, which is not empty, or a grid.
using TrialRange = std::variant<std::vector<double>, TrialGrid>;

struct DriftSettings {
  enum class Window { none, hann };

  TrialRange rate_hz_per_s{};
  std::optional<std::uint32_t> hop{};
  Window window = Window::none;
};

struct DispersionSettings {
  TrialRange dm{};
  /// Powers of two, in order.
  std::uint32_t min_width = 1;
  std::uint32_t max_width = 512;
};

/// A GPS L1 C/A code, 1 to 32.
struct GpsCode {
  int prn = 1;
};
/// A linear sweep between two offsets from the input's 0 Hz.
struct Sweep {
  double start_hz = 0;
  double stop_hz = 0;
  double duration_s = 0;
};
/// A recorded waveform, whose 0 Hz is the input's. The configuration gives `path`; whoever reads files fills in the
/// rest before planning.
struct RecordedWaveform {
  std::string path;
  double sample_rate_hz = 0;
  std::vector<Iq> samples{};
};
struct ReplicaSource {
  /// What detections call it: "gps-l1ca:12", "sweep:1000:15000:0.3", or a path as it was written.
  std::string name;
  std::variant<GpsCode, Sweep, RecordedWaveform> waveform;
};

struct ReplicaSettings {
  std::vector<ReplicaSource> replicas{};
  TrialRange doppler_hz = std::vector<double>{0};
  /// Whether the waveform repeats without a pause. By default GPS codes do and the others do not.
  std::optional<bool> periodic{};
};

struct BandSettings {
  double center_hz = 0;
  double width_hz = 0;
  std::optional<std::uint32_t> decimation{};
};

/// Sky frequencies.
struct FrequencyRange {
  double min = 0;
  double max = 0;
};

struct PowerSettings {
  std::vector<double> trials{};
  std::uint32_t average = 1;
  bool normalize = true;
};

struct SearchSettings {
  std::string name;
  /// Where it was defined, such as "site.toml:14", for messages.
  std::string origin{};
  std::variant<DriftSettings, DispersionSettings, ReplicaSettings> kind{};
  /// Drift always has one.
  std::optional<std::uint32_t> fft_length{};
  /// Not negative.
  std::int64_t frame_offset = 0;
  /// Always 1 for dispersion.
  std::uint32_t integrate = 1;
  std::optional<BandSettings> band{};

  /// Above 0. When set, it replaces `false_alarms_per_hour`.
  std::optional<double> threshold_db{};
  double false_alarms_per_hour = 1;
  /// Signals this far under the strongest one near them count as its distortion.
  double dynamic_range_db = 100;
  /// Leaves out signals that no trial gathers into a narrow peak.
  bool sharp_only = false;
  /// Per second of stream time.
  std::optional<double> max_detections_per_s{};

  bool remove_dc = true;
  bool flatten = true;
  /// Flattening keeps features narrower than this fraction of the band: above 0, at most 0.5.
  double flatten_keep = 1.0 / 16;
  std::vector<FrequencyRange> mask_hz{};
  /// Blanks samples this far over their frame's noise power. Above 0.
  std::optional<double> blank_impulses_db{};
  /// Blanks channels whose spectral kurtosis is not that of noise.
  bool blank_kurtosis = false;

  std::optional<PowerSettings> power{};
};

struct Settings {
  InputSettings input{};
  OutputSettings output{};
  ComputeSettings compute{};
  std::vector<SearchSettings> searches{};
};

}  // namespace dechirp
