#include <fmt/format.h>

#include <algorithm>
#include <array>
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

/// Where the pulse starts in a channel, in spectra.
double start_in(double channel) {
  const double delay_s = dm_delay_s(kBurstDm, kSurveyChannels.frequency_hz(channel), kSurveyChannels.frequency_hz(0));
  return (kBurstTimeS - kBurstS / 2 + delay_s) / kSpectrumS + 0.5;
}

/// Calls `add` with each channel, spectrum and height of a square pulse that the channels smear, as a telescope's do.
template <class Add>
void draw_burst(Add add) {
  constexpr int kParts = 16;
  for (std::uint32_t c = 0; c < kSurveyChannels.count; ++c) {
    for (auto s = static_cast<std::int64_t>(start_in(c - 0.5)); s < start_in(c + 0.5) + kBurstS / kSpectrumS; ++s) {
      double share = 0;
      for (int part = 0; part < kParts; ++part) {
        const double start = start_in(c - 0.5 + (part + 0.5) / kParts) - static_cast<double>(s);
        share += (std::clamp(start + kBurstS / kSpectrumS, 0.0, 1.0) - std::clamp(start, 0.0, 1.0)) / kParts;
      }
      add(c, s, kBurstHeight * share);
    }
  }
}

std::vector<std::byte> survey_opening(const Settings& settings) {
  std::vector<std::byte> bytes = render_wire(settings.input, {.seed = 2}, std::llround(kOpeningS / kSpectrumS));
  draw_burst([&](std::uint32_t channel, std::int64_t spectrum, double height) {
    std::byte& value = bytes[spectrum * kSurveyChannels.count + channel];
    value = static_cast<std::byte>(std::min(std::lround(std::to_integer<int>(value) + height), 255L));
  });
  return bytes;
}

/// What the best boxcar of any width gives, at full resolution and the exact DM.
double best_sigma() {
  constexpr std::int64_t kProfile = 64;
  std::array<double, kProfile> profile{};
  draw_burst([&](std::uint32_t channel, std::int64_t spectrum, double height) {
    profile.at(spectrum - std::llround(start_in(channel)) + kProfile / 4) += height;
  });
  double best = 0;
  for (std::int64_t first = 0; first < kProfile; ++first) {
    double sum = 0;
    for (std::int64_t width = 1; first + width <= kProfile; ++width)
      best = std::max(best, (sum += profile.at(first + width - 1)) / std::sqrt(width * kSurveyChannels.count));
  }
  return best / kWirePowerRms;
}

Json judge_survey(const std::vector<Detection>& detections) {
  const auto is_near = [](const Detection& detection) { return detection.time_s < kOpeningS && detection.sigma > 10; };
  const auto burst = std::ranges::find_if(detections, is_near);
  if (std::ranges::count_if(detections, is_near) != 1 || std::abs(burst->time_s - kBurstTimeS) > kBurstS ||
      std::abs(burst->number("dm") - kBurstDm) > 1) {
    throw std::runtime_error("it did not find the planted burst once, so its speed is not reported");
  }
  return {{"sigma_kept", burst->sigma / best_sigma()}, {"found", fmt::format("DM {:.1f}", burst->number("dm"))}};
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
