#include "kernels/host/source_fold.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernels/host/outliers.hpp"

namespace dechirp {
namespace {

constexpr double kMostPictureBins = 128;
constexpr double kMostPictureRows = 32;

/// Returns the series that it went by.
std::vector<float> measure_extent(const PeriodBank& bank, const PartReader& read, std::uint32_t trial,
                                  PeriodLook& look) {
  std::vector<float> series(std::size_t{look.frames} * bank.lines.cells);
  read(bank.parts_of(trial), series);
  const auto is_valid = [](float value) { return !std::isnan(value); };
  look.valid = std::ranges::count_if(series, is_valid);
  look.first = std::ranges::find_if(series, is_valid) - series.begin();
  look.end =
      std::max<std::uint32_t>(series.rend() - std::find_if(series.rbegin(), series.rend(), is_valid), look.first);
  return series;
}

/// Gives each cell's bin of phase in turn, by a fraction of a turn that wraps.
class PhaseBins {
 public:
  PhaseBins(double frequency, double first_turns, std::uint32_t bins)
      : step_(fraction(frequency)), phase_(fraction(first_turns)), bins_(bins) {}
  std::uint32_t next() { return (std::exchange(phase_, phase_ + step_) >> 32U) * bins_ >> 32U; }
  [[nodiscard]] std::uint32_t count() const { return bins_; }

 private:
  static std::uint64_t fraction(double turns) {
    return static_cast<std::uint64_t>((turns - std::floor(turns)) * 0x1p63) << 1U;
  }

