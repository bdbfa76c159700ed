#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "config/tables/coincidence.hpp"
#include "config/tables/dump.hpp"
#include "config/tables/http.hpp"
#include "config/tables/service.hpp"
#include "config/tables/sockets.hpp"
#include "dechirp/detection.hpp"
#include "signal/iq.hpp"

// A configuration after each value has been checked by itself. What depends on several values, such as whether a
// sweep fits its transform, is the planner's to check. Members carry the names of their keys.
namespace dechirp {

inline constexpr std::uint32_t kMinFftLength = 64;
inline constexpr std::uint32_t kMaxFftLength = 1U << 24;

class LikeStreams;

struct ComputeSettings {
  /// "auto", "opencl", "cpu" and "reference".
  enum class Backend { automatic, opencl, cpu, reference };

  Backend backend = Backend::automatic;
  /// Part of an OpenCL device's name; empty takes the best.
  std::string device{};
  /// Its place in `dechirp devices`.
  std::optional<std::uint32_t> device_index{};
  /// How many streams share the device, and how many the processor, once they have been placed.
  std::uint32_t streams_on_device = 1;
  std::uint32_t streams_on_host = 1;
  /// Those on its device that it can share launches with.
  std::shared_ptr<LikeStreams> like_streams{};
  /// 0 means the stream's share of the cores.
  std::uint32_t threads = 0;
  /// Reruns a sample of the live frames and trials on the CPU.
  bool compare = false;
  /// Whether the CPU takes over from a device that fails. Without it the failure is thrown.
  bool failover = true;
  /// How long a device may take over one job before it counts as hung. By default it follows from the jobs so far.
  std::optional<double> timeout_s{};
  /// The same for getting it ready. By default it depends on whether the stream is waiting.
  std::optional<double> build_timeout_s{};
  /// The first wait before a failed device is tried again. Each further failure doubles it, up to five minutes.
  double retry_s = 1;

  bool operator==(const ComputeSettings&) const = default;
};

struct TrialGrid {
  double min = 0;
  double max = 0;
  std::optional<double> step{};

  bool operator==(const TrialGrid&) const = default;
};
/// A list, which is not empty, or a grid.
using TrialRange = std::variant<std::vector<double>, TrialGrid>;

/// A recorded waveform, whose 0 Hz is the input's. The configuration gives `path`; whoever reads files fills in the
/// rest before planning.
struct RecordedWaveform {
  std::string path;
  double sample_rate_hz = 0;
  std::vector<Iq> samples{};

  bool operator==(const RecordedWaveform&) const = default;
};

struct BandSettings {
  double center_hz = 0;
  double width_hz = 0;
  std::optional<std::uint32_t> decimation{};

  bool operator==(const BandSettings&) const = default;
};

/// Sky frequencies.
struct FrequencyRange {
  double min = 0;
  double max = 0;

  bool operator==(const FrequencyRange&) const = default;
};

struct PowerSettings {
  std::vector<double> trials{};
  std::uint32_t average = 1;
  bool normalize = true;

  bool operator==(const PowerSettings&) const = default;
};

class Search;

struct SearchSettings {
  std::string name;
  /// Where it was defined, such as "site.toml:14", for messages.
  std::string origin{};
  const Kind* kind = nullptr;
  /// What its kind has read from its own keys, and those keys as text, which tells whether a reload changes them.
  std::shared_ptr<const Search> search{};
  std::string own_keys{};
  TrialRange trials = std::vector<double>{0};
  std::vector<RecordedWaveform> waveforms{};
  std::optional<std::uint32_t> fft_length{};
  /// Not negative.
  std::int64_t frame_offset = 0;
  std::uint32_t integrate = 1;
  std::optional<BandSettings> band{};

  /// Whether the planner may screen the trials, where it expects a gain.
  bool screen = true;
  /// Removes interference, and vetoes what it causes.
  bool excise = true;
  bool keep_vetoed = false;

  /// Above 0. When set, it replaces `false_alarms_per_hour`.
  std::optional<double> threshold_db{};
  /// The same, as the least `sigma`.
  std::optional<double> threshold_sigma{};
  double false_alarms_per_hour = 1;
  /// Signals this far under the strongest one near them count as its distortion.
  double dynamic_range_db = 100;
  /// Leaves out signals that no trial gathers into a narrow peak.
  bool sharp_only = false;
  /// Per second of stream time.
  std::optional<double> max_detections_per_s{};
  /// The longest fade or gap that one signal may have.
  std::optional<double> bridge_s{};

  bool remove_dc = true;
  bool flatten = true;
  /// Flattening keeps features narrower than this fraction of the band: above 0, at most 0.5.
  double flatten_keep = 1.0 / 16;
  std::vector<FrequencyRange> mask_hz{};
  /// Frequency channels of the input that are left out, counted from 0 in its own order, as `mask_file` lists them.
  std::vector<std::uint32_t> masked_channels{};
  /// Blanks samples this far over their frame's noise power. Above 0.
  std::optional<double> blank_impulses_db{};
  /// Blanks channels whose spectral kurtosis is not that of noise.
  bool blank_kurtosis = false;

  std::optional<PowerSettings> power{};

  bool operator==(const SearchSettings&) const = default;
};

/// Of one stream, with the searches that run on it. All the streams of a service have the same other tables.
struct Settings {
  InputSettings input{};
  OutputSettings output{};
  ComputeSettings compute{};
  ServiceSettings service{};
  SecuritySettings security{};
  std::optional<HttpSettings> http{};
  std::optional<DumpSettings> dump{};
  std::optional<CoincidenceSettings> coincidence{};
  std::vector<SearchSettings> searches{};
  /// The file's text and its `--set` arguments, for whoever keeps a record of the settings.
  std::string text{};
  std::vector<std::string> overrides{};
};

}  // namespace dechirp
