#include <algorithm>
#include <bitset>
#include <cmath>
#include <numbers>
#include <tuple>

#include "kernels/host/arithmetic.hpp"
#include "searches/range_doppler/late_echo.hpp"
#include "searches/range_doppler/map_publisher.hpp"
#include "searches/range_doppler/ordered_cfar.hpp"
#include "searches/range_doppler/ridge_cfar.hpp"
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
  LateEcho late;
  bool is_ridge = false;
};

/// Of the top of a parabola through the logarithms of three powers, from the middle one.
double offset_of_top(float power, std::array<float, 2> beside) {
  constexpr double kLeastShare = 1e-6;
  const double before = std::log(std::max<double>(beside[0] / power, kLeastShare));
  const double after = std::log(std::max<double>(beside[1] / power, kLeastShare));
  return before + after < 0 ? (before - after) / (2 * (before + after)) : 0;
}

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
        spurs_(spurs_of_ends(plan, radar)),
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
      Echo echo = echo_of(peak);
      echo.is_ridge = plan_.settings.excise && is_on_ridge(peak, sidelobes);
      echoes_.push_back(echo);
      if (is_reported(peak)) found.push_back(describe(span, run, peak, echo));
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
    return {peak.column + columns, peak.bin + bins, std::sqrt(peak.power) / kept, std::min(smear, kWidestSmear),
            LateEcho(plan_, radar_, peak.column + columns)};
  }

  /// The most amplitude that an echo puts into a cell.
  [[nodiscard]] double amplitude_at(const Echo& echo, std::uint32_t column, std::uint32_t bin) const {
    // An alias that is any nearer is in the map, and is an echo itself.
    constexpr double kNearestAliasCells = 12;
    constexpr double kErrorCells = 0.125;
    const double slack = kErrorCells + echo.smear;
    const double columns = std::abs(column - echo.column);
    const double ranges = columns / radar_.oversampling();
    const double to_alias = std::max(radar_.ambiguity_s / radar_.resolution_s - ranges, kNearestAliasCells);
    const double ends = from_ends_[std::lround(columns)];
    const double in_range = in_range_.envelope(ranges - slack) + in_range_.envelope(to_alias) + ends;
    const double bins = std::abs(bin - echo.bin);
    const double in_doppler = in_doppler_.envelope(bins * run_share_ - slack) +
                              in_doppler_.envelope((map_.sweeps - bins) * run_share_ - slack);
    const double late = echo.late.amplitude_at(column, bin - echo.bin, in_doppler_, run_share_);
    return echo.amplitude * std::max(in_range * in_doppler + ends * spurs_[std::lround(bins)] + late, distortion_);
  }

  /// Of all the echoes so far. Their phases are unrelated, so their powers add.
  [[nodiscard]] double sidelobes_at(const MapPeak& peak) const {
    double power = 0;
    for (const Echo& echo : echoes_) power += std::pow(amplitude_at(echo, peak.column, peak.bin), 2);
    return std::sqrt(power);
  }

  /// How many cells of a line through a peak the targets so far put above its median.
  [[nodiscard]] std::size_t covered_cells(const MapPeak& peak, bool is_column, double median) const {
    constexpr double kMainLobeCells = 3;
    const std::uint32_t cells = is_column ? map_.cfar.cells_in_column : map_.cfar.cells_in_bin;
    std::bitset<MapCfar::kLineCells> covered;
    for (const Echo& echo : echoes_) {
      const double beside = is_column ? (peak.column - echo.column) / radar_.oversampling()
                                      : std::remainder(peak.bin - echo.bin, map_.sweeps) * run_share_;
      if (echo.is_ridge || std::abs(beside) > kMainLobeCells) continue;
      for (std::uint32_t i = 0; i < cells; ++i) {
        const double amplitude = is_column ? amplitude_at(echo, peak.column, map_.bin_near(peak.bin, i))
                                           : amplitude_at(echo, map_.column_near(peak.column, i, cells), peak.bin);
        if (amplitude * amplitude >= median) covered.set(i);
      }
    }
    return covered.count();
  }

  /// Known `sidelobes` have been allowed for already, and make no ridge.
  [[nodiscard]] bool is_on_ridge(const MapPeak& peak, double sidelobes) const {
    const auto is_on = [&](const RidgeCfar& line, bool is_column, float median) {
      const double own = std::pow(std::max(std::sqrt(median) - sidelobes, 0.0), 2);
      return line.explains(peak.power, own, peak.reference, 0) &&
             line.explains(peak.power, own, peak.reference, covered_cells(peak, is_column, median));
    };
    return is_on(along_doppler_, true, peak.in_column) || is_on(along_range_, false, peak.in_bin);
  }

  [[nodiscard]] bool is_reported(const MapPeak& peak) const {
    const auto from_zero = static_cast<double>(std::abs(signed_bin(peak.bin, map_.sweeps)));
    return searched_[peak.column] && !(map_.removes_mean && from_zero <= kClutterBins / run_share_);
  }

  [[nodiscard]] std::string_view veto(const MapPeak& peak, const Echo& echo) const {
    constexpr double kDcCells = 0.25;
    const bool is_dc =
        radar_.keys.deramped && peak.bin == 0 && std::abs(radar_.delay_s(echo.column)) < kDcCells * radar_.resolution_s;
    if (is_dc && plan_.settings.excise && plan_.settings.remove_dc) return "dc";
    return echo.is_ridge ? "ridge" : "";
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

            .veto = std::string(veto(peak, echo)),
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
  RidgeCfar along_doppler_;
  RidgeCfar along_range_;
  /// 0 if it is not known.
  double carrier_hz_;
  std::vector<double> from_ends_;
  std::vector<double> spurs_;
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
