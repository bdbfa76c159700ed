#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/fft.hpp"
#include "pipeline/planning/steps.hpp"
#include "signal/gps_code.hpp"

namespace dechirp {
namespace {

/// Replicas are drawn and transformed at the input's rate, whatever the decimation.
constexpr double kMaxDrawnSamples = 1U << 26U;

/// Draws a replica at the input's rate, about the search's own 0 Hz.
class ReplicaGenerator {
 public:
  explicit ReplicaGenerator(const SearchPlan& plan)
      : plan_(plan), rate_(plan.passband.sample_rate_hz * static_cast<double>(plan.decimation())) {}

  [[nodiscard]] double samples(const GpsCode& /*code*/) const { return rate_ * kGpsChips / kGpsChipRateHz; }
  [[nodiscard]] double samples(const Sweep& sweep) const { return rate_ * sweep.duration_s; }
  [[nodiscard]] double samples(const RecordedWaveform& recording) const {
    if (std::abs(recording.sample_rate_hz / rate_ - 1) > 1e-9) {
      refuse(plan_, fmt::format("the replica {} has {} samples a second and the input {}. Resample the replica.",
                                recording.path, recording.sample_rate_hz, rate_));
    }
    return static_cast<double>(recording.samples.size());
  }

  void draw(const GpsCode& code, std::span<Iq> out) const {
    const auto chips = gps_ca_code(code.prn);
    for (std::size_t n = 0; n < out.size(); ++n) {
      out[n] = chips[static_cast<std::size_t>(n * kGpsChipRateHz / rate_) % kGpsChips] == 0 ? 1 : -1;
    }
  }
  void draw(const Sweep& sweep, std::span<Iq> out) const {
    const double hz_per_s = (sweep.stop_hz - sweep.start_hz) / sweep.duration_s;
    for (std::size_t n = 0; n < out.size(); ++n) {
      const double t = n / rate_;
      out[n] = tuned(std::polar(1.0, 2 * std::numbers::pi * (sweep.start_hz + hz_per_s * t / 2) * t), n);
    }
  }
  void draw(const RecordedWaveform& recording, std::span<Iq> out) const {
    // It came through the same receiver as the input.
    for (std::size_t n = 0; n < out.size(); ++n) {
      out[n] = tuned(plan_.lower_sideband ? std::conj(recording.samples[n]) : recording.samples[n], n);
    }
  }

 private:
  [[nodiscard]] Iq tuned(std::complex<double> sample, std::size_t n) const {
    return Iq(sample * unwind(plan_.bank.tuner ? plan_.bank.tuner->shift * n : 0));
  }

