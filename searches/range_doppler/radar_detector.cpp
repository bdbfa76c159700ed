#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>

#include "kernels/host/arithmetic.hpp"
#include "searches/range_doppler/map_publisher.hpp"
#include "searches/range_doppler/ordered_cfar.hpp"
#include "searches/range_doppler/sweep_filter.hpp"

namespace dechirp::range_doppler {
namespace {

/// The strongest in a map. Each is held against all the stronger ones.
constexpr std::size_t kMostMapPeaks = 4096;

/// A peak, with its top put between the cells.
struct Echo {
  double column = 0;
  double bin = 0;
  double amplitude = 0;
  /// How many cells it is spread over to either side, by moving through the map's time.
  double smear = 0;
};

/// Of the top of a parabola through the logarithms of three powers, from the middle one.
double offset_of_top(float power, std::array<float, 2> beside) {
  constexpr double kLeastShare = 1e-6;
  const double before = std::log(std::max<double>(beside[0] / power, kLeastShare));
  const double after = std::log(std::max<double>(beside[1] / power, kLeastShare));
  return before + after < 0 ? (before - after) / (2 * (before + after)) : 0;
}

/// A line of the map that is louder than the noise around it: phase noise along Doppler, or a carrier or dense clutter
/// along range. A peak on one must pass a CFAR test of that line's own cells.
class RidgeTest {
 public:
  /// A ridge is allowed the false alarms of all the `lines` beside it. The few cells of a short line would ask more of
  /// a peak than any ridge can give, so its threshold is kept within 5 dB of the area's.
  RidgeTest(const SearchPlan& plan, const OrderedCfar& area, std::uint32_t cells, double lines) {
    constexpr std::uint32_t kLeastCells = 4;
    constexpr double kPlainLines = 0.99;
    constexpr double kMostMargin = 3;
    if (cells < kLeastCells) return;
    const OrderedCfar line{area.powers, cells, MapCfar::line_rank(cells)};
    const double plain = plan.bank.chain_of<SweepMap>().cfar.threshold * area.level();
    loud_ = line.level(kPlainLines) / area.level();
    threshold_ = std::min(line.ratio_at(plan.log_false_alarm + std::log(lines)), kMostMargin * plain / line.level());
  }

  /// The amplitude of known `sidelobes` has been allowed for already, and makes no ridge.
  [[nodiscard]] bool explains(const MapPeak& peak, float level, double sidelobes) const {
    const double own = std::pow(std::max(std::sqrt(level) - sidelobes, 0.0), 2);
    return own > loud_ * peak.reference && peak.power < threshold_ * own;
  }

 private:
  double loud_ = 0;
  double threshold_ = 0;
};

/// Strongest first, a peak is a target if it is still above threshold without the sidelobes of those before it.
class RadarDetector final : public ChainDetector {
 public:
  RadarDetector(const SearchPlan& plan, const RadarMap& radar, const EpochContext& context, SearchStatus& status)
      : plan_(plan),
        radar_(radar),
        map_(plan.bank.chain_of<SweepMap>()),
        status_(status),
        searched_(radar.searched_columns(plan)),
        in_range_(PointResponse::in_range(plan, radar)),
        in_doppler_(PointResponse::in_doppler(map_.window)),
        cfar_{plan.cell_powers(), map_.cfar.references()},
        median_(cfar_.level()),
        along_doppler_(plan, cfar_, map_.cfar.cells_in_column, map_.trial_count),
        along_range_(plan, cfar_, map_.cfar.cells_in_bin, map_.sweeps),
        carrier_hz_(context.center_frequency_hz > 0 ? context.center_frequency_hz + radar.swept_hz.middle() : 0),
        from_ends_(sidelobes_from_ends(plan, radar)),
        distortion_(std::pow(10, -plan.settings.dynamic_range_db / 20)),
        publisher_(plan, radar, context) {}

  void begin_job(const ChainResults& results) override {
    results_ = &static_cast<const MapResults&>(results);
    peaks_.assign(results_->peaks.begin(), results_->peaks.end());
    std::ranges::sort(peaks_, {}, [](const MapPeak& p) { return std::tuple(p.frame, -p.power, p.column, p.bin); });
  }

