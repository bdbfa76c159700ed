#include "config/tables/dump_window.hpp"

#include <algorithm>
#include <cmath>

#include "signal/delay_law.hpp"

namespace dechirp {
namespace {

/// Covers the tuner's filter and the margins of overlap-save, in tuned samples.
constexpr double kFilterReach = 256;
/// The noise estimate's memory. Long frames get less of it, since the history holds them all the time.
constexpr double kNoiseHops = 32;
constexpr double kMaxNoiseS = 1;
constexpr double kMinNoiseHops = 2;

/// What a search is tuned to.
struct TunedView {
  double rate_hz = 0;
  double center_hz = 0;
  double width_hz = 0;
};

/// In tuned samples. Every frame that sees a signal lies within `reach` of its index.
struct SignalReach {
  double signal = 0;
  double hop = 0;
  double reach = 0;
};

/// Overlap-save takes the power of two that holds four times the overlap, unless the length is given.
SignalReach filter_reach(const SearchSettings& search, double signal) {
  const double chosen = std::exp2(std::ceil(std::log2(std::max(4096.0, 4 * (signal + kFilterReach)))));
  const double frame = search.fft_length ? *search.fft_length : chosen;
  return {signal, frame, frame + signal};
}

SignalReach signal_reach(const DriftSettings& drift, const SearchSettings& search, const TunedView& /*view*/) {
  const double frame = search.fft_length.value_or(0);
  const double hop = drift.hop ? *drift.hop : frame / 2;
  const double span = (search.integrate - 1) * hop + frame;
  return {span, hop, span / 2};
}

SignalReach signal_reach(const DispersionSettings& dispersion, const SearchSettings& search, const TunedView& view) {
  const auto* grid = std::get_if<TrialGrid>(&dispersion.dm);
  double largest_dm = 0;
  for (const double dm : grid != nullptr ? std::vector{grid->min, grid->max} : std::get<0>(dispersion.dm)) {
    largest_dm = std::max(largest_dm, std::abs(dm));
  }
  // The planner refuses a band that reaches 0 Hz, and says why. Either sign of DM may need the slower half's delay.
  const double lowest_hz = view.center_hz - view.width_hz / 2;
  const double half_sweep_s = lowest_hz > 0 ? dispersion_delay_s(largest_dm, lowest_hz, view.center_hz) : 0;
  return filter_reach(search, 2.2 * half_sweep_s * view.rate_hz + 1.5 * dispersion.max_width);
}

double waveform_seconds(const GpsCode& /*code*/) { return 1e-3; }
double waveform_seconds(const Sweep& sweep) { return sweep.duration_s; }
/// 0 until the file is read.
double waveform_seconds(const RecordedWaveform& recorded) {
  return recorded.samples.empty() ? 0 : static_cast<double>(recorded.samples.size()) / recorded.sample_rate_hz;
}

SignalReach signal_reach(const ReplicaSettings& replica, const SearchSettings& search, const TunedView& view) {
  double longest = 0;
  bool has_code = false;
  for (const ReplicaSource& source : replica.replicas) {
    const double seconds = std::visit([](const auto& waveform) { return waveform_seconds(waveform); }, source.waveform);
    longest = std::max(longest, seconds * view.rate_hz);
    has_code = has_code || std::holds_alternative<GpsCode>(source.waveform);
  }
  if (!replica.periodic.value_or(has_code)) return filter_reach(search, longest);
  return {longest, longest, search.integrate * longest};
}

}  // namespace

bool triggers_dumps(const DumpSettings& dump, const std::string& search) {
  return !dump.searches || std::ranges::find(*dump.searches, search) != dump.searches->end();
}

DumpWindow dump_window(const DumpSettings& dump, const SearchSettings& search, const InputSettings& input,
                       double center_frequency_hz) {
  const double rate_hz = input.sample_rate_hz;
  double decimation = 1;
  TunedView view{rate_hz, center_frequency_hz, rate_hz};
  if (const auto& band = search.band) {
    decimation = band->decimation ? *band->decimation : std::max(1.0, std::floor(rate_hz / (1.25 * band->width_hz)));
    view = {rate_hz / decimation, band->center_hz, band->width_hz};
  }
  const SignalReach tuned = std::visit([&](const auto& kind) { return signal_reach(kind, search, view); }, search.kind);
  const double hop = tuned.hop * decimation;
  const double reach = (tuned.reach + kFilterReach) * decimation;
  const double noise = std::clamp(kMaxNoiseS * rate_hz, kMinNoiseHops * hop, kNoiseHops * hop);
  const auto whole = [](double samples) -> std::int64_t { return std::llround(std::fmin(samples, 1e15)); };
  return {.before = whole(dump.before_s ? *dump.before_s * rate_hz : reach + noise),
          .after = std::max<std::int64_t>(whole(dump.after_s ? *dump.after_s * rate_hz : reach), 1),
          .delay = whole(reach + hop),
          .signal = whole(tuned.signal * decimation)};
}

}  // namespace dechirp