  const SearchPlan& plan_;
  double rate_;
};

bool is_periodic(const ReplicaSettings& settings, const SearchPlan& plan) {
  const auto codes = std::ranges::count_if(
      settings.replicas, [](const ReplicaSource& source) { return std::holds_alternative<GpsCode>(source.waveform); });
  if (!settings.periodic && codes != 0 && codes != std::ssize(settings.replicas)) {
    refuse(plan, "GPS codes repeat and the other replicas are single pulses. Give each sort its own search.");
  }
  return settings.periodic.value_or(codes != 0);
}

/// `periods` are in input samples.
void choose_period(SearchPlan& plan, const std::vector<double>& periods) {
  const auto [shortest, longest] = std::ranges::minmax(periods);
  if (longest - shortest > 0.5)
    refuse(plan, "periodic replicas must be equally long. Give each length its own search.");
  const double period = longest / static_cast<double>(plan.decimation());
  BankPlan& bank = plan.bank;
  if (period < kMinFftLength || period > kMaxFftLength) {
    refuse(plan, fmt::format("a period of {:g} samples is outside {} to {}. Change the band or the replica.", period,
                             kMinFftLength, kMaxFftLength));
  }
  bank.cells = bank.hop = bank.length = std::lround(period);
  if (std::abs(period - bank.length) * bank.integrate > 0.5) {
    refuse(plan, fmt::format("a period of {:.3f} samples slips by more than half a sample over {} frames. Lower "
                             "integrate, or choose a rate or band.decimation that makes the period whole.",
                             period, bank.integrate));
  }
  if (plan.settings.fft_length.value_or(bank.length) != bank.length) {
    refuse(plan,
           fmt::format("a periodic replica's frame is its period, {} samples. Leave fft_length out.", bank.length));
  }
}

}  // namespace

void plan_trials(const ReplicaSettings& replica, SearchPlan& plan) {
  const ReplicaGenerator generator(plan);
  const std::int64_t decimation = plan.decimation();
  std::vector<double> lengths;
  for (const ReplicaSource& source : replica.replicas) {
    plan.replicas.push_back(source.name);
    lengths.push_back(std::visit([&](const auto& waveform) { return generator.samples(waveform); }, source.waveform));
    if (lengths.back() < 1 || lengths.back() > kMaxDrawnSamples) {
      refuse(plan, fmt::format("the replica {} lasts {:g} samples, outside 1 to {:.0f}. Change its duration.",
                               source.name, lengths.back(), kMaxDrawnSamples));
    }
  }
  const double longest = std::ranges::max(lengths) / static_cast<double>(decimation);
  plan.replica_samples = static_cast<std::uint32_t>(std::ceil(longest));
  if (is_periodic(replica, plan)) {
    choose_period(plan, lengths);
  } else {
    if (plan.bank.integrate > 1)
      refuse(plan, "single pulses cannot be integrated. Leave integrate out, or set periodic.");
    plan.lead = kLeastMargin;
    plan.tail = plan.replica_samples + kLeastMargin;
    choose_overlap_save(plan, 1, fmt::format("the replica lasts {} samples", plan.replica_samples));
  }
  if (static_cast<double>(std::max(decimation, std::ssize(lengths))) * plan.bank.length > 2 * kMaxDrawnSamples) {
    refuse(plan, fmt::format("the replicas' spectra would hold more than {:.0f} values. Use fewer or shorter replicas.",
                             2 * kMaxDrawnSamples));
  }

  const double rate = plan.passband.sample_rate_hz;
  choose_trials(plan, "doppler_hz", replica.doppler_hz, rate / (2 * longest));
  MatchedFilters trials;
  for (const double doppler_hz : plan.trials) trials.dopplers.push_back(to_turns(doppler_hz / rate));
  trials.responses.resize(lengths.size());
  plan.bank.trials = std::move(trials);
}

void tabulate_trials(const ReplicaSettings& replica, SearchPlan& plan) {
  const ReplicaGenerator generator(plan);
  const std::int64_t decimation = plan.decimation();
  const std::uint32_t length = plan.bank.length;
  const std::int64_t drawn = length * decimation;
  // Drawing a replica `lead` samples into the frame puts its match at cell 0.
  const Fft<float> forward(drawn, Direction::forward);
  AlignedVector<Iq> samples(drawn);
  AlignedVector<Iq> spectrum(drawn);
  for (std::size_t r = 0; r < replica.replicas.size(); ++r) {
    std::ranges::fill(samples, Iq{});
    const auto draw = [&](const auto& waveform) {
      const auto count = std::min<std::int64_t>(std::llround(generator.samples(waveform)), drawn);
      generator.draw(waveform, std::span(&samples[plan.lead * decimation], count));
    };
    std::visit(draw, replica.replicas[r].waveform);
    forward(samples.data(), spectrum.data());
    std::vector<Iq>& response = std::get<MatchedFilters>(plan.bank.trials).responses[r];
    response.resize(length);
    for (std::uint32_t k = 0; k < length; ++k) {
      response[k] = std::conj(spectrum[(signed_bin(k, length) + drawn) % drawn]) / static_cast<float>(decimation);
    }
  }
}

}  // namespace dechirp
