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

void SourceFolder::read_cleaned(std::span<const StoredPart> parts, float limit, std::vector<float>& cleaned) {
  read_(parts, raw_);
  clean_series(raw_, bank_.baseline_levels, limit);
  cleaned.assign(raw_.begin() + look_.first, raw_.begin() + look_.end);
}

void SourceFolder::transform(std::span<const float> series, AlignedVector<Iq>& spectrum) {
  const std::size_t before = series.size() / 2;
  std::fill(std::ranges::copy(series.subspan(before), padded_.begin()).out, padded_.end(), 0.0F);
  std::ranges::copy(series.first(before), padded_.end() - static_cast<std::ptrdiff_t>(before));
  spectrum.resize(bins());
  fft_.forward(padded_.data(), spectrum.data());
}

std::span<const Iq> SourceFolder::whitened(std::uint32_t trial) {
  if (std::exchange(trial_, trial) == trial) return spectrum_;
  read_cleaned(bank_.parts_of(trial), bank_.series_limit(), cleaned_);
  transform(cleaned_, spectrum_);
  whitener_.measure(spectrum_);
  whitener_.apply(spectrum_);
  return spectrum_;
}

/// A source's own lines would count as noise, the more so the fewer turns it has. Its mean profile takes one turn's
/// worth of the noise with it.
AlignedVector<Iq> SourceFolder::whiten_without(std::vector<float>& series, double frequency) {
  constexpr double kMostBins = 1024;
  AlignedVector<Iq> spectrum;
  transform(series, spectrum);
  const PhaseBins start(frequency, 0, static_cast<std::uint32_t>(std::min(std::round(1 / frequency), kMostBins)));
  PhaseBins bins = start;
  auto [means, counts] = fold_cells(series, bins);
  for (std::size_t bin = 0; bin < means.size(); ++bin) means[bin] /= std::max(counts[bin], 1.0);
  bins = start;
  for (float& cell : series) {
    const double mean = means[bins.next()];
    cell -= cell != 0 ? static_cast<float>(mean) : 0;
  }
  AlignedVector<Iq> noise;
  transform(series, noise);
  whitener_.measure(noise);
  whitener_.apply(spectrum, static_cast<float>(std::sqrt(std::max(1 - 1 / (frequency * look_.valid), 0.0))));
  return spectrum;
}

/// Pulses that show one by one were tamed with the impulses, so such a source is measured without that too.
void SourceFolder::finish(FoldedSource& source, const HarmonicFolder::Mask& others, double least, double most) {
  const double one_by_one = std::sqrt(source.frequency * cells());
  AlignedVector<Iq> best;
  std::vector<float> series;
  for (const float limit : {bank_.series_limit(), kNoLimit}) {
    if (limit < kNoLimit && trial_ == source.trial) {
      series = cleaned_;
    } else {
      read_cleaned(bank_.parts_of(source.trial), limit, series);
    }
    AlignedVector<Iq> spectrum = whiten_without(series, source.frequency);
    const PulseFit fit = HarmonicFolder(spectrum, cells(), others).refine(source.frequency, least, most);
    if (best.empty() || fit.sigma > source.sigma) {
      source = {fit.frequency, source.trial, fit.sigma, fit.duty, fit.phase, fit.broadness, source.score};
      best = std::move(spectrum);
    }
    if (limit == kNoLimit || (source.sigma < 2 * one_by_one && source.sigma < 0.5 * std::sqrt(source.duty * cells())))
      break;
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
