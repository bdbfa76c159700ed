#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "dechirp/profile.hpp"
#include "searches/periodic/periodic.hpp"
#include "signal/significance.hpp"

// Judges the sources of each look, and publishes them with their profiles.
namespace dechirp::periodic {
namespace {

/// The error of a pulse's drift across a span or a band, in widths, times its S/N.
constexpr double kDriftError = 2;
/// Beyond this S/N, taming shifts a DM by more than noise does.
constexpr double kMostTrustedSigma = 15;
/// Almost no pulsar has a lower DM.
constexpr double kLeastPulsarDm = 2;

/// The sum of a row over a pulse that is so many turns after the middle.
double pulse_sum(const std::vector<float>& row, double duty, double turns = 0) {
  const auto bins = static_cast<double>(row.size());
  const double half = std::max(duty * bins, 1.0) / 2;
  const double centre = (0.5 + turns - std::floor(turns)) * bins;
  double sum = 0;
  for (auto bin = static_cast<int>(std::floor(centre - half)); bin < centre + half; ++bin) {
    const double share = std::min<double>(bin + 1, centre + half) - std::max<double>(bin, centre - half);
    sum += share * row[static_cast<std::size_t>(bin + bins) % row.size()];
  }
  return sum;
}

/// Whether an eighth of the rows, next to each other, hold nearly all of the pulse.
bool is_confined(const Profile::Rows& rows, double duty) {
  constexpr std::size_t kParts = 8;
  constexpr double kShare = 0.8;
  if (rows.size() < kParts) return false;
  std::vector<double> sums{0};
  for (const std::vector<float>& row : rows) sums.push_back(sums.back() + pulse_sum(row, duty));
  const std::size_t run = std::max<std::size_t>(rows.size() / kParts, 2);
  for (std::size_t end = run; end < sums.size(); ++end) {
    if (sums[end] - sums[end - run] > kShare * sums.back()) return sums.back() > 0;
  }
  return false;
}

bool is_near(double frequency_hz, double line_hz, double share, double span_s) {
  return std::abs(frequency_hz - line_hz) < share * line_hz + 0.5 / span_s;
}

class PeriodicDetector final : public ChainDetector {
 public:
  PeriodicDetector(const PeriodicSearch& search, const SearchPlan& plan, const EpochContext& context,
                   SearchStatus& status)
      : search_(search), plan_(plan), bank_(plan.bank.chain_of<PeriodBank>()), context_(context), status_(status) {}

  void begin_job(const ChainResults& results) override {
    look_ = &static_cast<const PeriodResults&>(results).look;
    if (*look_ && look().frames < bank_.span_frames) judge();
  }

  void read(const Span& /*span*/, std::vector<Detection>& found) override {
    if (!*look_) return;
    status_.peaks_overflowed += look().skipped;
    std::ranges::move(judge(), std::back_inserter(found));
  }

 private:
  struct Judged {
    const FoldedSource* source = nullptr;
    std::string veto;
    bool is_dispersed = false;
  };

  [[nodiscard]] const PeriodLook& look() const { return look_->value(); }
  [[nodiscard]] double duration_s() const { return (look().end - look().first) * search_.cell_s; }
  [[nodiscard]] std::int64_t index_of(std::int64_t cell) const {
    return (look().first_sample + cell * bank_.average * search_.band.average) * plan_.decimation();
  }
  [[nodiscard]] std::size_t part_row(std::size_t part) const {
    return (2 * part + 1) * bank_.lines.channels / (2 * bank_.part_count());
  }

  /// Once one of its lines is there, so are all its harmonics, with the sidebands that its wandering gives them.
  [[nodiscard]] bool is_mains(const FoldedSource& source) const {
    constexpr double kSidebands = 3 * kMainsWander;
    const double own_hz = source.frequency / search_.cell_s;
    return std::ranges::any_of(look().sources, [&](const FoldedSource& other) {
      return std::ranges::any_of(kMainsHz, [&](double line_hz) {
        const double mains_hz = line_hz < 100 ? line_hz : line_hz / 2;
        return is_near(other.frequency / search_.cell_s, line_hz, kMainsWander, duration_s()) &&
               is_near(own_hz, std::clamp(std::round(own_hz / mains_hz), 1.0, 10.0) * mains_hz,
                       std::min(kSidebands, 1 / own_hz), duration_s());
      });
    });
  }

