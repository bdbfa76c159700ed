#include "kernels/opencl/period_search.hpp"

#include <cmath>

#include "kernels/host/whitening.hpp"

namespace dechirp::opencl {
namespace {

constexpr std::uint32_t kFoldTeams = kGroupSize / 32;
constexpr std::size_t kMostGridRows = 32768;

/// These mirror cl/series.cl and cl/fast_fold.cl.
struct GatherJob {
  std::uint32_t length, first, seen, cells, stride, first_part, parts, zero_is_missing;
};
struct FoldJob {
  std::uint32_t first_fold, folds, first_pair, depth;
  std::uint32_t reads_series, series_stride, first_cell, room, first_trial;
  float leniency;
};

std::uint32_t batch_size(const Device& device, const PeriodBank& bank) {
  constexpr std::size_t kMostSeries = 4096;
  return even_piece(bank.trial_count, std::min(device.batch_bytes() / (sizeof(Iq) * bank.points), kMostSeries));
}

}  // namespace

cl::Program build_period_kernels(const Device& device) {
  static_assert(kRobustBlock == 32 && kFoldWidths.back() < 16 && kScorePeriods == 16, "the kernels rely on these");
  std::int64_t widths = 0;
  for (std::size_t w = 0; w < kFoldWidths.size(); ++w) widths |= std::int64_t{kFoldWidths[w]} << 4 * w;
  const std::pair<const char*, double> reals[] = {{"SERIES_LIMIT", kSeriesLimit},
                                                  {"CHANNEL_LIMIT", kChannelLimit},
                                                  {"COMMON_LIMIT", kCommonLimit},
                                                  {"IMPULSE_SHARE", kImpulseShare},
                                                  {"LOUD_BLOCK", kLoudBlock},
                                                  {"POWER_CUT", kPowerCut},
                                                  {"SPREAD_CUT", kSpreadCut},
                                                  {"TRIMMED_POWER", kTrimmedPower},
                                                  {"POWER_KNEE", kPowerKnee},
                                                  {"NO_LIMIT", kNoLimit},
                                                  {"TRIMMED_DISTANCE", kTrimmedDistance},
                                                  {"LEAST_VARIANCE", kLeastVariance}};
  return device.build({"outliers", "series", "fast_fold"},
                      {{"GROUP_SIZE", kGroupSize},
                       {"TRIM_ROUNDS", kTrimRounds},
                       {"HARMONIC_STAGES", kHarmonicStages},
                       {"MOST_BINS", kMostFoldBins},
                       {"FOLD_BOXCARS", kFoldWidths.size()},
                       {"FOLD_WIDTHS", widths}},
                      define_reals(reals));
}

/// A series' row holds its cells and then each scale's centres, and later its levels of ever longer cells.
DevicePeriodSearch::DevicePeriodSearch(Device& device, const cl::Program& program, const PeriodBank& bank)
    : bank_(bank),
      scales_{{0, bank.span_cells()}},
      stride_(2 * bank.span_cells()),
      batch_(batch_size(device, bank)),
      parts_(device.upload(bank.parts)),
      series_(device.filled(std::size_t{batch_} * stride_, 0.0F)),
      spreads_(device.allocate<float>(std::size_t{batch_} * divide_up(bank.span_cells(), kRobustBlock / 2))),
      deviations_(device.allocate<float>(std::size_t{batch_} * bank.baseline_levels)),
      spectra_(device.filled(std::size_t{2} * batch_ * bank.points, 0.0F)),
      powers_(device.allocate<float>(std::size_t{batch_} * (bank.points / 2 + 1))),
      stages_(device.upload(std::vector(bank.stages.begin(), bank.stages.end()))),
      fft_(device.queue()(), spectra_(), bank.points, batch_),
      gather_(device.kernel(program, "gather_series")),
      centre_blocks_(device.kernel(program, "centre_blocks")),
      measure_deviation_(device.kernel(program, "measure_deviation")),
      clean_cells_(device.kernel(program, "clean_cells")),
      measure_gains_(device.kernel(program, "measure_gains")),
      whiten_(device.kernel(program, "whiten")),
      sum_harmonics_(device.kernel(program, "sum_harmonics")),
      take_real_(device.kernel(program, "take_real")),
      halve_(device.kernel(program, "halve_series")),
      merge_rows_(device.kernel(program, "merge_rows")),
      search_rows_(device.kernel(program, "search_rows")) {
  device.count_memory(fft_.memory_bytes());
  for (std::uint32_t level = 0; level < bank.baseline_levels; ++level) {
    const Scale fine = scales_.back();
    scales_.push_back({fine.first + fine.count, static_cast<std::uint32_t>(divide_up(fine.count, kRobustBlock))});
  }
  const Whitener whitener(bank.span_cells(), bank.points);
  blocks_ = whitener.edges().size() - 1;
  edges_ = device.upload(whitener.edges());
  gains_ = device.allocate<float>(std::size_t{batch_} * blocks_);
  std::vector<FastFold> folds;
  for (const FoldRung& rung : bank.rungs) {
    folds.insert(folds.end(), rung.folds.begin(), rung.folds.end());
    const std::size_t cells = bank.span_cells() >> rung.level;
    fold_room_ = std::max(
        {fold_room_, cells, std::min(device.batch_bytes() / sizeof(float), cells * batch_ * rung.folds.size())});
  }
  folds_ = device.upload(folds);
  rows_ = {device.allocate<float>(fold_room_), device.allocate<float>(fold_room_)};
}

void DevicePeriodSearch::gather(Kernel& kernel, const StoredSpan& span, std::uint32_t first_part, std::uint32_t parts,
                                std::uint32_t series, std::uint32_t cells, std::uint32_t stride,
                                const cl::Buffer& sums) const {
  kernel({divide_up(cells, kGroupSize), series},
         GatherJob{span.length, span.first, span.cells, cells, stride, first_part, parts, bank_.has_planes()}, parts_,
         span.store, sums);
}

void DevicePeriodSearch::clean(const Batch& batch) {
  const std::uint32_t levels = bank_.baseline_levels;
  const std::uint32_t cells = bank_.span_cells();
  const auto spread_stride = static_cast<std::uint32_t>(divide_up(cells, kRobustBlock / 2));
  for (std::uint32_t level = 0; level < levels; ++level) {
    const auto [first, count] = scales_[level];
    const auto [centres, blocks] = scales_[level + 1];
    centre_blocks_({divide_up(blocks, kGroupSize), batch.series}, first, count, stride_, series_, centres - cells,
                   spread_stride, spreads_);
    measure_deviation_({batch.series}, centres - cells, blocks, spread_stride, spreads_, level, levels, deviations_);
  }
  clean_cells_({divide_up(bank_.points, kGroupSize), batch.series}, cells, levels, bank_.series_limit(), stride_,
               series_, spread_stride, spreads_, deviations_, bank_.points, spectra_);
}

void DevicePeriodSearch::whiten(const Batch& batch) {
  fft_.enqueue(batch.series);
  measure_gains_({blocks_, batch.series}, edges_, bank_.points, spectra_, gains_);
  whiten_({divide_up(bank_.points, kGroupSize), batch.series}, blocks_, edges_, gains_, bank_.points,
          static_cast<float>(std::sqrt(bank_.span_cells()) / bank_.points), spectra_, powers_);
  if (!bank_.sums_harmonics()) return;
  sum_harmonics_({divide_up(bank_.last_top(), kGroupSize), batch.series}, stages_, bank_.last_top(),
                 bank_.points / 2 + 1, powers_, batch.first_trial, batch.leniency, batch.scores);
}

/// Each launch takes one depth of the trees of as many pairs of a series and a fold as there is room for.
void DevicePeriodSearch::fold_rung(const Batch& batch, const FoldRung& rung, std::uint32_t first_fold, Scale level) {
  const auto folds = static_cast<std::uint32_t>(batch.leniency > 1 ? 1 : rung.folds.size());
  const std::uint32_t rows = rung.folds.front().rows;
  const std::uint32_t pairs = folds * batch.series;
  const std::uint32_t at_once = even_piece(pairs, std::min(fold_room_ / level.count, kMostGridRows));
  const auto depths = static_cast<std::uint32_t>((std::bit_width(rows - 1) + 1) / 2);
  for (std::uint32_t first = 0; first < pairs; first += at_once) {
    const Groups groups{divide_up(rows, kFoldTeams), std::min(at_once, pairs - first)};
    for (std::uint32_t depth = depths; depth-- > 0;) {
      const bool reads_series = depth + 1 == depths;
      const FoldJob job{first_fold,        folds,         first, depth, reads_series, stride_, level.first, level.count,
                        batch.first_trial, batch.leniency};
      const cl::Buffer& from = reads_series ? series_ : rows_[(depth + 1) % 2];
      if (depth > 0) merge_rows_(groups, job, folds_, from, rows_[depth % 2]);
      if (depth == 0) search_rows_(groups, job, folds_, from, batch.scores);
    }
  }
}

void DevicePeriodSearch::fold(const Batch& batch) {
  fft_.enqueue(batch.series);
  Scale scale = scales_.front();
  take_real_({divide_up(scale.count, kGroupSize), batch.series}, scale.count, bank_.points, spectra_, stride_, series_);
  std::uint32_t level = 0;
  for (std::uint32_t first_fold = 0; const FoldRung& rung : bank_.rungs) {
    for (; level < rung.level; ++level) {
      halve_({divide_up(scale.count / 2, kGroupSize), batch.series}, scale.first, scale.count, stride_, series_);
      scale = {scale.first + scale.count, scale.count / 2};
    }
    fold_rung(batch, rung, first_fold, scale);
    first_fold += rung.folds.size();
  }
}

void DevicePeriodSearch::enqueue(const StoredSpan& span, const StoreJob& job, float leniency,
                                 const cl::Buffer& scores) {
  for (std::uint32_t first_trial = job.first_trial; first_trial < job.end_trial; first_trial += batch_) {
    const Batch batch{first_trial, std::min(batch_, job.end_trial - first_trial), leniency, scores()};
    gather(gather_, span, first_trial * bank_.part_count(), bank_.part_count(), batch.series, bank_.span_cells(),
           stride_, series_);
    clean(batch);
    whiten(batch);
    if (!bank_.rungs.empty()) fold(batch);
  }
}

}  // namespace dechirp::opencl