  void read(const Span& span, std::vector<Detection>& found) override {
    const SweepRun& run = results_->runs[span.place];
    if (run.count == 0) return;
    if (!results_->maps.empty())
      publisher_.add(span.number, results_->maps.subspan(span.place * map_.cells(), map_.cells()));
    begin_map(run);
    std::span<const MapPeak> peaks = std::ranges::equal_range(peaks_, span.place, {}, &MapPeak::frame);
    if (peaks.size() > kMostMapPeaks) {
      status_.peaks_overflowed += peaks.size() - kMostMapPeaks;
      peaks = peaks.first(kMostMapPeaks);
    }
    for (const MapPeak& peak : peaks) {
      const double sidelobes = sidelobes_at(peak);
      if (std::sqrt(peak.power) - sidelobes < std::sqrt(threshold_ * peak.reference)) continue;
      const Echo& echo = echoes_.emplace_back(echo_of(peak));
      if (!is_reported(peak)) continue;
      found.push_back(describe(span, run, peak, echo));
      if (plan_.settings.excise) found.back().veto = veto(peak, echo, sidelobes);
    }
  }

  void flush(std::vector<Detection>& /*found*/) override { publisher_.flush(); }

 private:
  /// A short run widens the Doppler cells, and its reference cells may then share their noise.
  void begin_map(const SweepRun& run) {
    constexpr double kNearlyIndependentCells = 2.2;
    echoes_.clear();
    run_share_ = static_cast<double>(run.count) / map_.sweeps;
    status_.sensitivity_loss_db = 10 * std::log10(1 / run_share_);
    const double independent = std::min(run.count / (map_.cfar.reference_bins + 1.0) / kNearlyIndependentCells, 1.0);
    const auto references = static_cast<std::uint32_t>(independent * map_.cfar.references());
    cfar_ = {cfar_.powers, std::max(references, map_.cfar.reference_columns)};
    const bool is_fixed = plan_.settings.threshold_db || plan_.settings.threshold_sigma;
    threshold_ = is_fixed || cfar_.references == map_.cfar.references() ? map_.cfar.threshold
                                                                        : cfar_.ratio_at(plan_.log_false_alarm);
  }

  [[nodiscard]] double doppler_hz(double bin) const {
    return radar_.doppler_sign * std::remainder(bin, map_.sweeps) * radar_.keys.doppler_bin_hz();
  }

  [[nodiscard]] Echo echo_of(const MapPeak& peak) const {
    constexpr double kWidestSmear = 4;
    const double columns = offset_of_top(peak.power, peak.next_columns);
    const double bins = offset_of_top(peak.power, peak.next_bins);
    const double kept = in_range_.envelope(std::abs(columns) / radar_.oversampling()) *
                        in_doppler_.envelope(std::abs(bins) * run_share_);
    const double turns = std::abs(std::remainder(peak.bin, map_.sweeps)) * run_share_;
    const double smear = carrier_hz_ > 0 ? turns / carrier_hz_ / radar_.resolution_s / 2 : 0;
    return {peak.column + columns, peak.bin + bins, std::sqrt(peak.power) / kept, std::min(smear, kWidestSmear)};
  }

  /// The amplitude that the echoes so far may put into a peak's cell. Their phases are unrelated, so their powers add.
  [[nodiscard]] double sidelobes_at(const MapPeak& peak) const {
    // An alias that is any nearer is in the map, and is an echo itself.
    constexpr double kNearestAliasCells = 12;
    constexpr double kErrorCells = 0.125;
    const double period = radar_.ambiguity_s / radar_.resolution_s;
    double power = 0;
    for (const Echo& echo : echoes_) {
      const double slack = kErrorCells + echo.smear;
      const double columns = std::abs(peak.column - echo.column);
      const double ranges = columns / radar_.oversampling();
      const double bins = std::abs(peak.bin - echo.bin);
      const double in_range = in_range_.envelope(ranges - slack) +
                              in_range_.envelope(std::max(period - ranges, kNearestAliasCells)) +
                              from_ends_[std::lround(columns)];
      const double in_doppler = in_doppler_.envelope(bins * run_share_ - slack) +
                                in_doppler_.envelope((map_.sweeps - bins) * run_share_ - slack);
      const double amplitude = echo.amplitude * std::max(in_range * in_doppler, distortion_);
      power += amplitude * amplitude;
    }
    return std::sqrt(power);
  }

