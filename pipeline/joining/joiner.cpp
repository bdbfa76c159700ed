#include "pipeline/joining/joiner.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/planning/plan.hpp"
#include "signal/json.hpp"

namespace dechirp {

JoinGrid::JoinGrid(const SearchPlan& plan, double center_hz)
    : sample_rate_hz(plan.stream.sample_rate_hz),
      span_s(grid_of(plan).span_s),
      hop_s(span_hop_s(plan)),
      bin_hz(std::abs(grid_of(plan).bin_hz)),
      low_hz(center_hz + plan.passband.offset_hz + plan.passband.low_hz),
      high_hz(center_hz + plan.passband.offset_hz + plan.passband.high_hz),
      bridge_s(dechirp::bridge_s(plan)) {
  if (!plan.stream.spectra && !plan.bank.channeliser) return;
  const std::optional<FrequencyChannels>& channels = plan.stream.spectra;
  const double half_hz = (channels ? channels->count * std::abs(channels->step_hz) : sample_rate_hz) / 2;
  const bool is_one_sided = !channels && !plan.stream.format.is_complex;
  low_hz = center_hz - (is_one_sided && !plan.stream.is_lower_sideband() ? 0 : half_hz);
  high_hz = center_hz + (is_one_sided && plan.stream.is_lower_sideband() ? 0 : half_hz);
  if (const std::optional<BandSettings>& band = plan.settings.band) {
    low_hz = std::max(low_hz, band->center_hz - band->width_hz / 2);
    high_hz = std::max(std::min(high_hz, band->center_hz + band->width_hz / 2), low_hz);
  }
}

void SignalReports::add_open(Signal signal, SignalIdentity& identity) {
  if (identity.id == 0) identity.id = static_cast<std::int64_t>(++status_.signals);
  const double periods = std::floor(std::max(signal.duration_s, identity.due_s) / kOpenSignalPeriodS);
  identity.due_s = (periods + 1) * kOpenSignalPeriodS;
  add_ended(std::move(signal), identity);
  signals_.back().open = true;
}

void SignalReports::add_ended(Signal signal, SignalIdentity identity) {
  signal.id = identity.id != 0 ? identity.id : static_cast<std::int64_t>(++status_.signals);
  signals_.push_back(std::move(signal));
}

Signal signal_of(const Detection& detection, const JoinGrid& grid) {
  const Extent& extent = detection.extent;
  Signal signal{
      .stream = detection.stream,
      .index = detection.index,
      .time_ns = detection.time_ns,
      .start_s = static_cast<double>(extent.samples > 0 ? extent.first : detection.index) / grid.sample_rate_hz,
      .duration_s = static_cast<double>(extent.samples) / grid.sample_rate_hz,
      .snr_db = detection.snr_db,
      .sigma = detection.sigma,
      .log10_p = detection.log10_p,
      .detections = 1};
  const bool has_edges = extent.high_hz > extent.low_hz;
  set_band(has_edges ? extent.low_hz : grid.low_hz, has_edges ? extent.high_hz : grid.high_hz, signal);
  return signal;
}

void copy_fields(const Detection& detection, Signal& signal) {
  signal.values = {{"time_s", detection.time_s}};
  for (std::size_t i = 0; i < detection.values.size(); ++i) {
    const Field& field = detection.kind->fields[i];
    if (!is_common_signal_key(field.name)) signal.values.emplace_back(field.name, detection.values[i]);
    if (field.type == Field::Type::text) continue;
    if (field.name == "frequency_hz") signal.frequency_hz = detection.number(field.name);
    if (field.name == "bandwidth_hz") signal.bandwidth_hz = detection.number(field.name);
    if (field.name == "rate_hz_per_s") signal.rate_hz_per_s = detection.number(field.name);
    if (field.name == "period_s") signal.period_s = detection.number(field.name);
  }
}

void add_detections(const Signal& other, Signal& signal) {
  signal.detections += other.detections;
  signal.snr_db = std::max(signal.snr_db, other.snr_db);
  signal.sigma = std::max(signal.sigma, other.sigma);
  signal.log10_p = std::min(signal.log10_p, other.log10_p);
  if (signal.time_ns) return;
  signal.index = other.index;
  signal.time_ns = other.time_ns;
}

void add_extent(const Signal& other, Signal& signal) {
  const double end_s = std::max(signal.end_s(), other.end_s());
  signal.start_s = std::min(signal.start_s, other.start_s);
  signal.duration_s = end_s - signal.start_s;
  set_band(std::min(signal.low_hz(), other.low_hz()), std::max(signal.high_hz(), other.high_hz()), signal);
}

void set_band(double low_hz, double high_hz, Signal& signal) {
  signal.frequency_hz = (low_hz + high_hz) / 2;
  signal.bandwidth_hz = high_hz - low_hz;
}

}  // namespace dechirp
