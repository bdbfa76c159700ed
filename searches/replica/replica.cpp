#include "searches/replica/replica.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/fft.hpp"
#include "kernels/host/peak_finder.hpp"
#include "searches/replica/ambiguity.hpp"
#include "signal/gps_code.hpp"

namespace dechirp::replica {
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
  [[nodiscard]] double samples(const Recorded& recorded) const {
    const RecordedWaveform& recording = plan_.settings.waveforms[recorded.waveform];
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
  void draw(const Recorded& recorded, std::span<Iq> out) const {
    const RecordedWaveform& recording = plan_.settings.waveforms[recorded.waveform];
    // It came through the same receiver as the input.
    for (std::size_t n = 0; n < out.size(); ++n) {
      out[n] = tuned(plan_.stream.is_lower_sideband() ? std::conj(recording.samples[n]) : recording.samples[n], n);
    }
  }

 private:
  [[nodiscard]] Iq tuned(std::complex<double> sample, std::size_t n) const {
    return Iq(sample * unwind(plan_.bank.tuner ? plan_.bank.tuner->shift * n : 0));
  }

  const SearchPlan& plan_;
  double rate_;
};

bool is_gps_code(const ReplicaSource& source) { return std::holds_alternative<GpsCode>(source.waveform); }

/// The samples by which a GPS code comes earlier with each frame. The satellite's motion and an error in the
/// receiver's crystal both speed the code up by as large a share as they do the carrier.
double code_slide(const SearchPlan& plan, double doppler_hz) {
  // No crystal is further off than this, so a larger shift is an intermediate frequency.
  constexpr double kMostError = 200e-6;
  // A centre that is not near L1 is not the sky's, and the search is then taken to be tuned to L1.
  const double detuning_hz = plan.stream.center_frequency_hz + plan.passband.offset_hz - kGpsL1Hz;
  const double error = (doppler_hz + (std::abs(detuning_hz) < plan.stream.sample_rate_hz ? detuning_hz : 0)) / kGpsL1Hz;
  return std::abs(error) > kMostError ? 0 : error * plan.bank.length;
}

/// The length of the even waveform that has the same energy and peakiness; 0 for a train of pulses with gaps between.
double unbroken_samples(std::span<const Iq> samples) {
  double energy = 0;
  double squares = 0;
  double first = 0;
  double last = 0;
  for (std::size_t n = 0; n < samples.size(); ++n) {
    const double power = power_of(samples[n]);
    if (power == 0) continue;
    if (energy == 0) first = n;
    last = n;
    energy += power;
    squares += power * power;
  }
  const double length = squares > 0 ? energy * energy / squares : 0;
  return 3 * length > last - first ? length : 0;
}

bool is_periodic(const ReplicaSearch& settings, const SearchPlan& plan) {
  const auto codes = std::ranges::count_if(settings.replicas, is_gps_code);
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

constexpr std::array kFields{Field{"replica", Field::Type::text, "", "Replica", "{}"},
                             Field{"doppler_hz", Field::Type::real, "Hz", "Doppler", " at {:+.1f} Hz"}};
constexpr std::array kSignalFields{Field{"delay_s", Field::Type::real, "s", "Delay", ", delay {:.7f} s"},
                                   Field{"cn0_db_hz", Field::Type::real, "dB-Hz", "C/N0", ", {:.1f} dB-Hz"}};

std::shared_ptr<const Search> read(const config::Value& table, const std::filesystem::path& folder,
                                   SearchSettings& settings) {
  auto search = std::make_shared<ReplicaSearch>();
  search->replicas = read_replicas(table.require("replicas", R"(["gps-l1ca:1-32"])"), folder, settings.waveforms);
  if (const auto value = table.find("doppler_hz")) settings.trials = config::read_trials(*value);
  if (const auto value = table.find("periodic")) search->periodic = value->boolean();
  const auto integrate = table.find("integrate");
  search->follows_code =
      integrate && integrate->count(1, config::kMaxCount) > 1 && std::ranges::all_of(search->replicas, is_gps_code);
  return search;
}

}  // namespace

const SearchKind kKind{{"replica", kFields, "doppler_hz", "replica", kSignalFields},
                       {"replicas", "doppler_hz", "periodic", "integrate"},
                       read};

void ReplicaSearch::outline(SearchPlan& plan) const {
  const ReplicaGenerator generator(plan);
  const std::int64_t decimation = plan.decimation();
  std::vector<double> lengths;
  for (const ReplicaSource& source : replicas) {
    plan.labels.push_back(source.name);
    lengths.push_back(std::visit([&](const auto& waveform) { return generator.samples(waveform); }, source.waveform));
    if (lengths.back() < 1 || lengths.back() > kMaxDrawnSamples) {
      refuse(plan, fmt::format("the replica {} lasts {:g} samples, outside 1 to {:.0f}. Change its duration.",
                               source.name, lengths.back(), kMaxDrawnSamples));
    }
  }
  const double longest = std::ranges::max(lengths) / static_cast<double>(decimation);
  plan.signal_samples = static_cast<std::uint32_t>(std::ceil(longest));
  if (is_periodic(*this, plan)) {
    choose_period(plan, lengths);
  } else {
    if (plan.bank.integrate > 1)
      refuse(plan, "single pulses cannot be integrated. Leave integrate out, or set periodic.");
    plan.lead = kLeastMargin;
    plan.tail = plan.signal_samples + kLeastMargin;
    choose_overlap_save(plan, fmt::format("the replica lasts {} samples", plan.signal_samples));
  }
  if (static_cast<double>(std::max(decimation, std::ssize(lengths))) * plan.bank.length > 2 * kMaxDrawnSamples) {
    refuse(plan, fmt::format("the replicas' spectra would hold more than {:.0f} values. Use fewer or shorter replicas.",
                             2 * kMaxDrawnSamples));
  }

  const double rate = plan.passband.sample_rate_hz;
  choose_trials(plan, rate / (2 * longest));
  MatchedFilters trials;
  for (const double doppler_hz : plan.trials) {
    trials.dopplers.push_back(to_turns(doppler_hz / rate));
    trials.slides.push_back(follows_code ? std::llround(std::ldexp(code_slide(plan, doppler_hz), 32)) : 0);
  }
  trials.responses.resize(lengths.size());
  plan.bank.trials = std::move(trials);
}

void ReplicaSearch::tabulate(SearchPlan& plan) const {
  const ReplicaGenerator generator(plan);
  const std::int64_t decimation = plan.decimation();
  const std::uint32_t length = plan.bank.length;
  const std::int64_t drawn = length * decimation;
  // Drawing a replica `lead` samples into the frame puts its match at cell 0.
  const Fft<float> forward(drawn, Direction::forward);
  AlignedVector<Iq> samples(drawn);
  AlignedVector<Iq> spectrum(drawn);
  for (std::size_t r = 0; r < replicas.size(); ++r) {
    std::ranges::fill(samples, Iq{});
    const auto draw = [&](const auto& waveform) {
      const auto count = std::min<std::int64_t>(std::llround(generator.samples(waveform)), drawn);
      generator.draw(waveform, std::span(&samples[plan.lead * decimation], count));
    };
    std::visit(draw, replicas[r].waveform);
    plan.briefest_signal_samples = std::min<double>(r == 0 ? length : plan.briefest_signal_samples,
                                                    unbroken_samples(samples) / static_cast<double>(decimation));
    forward(samples.data(), spectrum.data());
    std::vector<Iq>& response = std::get<MatchedFilters>(plan.bank.trials).responses[r];
    response.resize(length);
    for (std::uint32_t k = 0; k < length; ++k) {
      response[k] = std::conj(spectrum[(signed_bin(k, length) + drawn) % drawn]) / static_cast<float>(decimation);
    }
  }
}

Chances ReplicaSearch::chances(const SearchPlan& plan) const {
  Ambiguity ambiguity(plan);
  const double next_cell = std::sqrt(ambiguity.powers(0, 0, 0)[1]);
  Neighbours neighbours;
  for (const auto& [gap, count] : trial_gaps(plan.trials)) {
    // A sweep answers a Doppler shift just as well at another lag, which may lie between cells.
    const std::vector<float> powers = ambiguity.powers(0, 0, gap);
    const std::size_t best = std::ranges::max_element(powers) - powers.begin();
    const double before = std::sqrt(powers[(best + powers.size() - 1) % powers.size()]);
    const double after = std::sqrt(powers[(best + 1) % powers.size()]);
    const double top = std::sqrt(powers[best]);
    neighbours.emplace_back(top + std::pow(after - before, 2) / (8 * (2 * top - before - after) + 1e-9), count);
  }
  const double cells_per_s = spans_per_second(plan) * plan.bank.hop * replicas.size();
  return [=](std::uint32_t /*width*/, double height) {
    return cells_per_s * smooth_novelty(next_cell, height) * independent_trials(neighbours, height);
  };
}

/// A replica that fills little of the band has a peak many cells wide, which must not pass for a loud background.
void ReplicaSearch::allow_for_spread(SearchPlan& plan) const {
  constexpr double kOffGrid = 2;
  Ambiguity ambiguity(plan);
  for (std::size_t replica = 0; replica < plan.labels.size(); ++replica) {
    const std::vector<float> powers = ambiguity.powers(replica, replica, 0);
    const auto reference = powers.begin() + kGuardSteps + 1;
    const double share = kOffGrid * std::accumulate(reference, reference + kReferenceSteps, 0.0) / kReferenceSteps;
    plan.own_reference_share = std::max(plan.own_reference_share, share);
  }
  Boxcar& boxcar = plan.bank.boxcars.front();
  boxcar.quiet_reference += plan.own_reference_share * boxcar.threshold;
}

std::optional<SweepLaw> ReplicaSearch::sweep_law(const SearchPlan& plan) const {
  std::vector<double> rates;
  for (const ReplicaSource& source : replicas) {
    const auto* sweep = std::get_if<Sweep>(&source.waveform);
    if (sweep == nullptr) return std::nullopt;
    rates.push_back((sweep->stop_hz - sweep->start_hz) / sweep->duration_s);
  }
  const auto [least, most] = std::ranges::minmax(rates);
  if (least == 0 && most == 0) return std::nullopt;
  return SweepLaw{"a rate in Hz/s", least, most, std::max(-least, most),
                  plan.signal_samples / plan.passband.sample_rate_hz};
}

/// A sweep answers a Doppler shift just as well at another lag, and a recorded waveform may be one.
bool ReplicaSearch::resolves_trials(const SearchPlan& plan, const Detection& /*detection*/) const {
  const double period_s = plan.signal_samples / plan.passband.sample_rate_hz;
  return std::ranges::all_of(replicas, is_gps_code) && (plan.trials.back() - plan.trials.front()) * period_s >= 1;
}

}  // namespace dechirp::replica