  /// Taming blurs a bright source, so its error goes by its score.
  [[nodiscard]] double dm_error(const FoldedSource& source, double most_sigma = kMostTrustedSigma) const {
    const std::vector<double>& dms = plan_.trials;
    const std::size_t above = std::min<std::size_t>(source.trial + 1, dms.size() - 1);
    const double sigma =
        std::clamp(source.score > 0 ? std::min(source.score, source.sigma) : source.sigma, 1.0, most_sigma);
    return std::max(kDriftError * source.duty / source.frequency / sigma / search_.sweep(1),
                    above > 0 ? (dms[above] - dms[above - 1]) / 2 : 0);
  }

  /// Either its DM is measured to be less than a pulsar's, or its sub-bands line up much better without any.
  [[nodiscard]] bool is_undispersed(const FoldedSource& source) const {
    constexpr double kTellingError = 10.0 / 3;
    constexpr double kLeastGain = 1.1;
    constexpr double kLeastPowerGain = 16;
    const double dm = plan_.trials[source.trial];
    // The benefit of the doubt goes to the nearest pulsars, which are bright.
    const double error = dm_error(source, kNoLimit);
    if (error < kTellingError && std::abs(dm) < std::max(3 * error, kLeastPulsarDm)) return true;
    double with = 0;
    double without = 0;
    const double turns = search_.sweep(dm) * source.frequency;
    for (std::size_t part = 0; part < source.by_part.size(); ++part)
      with += pulse_sum(source.by_part[part], source.duty);
    for (std::size_t bin = 0; bin < source.by_part.front().size(); ++bin) {
      double sum = 0;
      for (std::size_t part = 0; part < source.by_part.size(); ++part) {
        const double phase = static_cast<double>(bin) / static_cast<double>(source.by_part[part].size());
        sum += pulse_sum(source.by_part[part], source.duty, phase + turns * search_.positions[part_row(part)]);
      }
      without = std::max(without, sum);
    }
    return with > 0 && without > kLeastGain * with &&
           source.sigma * source.sigma * (std::pow(without / with, 2) - 1) > kLeastPowerGain;
  }

  [[nodiscard]] Judged judge(const FoldedSource& source) const {
    constexpr double kLeastBroadness = 0.5;
    constexpr double kLeastDuty = 0.3;
    constexpr double kShapedFrequency = 0.2;
    const bool tries_dms = search_.sweep_per_dm > 0;
    const bool is_dispersed =
        tries_dms && plan_.trials.size() > 1 && std::abs(plan_.trials[source.trial]) > 3 * dm_error(source);
    const auto verdict = [&](const char* veto) { return Judged{&source, veto, is_dispersed}; };
    if (bank_.follows) return verdict("");
    const double slack = 1 / static_cast<double>(look().end - look().first);
    const bool excises = plan_.settings.excise;
    if (excises && !is_dispersed && is_mains(source)) return verdict("mains");
    if (source.frequency < bank_.least_frequency - slack || source.frequency > bank_.most_frequency + slack)
      return verdict("out_of_range");
    if (!excises) return verdict("");
    if (is_confined(source.by_part, source.duty)) return verdict("narrowband");
    if (tries_dms && is_undispersed(source)) return verdict("undispersed");
    if (is_confined(source.by_time, source.duty)) return verdict("transient");
    const bool is_sinusoid =
        source.duty > kLeastDuty && source.broadness > kLeastBroadness && source.frequency < kShapedFrequency;
    return verdict(is_sinusoid && !is_dispersed ? "sinusoid" : "");
  }

