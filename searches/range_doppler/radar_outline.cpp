#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "searches/range_doppler/range_doppler.hpp"

// Lays out the sweeps in the stream, and the map's columns.
namespace dechirp::range_doppler {
namespace {

constexpr double kLeastResolved = 16;
constexpr double kMostSweepSamples = 1U << 22U;
constexpr double kMostFrameValues = 1U << 26U;
/// Columns that are computed beyond those searched, for reference cells; and how many of them may be aliases.
constexpr double kMarginColumns = 40;
constexpr double kAliasedColumns = 16;
/// In samples. A count that is this near a whole number was meant to be one.
constexpr double kRoundingSamples = 1e-6;

/// The least multiple of 8 with no prime factor over 5.
std::uint32_t quick_length(double least) {
  const auto count = static_cast<std::uint64_t>(std::ceil(least - kRoundingSamples));
  std::uint64_t best = std::bit_ceil(std::max<std::uint64_t>(count, 8));
  for (std::uint64_t fives = 8; fives < best; fives *= 5) {
    for (std::uint64_t odd = fives; odd < best; odd *= 3)
      best = std::min(best, odd * std::bit_ceil((count + odd - 1) / odd));
  }
  return best;
}

class RadarOutliner {
 public:
  RadarOutliner(const RadarSearch& keys, SearchPlan& plan)
      : keys_(keys),
        plan_(plan),
        rate_hz_(plan.passband.sample_rate_hz),
        offset_hz_(plan.passband.offset_hz),
        sweep_(keys.sweep_s * rate_hz_),
        period_((keys.idle_sampled ? keys.period_s() : keys.sweep_s) * rate_hz_) {
    radar_.keys = keys;
  }

  std::shared_ptr<const ChainSearch> outline() {
    check_keys();
    map_.sweeps = keys_.sweeps;
    map_.least_run = std::max(keys_.sweeps / 4, 3U);
    map_.window = keys_.window;
    map_.removes_mean = keys_.remove_clutter;
    keys_.deramped ? lay_out_tones() : lay_out_echoes();
    lay_out_frames();
    lay_out_references();
    for (std::uint32_t c = radar_.first_column; c < radar_.end_column; ++c)
      plan_.trials.push_back(std::max(radar_.delay_s(c), 0.0) * kMetresPerDelayS);
    std::ranges::sort(plan_.trials);
    map_.trial_count = plan_.trials.size();
    plan_.bank.circular = true;
    plan_.bank.cells = map_.sweeps;
    plan_.bank.chain = std::make_shared<const SweepMap>(map_);
    return std::make_shared<const RadarMap>(radar_);
  }

 private:
  void check_keys() const {
    const SearchSettings& settings = plan_.settings;
    if (plan_.stream.spectra) refuse(plan_, "it follows the phase of voltages, and this input is spectra.");
    if (settings.fft_length) refuse(plan_, "sweep_s and sweeps set its transforms. Remove fft_length.");
    if (settings.sharp_only) refuse(plan_, "all its targets are sharp peaks. Remove sharp_only.");
    if (settings.blank_impulses_db || settings.blank_kurtosis) {
      refuse(plan_, fmt::format("blanking would spread strong echoes over the whole map. Remove {}.",
                                settings.blank_kurtosis ? "blank_kurtosis" : "blank_impulses_db"));
    }
    if (!(sweep_ >= kLeastResolved - kRoundingSamples && period_ <= kMostSweepSamples)) {
      refuse(plan_,
             fmt::format("a sweep takes {:.6g} samples, but must take {} to {:.0f}. Check sweep_s, idle_s and the "
                         "sample rate.",
                         sweep_ < kLeastResolved ? sweep_ : period_, kLeastResolved, kMostSweepSamples));
    }
  }

  /// The delays to search, out of those `heard`.
  [[nodiscard]] Interval wanted_delays(Interval heard) const {
    if (!keys_.range_m) return heard;
    const Interval asked{keys_.range_m->min / kMetresPerDelayS, keys_.range_m->max / kMetresPerDelayS};
    if (asked.max > 1.01 * radar_.ambiguity_s) {
      refuse(plan_, fmt::format("range_m reaches {:g} m, and ranges are ambiguous beyond {:.6g} m. Lower its max.",
                                keys_.range_m->max, radar_.ambiguity_s * kMetresPerDelayS));
    }
    return {std::max(asked.min, heard.min), std::min(asked.max, heard.max)};
  }

