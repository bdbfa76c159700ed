#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "io/recordings/readers/container.hpp"

// What the telescope formats share: a header of named values, and a band cut into channels.
namespace dechirp {

/// Members throw InputError for a value that is missing, malformed or out of range.
class Keywords {
 public:
  /// `file` is for messages.
  explicit Keywords(std::string file) : file_(std::move(file)) {}

  void add(std::string_view key, std::string_view value);

  [[nodiscard]] const std::string& file() const { return file_; }
  /// Empty if it is absent.
  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] std::optional<double> number(std::string_view key) const;
  /// Without a `fallback`, the key is required.
  [[nodiscard]] std::int64_t whole(std::string_view key, std::int64_t least, std::int64_t most,
                                   std::optional<std::int64_t> fallback = {}) const;
  /// In Hz, from a value in MHz.
  [[nodiscard]] std::optional<double> megahertz(std::string_view key) const;
  /// Adds those of these keys that it has to the layout's notes.
  void note(std::initializer_list<std::string_view> keys, FileLayout& layout) const;

  [[noreturn]] void reject(std::string_view key, std::string_view expected) const;

 private:
  std::string file_;
  std::map<std::string, std::string, std::less<>> values_;
};

/// The rate that the sampling interval at `key`, in units of `unit_s`, stands for. The rate that the bandwidth implies
/// takes its place if they agree, because intervals are written rounded.
std::optional<double> sampling_rate_hz(const Keywords& header, std::string_view key, double unit_s,
                                       std::optional<double> implied_hz);

/// The one channel of a time series. Its width is the sample rate where the header gives no bandwidth.
FrequencyChannels series_band(double frequency_hz, double bandwidth_hz, std::optional<double> sample_rate_hz);

/// Ignores coordinates that are impossible, or both 0 as writers leave them.
void point_at(double ra_deg, double dec_deg, Observation& observation);

/// From the keys of the source, the telescope, and the coordinates as hh:mm:ss.s and dd:mm:ss.s.
Observation observation_in(const Keywords& header, std::string_view source, std::string_view telescope,
                           std::string_view ra, std::string_view dec);

/// The user's choice among `channels`. Without one, kAllChannels for a configuration that is written for spectra, and
/// otherwise with a warning the first.
std::uint32_t choose_frequency_channel(const std::string& file, std::uint32_t channels, const ReadOptions& options);

/// Makes a sample of `layout` one of all the channels of a band, whose polarisations are stored side by side.
void take_whole_band(double middle_hz, double bandwidth_hz, std::uint32_t channels, FileLayout& layout);

/// A negative bandwidth counts the channels downwards.
inline double channel_center_hz(double center_hz, double bandwidth_hz, std::uint32_t channel, std::uint32_t channels) {
  return center_hz + bandwidth_hz * (channel + 0.5 - channels / 2.0) / channels;
}

}  // namespace dechirp