  [[nodiscard]] Detection describe(const Judged& judged) const {
    const FoldedSource& source = *judged.source;
    const double dm = plan_.trials[source.trial];
    const double period_s = search_.cell_s / source.frequency;
    const double width_s = source.duty * period_s;
    const std::int64_t index = index_of(look().middle());
    // A series has the times of whichever end of the band is the later.
    const double sweep = search_.sweep(dm);
    const double delay_s = search_.cell_s * (0.5 - sweep * search_.reference_position + std::min(sweep, 0.0));
    const double pulse_s = static_cast<double>(index) / plan_.stream.sample_rate_hz +
                           std::remainder(source.phase * period_s + delay_s, period_s);
    const double sigma = std::max(source.sigma, 1e-3);
    Detection detection{
        .search = plan_.settings.name,
        .kind = &kKind,
        .index = index,
        .snr_db = 20 * std::log10(sigma),
        .log10_p = log_gaussian_tail(sigma) / std::numbers::ln10,
        .valid_fraction = static_cast<double>(look().valid) / (look().end - look().first),
        .values = {period_s, dm, width_s, duration_s(), kDriftError * width_s / sigma * period_s / duration_s(),
                   pulse_s, search_.band.reference_hz},
        .extent = {index_of(look().first), index_of(look().end) - index_of(look().first)},
        .veto = judged.veto,
        .sigma = sigma};
    if (search_.sweep_per_dm > 0) detection.values.emplace_back(dm_error(source));
    return detection;
  }

  void publish_profile(const FoldedSource& source, const Detection& detection) const {
    Profile profile{.search = plan_.settings.name,
                    .epoch = context_.epoch,
                    .index = detection.index,
                    .time_s = static_cast<double>(detection.index) / plan_.stream.sample_rate_hz,
                    .time_ns = context_.timeline.time_ns(detection.index),
                    .duration_s = duration_s(),
                    .open = look().frames < bank_.span_frames,
                    .period_s = detection.number("period_s"),
                    .dm = detection.number("dm"),
                    .sigma = detection.sigma,
                    .width_s = detection.number("width_s"),
                    .veto = detection.veto,
                    .values = std::vector<float>(source.by_time.front().size()),
                    .by_time = source.by_time,
                    .by_frequency = source.by_part};
    const float scale = 1 / std::sqrt(static_cast<float>(source.by_time.size()));
    for (const std::vector<float>& row : source.by_time) {
      for (std::size_t bin = 0; bin < row.size(); ++bin) profile.values[bin] += scale * row[bin];
    }
    const double channels_in_part = static_cast<double>(bank_.lines.channels) / bank_.part_count();
    for (std::size_t part = 0; part < source.by_part.size(); ++part) {
      const double channel = (static_cast<double>(part) + 0.5) * channels_in_part - 0.5;
      profile.frequencies_hz.push_back(search_.band.channels.frequency_hz(bank_.lines.first_channel + channel));
    }
    if (search_.band.channels.step_hz < 0) {
      std::ranges::reverse(profile.by_frequency);
      std::ranges::reverse(profile.frequencies_hz);
    }
    context_.sink.on_profile(profile);
  }

  /// Publishes the look's profiles, and returns its detections. What is shown to be dispersed comes first.
  std::vector<Detection> judge() const {
    std::vector<Judged> all;
    for (const FoldedSource& source : look().sources) all.push_back(judge(source));
    std::ranges::stable_sort(all, std::greater{}, [](const Judged& one) {
      return std::tuple(one.veto.empty(), one.is_dispersed, one.source->sigma);
    });
    const double least = stated_sigma(plan_.settings).value_or(bank_.follows ? bank_.bar_sigma : 0);
    std::vector<Detection> detections;
    for (const Judged& one : all) {
      const Detection detection = describe(one);
      const bool passes = detection.sigma >= least;
      if (passes) detections.push_back(detection);
      if (bank_.follows || (passes && (one.veto.empty() || plan_.settings.keep_vetoed)))
        publish_profile(*one.source, detection);
    }
    return detections;
  }

  const PeriodicSearch& search_;
  const SearchPlan& plan_;
  const PeriodBank& bank_;
  const EpochContext& context_;
  SearchStatus& status_;
  const std::optional<PeriodLook>* look_ = nullptr;
};

}  // namespace

std::unique_ptr<ChainDetector> PeriodicSearch::detector(const SearchPlan& plan, const EpochContext& context,
                                                        SearchStatus& status) const {
  return std::make_unique<PeriodicDetector>(*this, plan, context, status);
}

}  // namespace dechirp::periodic
