#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "bench/telescopes.hpp"
#include "cli/noise_loop.hpp"
#include "signal/delay_law.hpp"

// A survey for bursts: 8 bits, 4096 channels from 1200 to 1600 MHz, 64 us, DM 0 to 2000.
namespace dechirp::bench {
namespace {

constexpr double kSpectrumS = 64e-6;
constexpr FrequencyChannels kSurveyChannels{4096, 1600e6 - 400e6 / 4096 / 2, -400e6 / 4096};
constexpr double kBurstDm = 1000;
constexpr double kBurstS = 1e-3;
constexpr double kBurstTimeS = 1.0003;
/// In steps of the 8 bits: bright enough that noise moves the S/N by under a percent.
constexpr double kBurstHeight = 8;
constexpr double kOpeningS = 2.5;

/// A square pulse that each channel smears, as the telescope would.
std::vector<std::byte> survey_opening(const Settings& settings) {
  constexpr int kParts = 16;
  std::vector<std::byte> bytes = render_wire(settings.input, {.seed = 2}, std::llround(kOpeningS / kSpectrumS));
  for (std::uint32_t c = 0; c < kSurveyChannels.count; ++c) {
    const auto start_of = [&](double channel) {
      const double delay_s =
          dm_delay_s(kBurstDm, kSurveyChannels.frequency_hz(channel), kSurveyChannels.frequency_hz(0));
      return (kBurstTimeS - kBurstS / 2 + delay_s) / kSpectrumS + 0.5;
    };
    for (auto s = static_cast<std::size_t>(start_of(c - 0.5)); s < start_of(c + 0.5) + kBurstS / kSpectrumS; ++s) {
      double share = 0;
      for (int part = 0; part < kParts; ++part) {
        const double start = start_of(c - 0.5 + (part + 0.5) / kParts) - static_cast<double>(s);
        share += (std::clamp(start + kBurstS / kSpectrumS, 0.0, 1.0) - std::clamp(start, 0.0, 1.0)) / kParts;
      }
      std::byte& value = bytes[s * kSurveyChannels.count + c];
      value = static_cast<std::byte>(std::min(std::lround(std::to_integer<int>(value) + kBurstHeight * share), 255L));
    }
  }
  return bytes;
}

/// The S/N is held against that of the same pulse with no smearing at all.
Json judge_survey(const std::vector<Detection>& detections) {
  const auto burst = std::ranges::find_if(detections, [](const Detection& detection) {
    return std::abs(detection.time_s - kBurstTimeS) < kBurstS && std::abs(detection.number("dm") - kBurstDm) < 1;
  });
  if (burst == detections.end()) throw std::runtime_error("it missed the planted burst, so its speed is not reported");
  const double ideal = kBurstHeight / kWirePowerRms * std::sqrt(kSurveyChannels.count * kBurstS / kSpectrumS);
  return {{"sigma_kept", burst->sigma / ideal}, {"found", fmt::format("DM {:.1f}", burst->number("dm"))}};
}

}  // namespace

TelescopeWorkload survey() {
  return {
      "survey",
      fmt::format("[input]\nformat = 'ru8'\nsample_rate_hz = {}\n"
                  "spectra = {{ count = {}, first_frequency_hz = {}, step_hz = {} }}\n"
                  "[[search]]\nname = 'survey'\nkind = 'dispersion'\ndm = {{ min = 0, max = 2000 }}\n",
                  1 / kSpectrumS, kSurveyChannels.count, kSurveyChannels.first_frequency_hz, kSurveyChannels.step_hz),
      survey_opening, judge_survey};
}

}  // namespace dechirp::bench