  /// Columns lie at `origin_s` plus whole steps. Returns the number of steps to the first.
  std::int64_t choose_columns(Interval wanted, Interval limits, double origin_s, double step_s) {
    const double size = std::abs(step_s);
    const auto nearest = [&](double min_s, double max_s) {
      const auto [first, last] =
          std::ranges::minmax({std::llround((min_s - origin_s) / step_s), std::llround((max_s - origin_s) / step_s)});
      return std::pair<std::int64_t, std::int64_t>(first, last + 1);
    };
    // The last half of a column is the first one's alias.
    const double last_s = std::min(wanted.max, radar_.ambiguity_s - 0.999 * size);
    const auto [first, end] = nearest(std::max(wanted.min - kMarginColumns * size, limits.min),
                                      std::min(wanted.max + kMarginColumns * size, limits.max));
    if (wanted.min > last_s || end - first < static_cast<std::int64_t>(kLeastResolved)) {
      refuse(plan_,
             fmt::format("range_m and the band leave too few ranges to search. The band holds {:.6g} to {:.6g} m, "
                         "in cells of {:.4g} m.",
                         std::max(limits.min, 0.0) * kMetresPerDelayS,
                         std::min(limits.max, radar_.ambiguity_s) * kMetresPerDelayS, size * kMetresPerDelayS));
    }
    const auto [searched_first, searched_end] = nearest(wanted.min, last_s);
    map_.columns = end - first;
    radar_.first_delay_s = origin_s + static_cast<double>(first) * step_s;
    radar_.step_s = step_s;
    radar_.first_column = std::max<std::int64_t>(searched_first - first, 0);
    radar_.end_column = std::min(searched_end, end) - first;
    return first;
  }

  [[nodiscard]] Interval with_aliases(double step_s) const {
    const double beyond_s = std::min(kAliasedColumns * std::abs(step_s), radar_.ambiguity_s / 8);
    return {-beyond_s, radar_.ambiguity_s + beyond_s};
  }

  /// Each target is a tone at -rate times its delay.
  void lay_out_tones() {
    const double slope = keys_.rate_hz_per_s;
    const double input_hz = plan_.stream.sample_rate_hz;
    const bool is_complex = plan_.stream.format.is_complex;
    map_.samples = static_cast<std::uint32_t>(sweep_ + kRoundingSamples);
    map_.length = quick_length(map_.samples);
    radar_.resolution_s = rate_hz_ / map_.samples / std::abs(slope);
    radar_.swept_hz = {-std::abs(slope) * keys_.sweep_s / 2, std::abs(slope) * keys_.sweep_s / 2};
    radar_.ambiguity_s = input_hz / std::abs(slope) / (is_complex ? 1 : 2);
    // A band on the side where no tone belongs holds their aliases, or their mirror images.
    if (offset_hz_ * slope > 0 && is_complex) offset_hz_ -= std::copysign(input_hz, slope);
    if (offset_hz_ * slope > 0) radar_.doppler_sign = -1;
    const double origin_s = -radar_.doppler_sign * offset_hz_ / slope;
    const double step_s = -radar_.doppler_sign * rate_hz_ / map_.length / slope;
    const double half_s = plan_.passband.high_hz / std::abs(slope);
    const Interval limits = plan_.settings.band ? Interval{origin_s - half_s, origin_s + half_s} : with_aliases(step_s);
    const Interval heard{std::max(limits.min, 0.0), std::min(limits.max, radar_.ambiguity_s)};
    map_.first_bin = static_cast<std::int32_t>(choose_columns(wanted_delays(heard), limits, origin_s, step_s));
    map_.picked = map_.columns;
  }