  std::uint64_t step_;
  std::uint64_t phase_;
  std::uint64_t bins_;
};

/// The sum of the cells in each bin, and their number. Cleaning has made the missing ones 0.
std::pair<std::vector<double>, std::vector<double>> fold_cells(std::span<const float> cells, PhaseBins& bins) {
  std::vector<double> sums(bins.count());
  std::vector<double> counts(bins.count());
  for (const float cell : cells) {
    const std::uint32_t bin = bins.next();
    sums[bin] += cell;
    counts[bin] += cell != 0;
  }
  return {sums, counts};
}

/// In deviations of white noise that is as loud as the cells.
std::vector<float> picture_row(std::span<const float> cells, PhaseBins& bins) {
  const auto [sums, counts] = fold_cells(cells, bins);
  const double count = std::max(std::accumulate(counts.begin(), counts.end(), 0.0), 1.0);
  const double mean = std::accumulate(sums.begin(), sums.end(), 0.0) / count;
  const double variance = std::inner_product(cells.begin(), cells.end(), cells.begin(), 0.0) / count - mean * mean;
  std::vector<float> row(sums.size());
  for (std::size_t bin = 0; bin < row.size(); ++bin) {
    if (counts[bin] * variance > 0) row[bin] = (sums[bin] - mean * counts[bin]) / std::sqrt(counts[bin] * variance);
  }
  return row;
}

}  // namespace

SourceFolder::SourceFolder(const PeriodBank& bank, const PartReader& read, std::uint32_t trial, PeriodLook& look)
    : bank_(bank),
      read_(read),
      look_(look),
      raw_(measure_extent(bank, read, trial, look)),
      points_(fast_length(2.0 * cells())),
      fft_(points_),
      whitener_(std::max(cells(), 1U), points_),
      padded_(points_) {}

SourceFolder::Version& SourceFolder::load(std::uint32_t trial, bool tames) {
  Version& version = versions_[tames ? 1 : 0];
  if (std::exchange(version.trial, trial) == trial) return version;
  read_(bank_.parts_of(trial), raw_);
  clean_series_unevenly(raw_, bank_.baseline_levels, tames ? bank_.series_limit() : kNoLimit);
  version.cleaned.assign(raw_.begin() + look_.first, raw_.begin() + look_.end);
  transform(version.cleaned, version.spectrum);
  version.whitened.clear();
  return version;
}

void SourceFolder::transform(std::span<const float> series, AlignedVector<Iq>& spectrum) {
  const std::size_t before = series.size() / 2;
  std::fill(std::ranges::copy(series.subspan(before), padded_.begin()).out, padded_.end(), 0.0F);
  std::ranges::copy(series.first(before), padded_.end() - static_cast<std::ptrdiff_t>(before));
  spectrum.resize(bins());
  fft_.forward(padded_.data(), spectrum.data());
}

std::span<const Iq> SourceFolder::whitened(std::uint32_t trial, bool tames) {
  Version& version = load(trial, tames);
  if (version.whitened.empty()) {
    whitener_.measure(version.spectrum);
    whitener_.apply(version.whitened = version.spectrum);
  }
  return version.whitened;
}

bool SourceFolder::may_be_tamed(const PulseFit& fit) const {
  constexpr double kPulseSigma = 2;
  constexpr double kCellSigma = 0.5;
  return bank_.excises && fit.sigma > std::min(kPulseSigma * std::sqrt(fit.frequency * cells()),
                                               kCellSigma * std::sqrt(fit.duty * cells()));
}

/// A source's own lines would count as noise, the more so the fewer turns it has. Its mean profile takes one turn's
/// worth of the noise with it.
AlignedVector<Iq> SourceFolder::whiten_without(const Version& version, double frequency) {
  constexpr double kMostBins = 1024;
  std::vector<float> series = version.cleaned;
  const PhaseBins start(frequency, 0, static_cast<std::uint32_t>(std::min(std::round(1 / frequency), kMostBins)));
  PhaseBins bins = start;
  auto [means, counts] = fold_cells(series, bins);
  for (std::size_t bin = 0; bin < means.size(); ++bin) means[bin] /= std::max(counts[bin], 1.0);
  bins = start;
  for (float& cell : series) {
    const double mean = means[bins.next()];
    cell -= cell != 0 ? static_cast<float>(mean) : 0;
  }
  AlignedVector<Iq> spectrum;
  transform(series, spectrum);
  whitener_.measure(spectrum);
  whitener_.pool();
  spectrum = version.spectrum;
  whitener_.apply(spectrum, static_cast<float>(std::sqrt(std::max(1 - 1 / (frequency * look_.valid), 0.0))));
  return spectrum;
}

void SourceFolder::finish(FoldedSource& source, const HarmonicFolder::Mask& others, double least, double most) {
  AlignedVector<Iq> best;
  for (const bool tames : {true, false}) {
    AlignedVector<Iq> spectrum = whiten_without(load(source.trial, tames), source.frequency);
    const PulseFit fit = HarmonicFolder(spectrum, cells(), others).refine(source.frequency, least, most);
    if (best.empty() || fit.sigma > source.sigma) {
      source = {fit.frequency, source.trial, fit.sigma, fit.duty, fit.phase, fit.broadness, source.score};
      best = std::move(spectrum);
    }
    if (!may_be_tamed(fit)) break;
  }
  draw(source, std::move(best), others);
}

void SourceFolder::draw(FoldedSource& source, AlignedVector<Iq> spectrum, const HarmonicFolder::Mask& others) {
  for (std::size_t k = 0; k < spectrum.size(); ++k) spectrum[k] *= others(k) ? 0 : 1.0F / static_cast<float>(points_);
  fft_.inverse(spectrum.data(), padded_.data());
  const std::uint32_t before = cells() / 2;
  std::ranges::rotate(padded_, padded_.end() - before);
  const PhaseBins start(source.frequency, 0.5 - source.phase - source.frequency * before,
                        static_cast<std::uint32_t>(std::clamp(1 / source.frequency, 2.0, kMostPictureBins)));
  // Rows keep their length as a span grows.
  const double most_rows =
      bank_.look_frames < bank_.span_frames ? kMostPictureRows * cells() / bank_.span_cells() : kMostPictureRows;
  const auto rows = static_cast<std::size_t>(std::max(std::min(std::ceil(most_rows), source.frequency * cells()), 1.0));
  PhaseBins bins = start;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t first = row * cells() / rows;
    source.by_time.push_back(picture_row(std::span(padded_).subspan(first, (row + 1) * cells() / rows - first), bins));
  }
  if (!bank_.has_planes()) return;
  for (const StoredPart& part : bank_.parts_of(source.trial)) {
    read_({&part, 1}, raw_);
    std::ranges::replace_if(
        raw_, [](float cell) { return std::isnan(cell); }, 0.0F);
    source.by_part.push_back(picture_row(std::span(raw_).subspan(look_.first, cells()), bins = start));
  }
}

}  // namespace dechirp
