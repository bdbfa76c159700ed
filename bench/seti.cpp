#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "bench/benchmarks.hpp"
#include "config/configuration.hpp"
#include "pipeline/engine.hpp"
#include "program/workers.hpp"
#include "searches/kinds.hpp"

namespace dechirp::bench {
namespace {

constexpr std::size_t kSetiChannels = 1U << 20U;
constexpr double kSetiChannelHz = 2.7939677238464355;
constexpr double kSetiSpanS = 292.06;
constexpr double kSetiFirstHz = 1421.484375e6;
constexpr std::array kSetiRates{-9.9, -0.7, 0.0, 3.1, 9.9};

double planted_channel(std::size_t line) { return (static_cast<double>(line) + 0.7) * kSetiChannels / 6; }

Settings seti_settings(std::size_t spectra, const ComputeSettings& compute) {
  const std::string toml = fmt::format(
      "[input]\nformat = 'rf32_le'\nsample_rate_hz = {}\non_overload = 'wait'\n"
      "spectra = {{ count = {}, first_frequency_hz = {}, step_hz = {} }}\n"
      "[[search]]\nname = 'lines'\nkind = 'drift'\nintegrate = {}\nrate_hz_per_s = {{ min = -10, max = 10 }}\n"
      "false_alarms_per_hour = 0.01",
      static_cast<double>(spectra) / kSetiSpanS, kSetiChannels, kSetiFirstHz, -kSetiChannelHz, spectra);
  Settings settings = Configuration(toml, "bench").settings(search_kinds());
  settings.compute = compute;
  settings.compute.failover = false;
  return settings;
}

/// The noise of two polarisations under a coarse channel's bandpass, with lines of about 20 sigma. Each spectrum is
/// another stretch of one series, so far from the last that no line meets a value twice.
std::vector<float> seti_spectra(std::size_t spectra) {
  constexpr std::size_t kApart = 4099;
  const double spectrum_s = kSetiSpanS / static_cast<double>(spectra);
  const double powers = 2 * spectrum_s * kSetiChannelHz;
  std::vector<float> series(kSetiChannels + spectra * kApart);
  std::ranges::generate(series, [random = std::mt19937(), gamma = std::gamma_distribution<float>(powers)]() mutable {
    return gamma(random);
  });
  std::vector<float> bandpass(kSetiChannels);
  for (std::size_t c = 0; c < kSetiChannels; ++c) bandpass[c] = 1 / (1 + std::pow(2.0 * c / kSetiChannels - 1, 16));
  std::vector<float> values(spectra * kSetiChannels);
  for (std::size_t s = 0; s < spectra; ++s) {
    float* spectrum = &values[s * kSetiChannels];
    for (std::size_t c = 0; c < kSetiChannels; ++c) spectrum[c] = series[s * kApart + c] * bandpass[c];
    for (std::size_t line = 0; line < kSetiRates.size(); ++line) {
      const double smear = -kSetiRates[line] * spectrum_s / kSetiChannelHz;
      const double centre = planted_channel(line) + smear * (s - (spectra - 1) / 2.0);
      const std::int64_t width = std::llround(std::max(std::abs(smear), 1.0));
      const std::int64_t first = std::llround(centre - (width - 1) / 2.0);
      for (std::int64_t c = first; c < first + width; ++c)
        spectrum[c] += 20 * std::sqrt(powers / width / spectra) * bandpass[c];
    }
  }
  return values;
}

struct SetiSink final : ResultSink {
  void on_detection(const Detection& detection) override { found.push_back(detection); }
  std::vector<Detection> found;
};

bool has_planted_lines(std::span<const Detection> found) {
  for (std::size_t line = 0; line < kSetiRates.size(); ++line) {
    const auto is_it = [&](const Detection& one) {
      return std::abs(one.number("frequency_hz") - kSetiFirstHz + planted_channel(line) * kSetiChannelHz) < 100 &&
             std::abs(one.number("rate_hz_per_s") - kSetiRates[line]) < 0.3;
    };
    if (std::ranges::count_if(found, is_it) != 1) return false;
  }
  return found.size() == kSetiRates.size();
}

}  // namespace

void seti(Report& report, const std::vector<Contender>& contenders, double seconds) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  report.begin_table("seti",
                     "Drift in 2^20 channels of 2.79 Hz over 292 s, to 10 Hz/s: one span, from memory to detections",
                     {{"back end", "/backend", 0, 8},
                      {"spectra", "/spectra"},
                      {"median ms", "/median_ms", 1},
                      {"least ms", "/least_ms", 1}});
  for (const std::size_t spectra : {16, 256}) {
    // With an owner, as a message from ZeroMQ has, they are copied once.
    const auto values = std::make_shared<const std::vector<float>>(seti_spectra(spectra));
    for (const Contender& contender : contenders) {
      SetiSink sink;
      Engine engine(seti_settings(spectra, contender.compute), sink, {.workers = &program_workers()});
      std::vector<double> times_ms;
      bool is_right = true;
      while (times_ms.size() < 3 || std::reduce(times_ms.begin(), times_ms.end()) < 1e3 * seconds) {
        const Engine::Clock::time_point start = Engine::Clock::now();
        engine.push({.samples = std::as_bytes(std::span(*values)), .owner = values});
        while (engine.advance(std::chrono::milliseconds(100))) continue;
        times_ms.push_back(Milliseconds(Engine::Clock::now() - start).count());
        is_right &= has_planted_lines(std::exchange(sink.found, {}));
      }
      const std::string device = engine.status().device;
      report.note(fmt::format("{}: {}", contender.name, device));
      if (!is_right) {
        report.fail(fmt::format("{} did not find each planted line once, so its speed is not reported", device));
        continue;
      }
      std::ranges::sort(times_ms);
      report.add_row({{"backend", contender.name},
                      {"device", device},
                      {"spectra", spectra},
                      {"median_ms", times_ms[times_ms.size() / 2]},
                      {"least_ms", times_ms.front()}});
    }
  }
}

}  // namespace dechirp::bench