  /// Each sweep's samples run on for the longest delay, so that a late echo is gathered whole. Only the bins that the
  /// sweep covers are transformed back, which makes a column about as wide as the resolution.
  void lay_out_echoes() {
    const double slope = std::abs(keys_.rate_hz_per_s);
    const double half_hz = slope * keys_.sweep_s / 2;
    const Interval swept = radar_.swept_hz = {std::max(-half_hz, offset_hz_ + plan_.passband.low_hz),
                                              std::min(half_hz, offset_hz_ + plan_.passband.high_hz)};
    if (!(swept.width() >= std::sqrt(kLeastResolved * slope))) {
      refuse(plan_,
             fmt::format("the band holds {:.4g} Hz of a sweep of {:.4g} Hz, too little to tell ranges apart. Check "
                         "rate_hz_per_s and the band, or set deramped = true if a mixer has removed the sweep.",
                         std::max(swept.width(), 0.0), 2 * half_hz));
    }
    radar_.resolution_s = 1 / swept.width();
    radar_.ambiguity_s = period_ / rate_hz_;
    const Interval wanted = wanted_delays({0, radar_.ambiguity_s});
    const double reach = sweep_ + std::min((wanted.max + kMarginColumns * radar_.resolution_s) * rate_hz_, period_);
    map_.samples = static_cast<std::uint32_t>(reach + kRoundingSamples);
    map_.length = quick_length(map_.samples);
    const double bin_hz = rate_hz_ / map_.length;
    map_.filters = true;
    map_.picked = quick_length(swept.width() / bin_hz);
    map_.first_bin = static_cast<std::int32_t>(std::lround((swept.middle() - offset_hz_) / bin_hz - map_.picked / 2.0));
    const double step_s = -1 / (map_.picked * bin_hz);
    Interval limits = with_aliases(step_s);
    limits.min = std::max(limits.min, -keys_.sweep_s / 8);
    limits.max = std::min(limits.max, radar_.ambiguity_s + keys_.sweep_s / 8);
    choose_columns(wanted, limits, 0, step_s);
  }

  void lay_out_frames() {
    const double exact = period_ * keys_.sweeps;
    const double values = std::max<double>(exact, 1.0 * map_.length * keys_.sweeps) * plan_.stream.channels;
    if (values > kMostFrameValues) {
      refuse(plan_,
             fmt::format("a map of {} sweeps takes {:.0f} values, more than the limit of {:.0f}. Lower sweeps to "
                         "{:.0f}, or narrow the band.",
                         keys_.sweeps, values, kMostFrameValues, std::floor(keys_.sweeps * kMostFrameValues / values)));
    }
    const auto fine = [](double samples) { return static_cast<FineSamples>(std::ldexp(samples, 32)); };
    BankPlan& bank = plan_.bank;
    bank.hop = static_cast<std::uint32_t>(exact + kRoundingSamples);
    const bool is_whole = exact - bank.hop < kRoundingSamples;
    map_.period = is_whole ? bank.hop * kFineSample / keys_.sweeps : fine(period_);
    map_.slip = is_whole ? 0 : fine(exact - bank.hop);
    map_.shift = to_turns(-offset_hz_ * period_ / rate_hz_);
    // The key counts input samples, and frames tuned ones.
    const std::int64_t decimation = plan_.decimation();
    map_.lead = plan_.settings.frame_offset % decimation * kFineSample / decimation;
    map_.first_frame = plan_.settings.frame_offset /= decimation;
    const FineSamples last_start = (is_whole ? map_.lead : map_.period) + (keys_.sweeps - 1) * map_.period;
    bank.length = std::max<std::uint32_t>((last_start + kFineSample - 1) / kFineSample + map_.samples, bank.hop);
  }

  void lay_out_references() {
    constexpr std::uint32_t kMostBins = 32;
    constexpr std::uint32_t kMostColumns = 64;
    // A tenth of a cell short, the noise is still all but independent.
    constexpr double kIndependentCells = 2.9;
    MapCfar& cfar = map_.cfar;
    cfar.stride = static_cast<std::uint32_t>(std::ceil(kIndependentCells * radar_.oversampling()));
    const double distinct = std::min<double>(map_.columns, radar_.ambiguity_s / std::abs(radar_.step_s));
    const std::uint32_t other_columns = std::max(static_cast<std::uint32_t>(distinct) / cfar.stride, 2U) - 1;
    const std::uint32_t other_bins = map_.sweeps / MapCfar::kBinStride - 1;
    cfar.reference_bins = std::clamp(other_bins, 1U, kMostBins);
    cfar.reference_columns = std::min({other_columns, MapCfar::kMostReferences / cfar.reference_bins, kMostColumns});
    cfar.cells_in_column = std::min(other_bins, MapCfar::kLineCells);
    cfar.cells_in_bin = std::min(other_columns, MapCfar::kLineCells);
  }

  const RadarSearch& keys_;
  SearchPlan& plan_;
  double rate_hz_;
  /// The frequency in the input that the tuner has moved to 0.
  double offset_hz_;
  /// In samples after tuning.
  double sweep_;
  double period_;
  SweepMap map_;
  RadarMap radar_;
};

}  // namespace

std::shared_ptr<const ChainSearch> RadarSearch::outline_chain(SearchPlan& plan) const {
  return RadarOutliner(*this, plan).outline();
}

}  // namespace dechirp::range_doppler