  [[nodiscard]] bool is_reported(const MapPeak& peak) const {
    const auto from_zero = static_cast<double>(std::abs(signed_bin(peak.bin, map_.sweeps)));
    return searched_[peak.column] && !(map_.removes_mean && from_zero <= kClutterBins / run_share_);
  }

  [[nodiscard]] std::string_view veto(const MapPeak& peak, const Echo& echo, double sidelobes) const {
    constexpr double kDcCells = 0.25;

    const double cells_from_dc = std::abs(radar_.delay_s(echo.column)) / radar_.resolution_s;
    if (radar_.keys.deramped && plan_.settings.remove_dc && peak.bin == 0 && cells_from_dc < kDcCells) return "dc";
    const bool is_on_ridge =
        along_doppler_.explains(peak, peak.in_column, sidelobes) || along_range_.explains(peak, peak.in_bin, sidelobes);
    return is_on_ridge ? "ridge" : "";
  }

  [[nodiscard]] Detection describe(const Span& span, const SweepRun& run, const MapPeak& peak, const Echo& echo) const {
    const std::int64_t start = plan_.span_start(span.number);
    const auto index_of = [&](double sweep) {
      const double fine = map_.lead_of(start, plan_.bank.hop) + sweep * static_cast<double>(map_.period);
      return start * plan_.decimation() + std::llround(std::ldexp(fine, -32) * plan_.decimation());
    };
    const double hz = doppler_hz(echo.bin);
    // A Doppler shift looks like a delay, by the time that the sweep takes to cross it.
    const double delay_s = radar_.delay_s(echo.column) + hz / radar_.keys.rate_hz_per_s;
    std::vector<FieldValue> values{std::max(delay_s, 0.0) * kMetresPerDelayS, hz};
    if (carrier_hz_ > 0) values.emplace_back(-hz * kMetresPerDelayS / carrier_hz_);
    const double ratio = double{peak.power} / peak.reference;
    const std::int64_t first = index_of(run.first);
    return {.search = {},
            .index = index_of(run.first + run.count / 2.0),
            .snr_db = 10 * std::log10(ratio * median_),
            .log10_p = cfar_.log_chance(ratio) / std::numbers::ln10,
            .valid_fraction = run_share_,
            .values = std::move(values),
            .extent = {first, index_of(run.first + run.count) - first},

            .sigma = (ratio * median_ - 1) * std::sqrt(cfar_.powers)};
  }

  const SearchPlan& plan_;
  const RadarMap& radar_;
  const SweepMap& map_;
  SearchStatus& status_;
  std::vector<bool> searched_;
  PointResponse in_range_;
  PointResponse in_doppler_;
  OrderedCfar cfar_;
  double median_;
  RidgeTest along_doppler_;
  RidgeTest along_range_;
  /// 0 if it is not known.
  double carrier_hz_;
  std::vector<double> from_ends_;
  /// The amplitude that an echo may leave anywhere at all, over its own.
  double distortion_;
  MapPublisher publisher_;

  /// The job in hand, with its peaks by frame and then strongest first.
  const MapResults* results_ = nullptr;
  std::vector<MapPeak> peaks_;
  /// The map in hand.
  double run_share_ = 1;
  double threshold_ = 0;
  std::vector<Echo> echoes_;
};

}  // namespace

std::unique_ptr<ChainDetector> RadarMap::detector(const SearchPlan& plan, const EpochContext& context,
                                                  SearchStatus& status) const {
  return std::make_unique<RadarDetector>(plan, *this, context, status);
}

}  // namespace dechirp::range_doppler
