#include "kernels/host/peak_finder.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace dechirp {
namespace {

constexpr std::uint32_t step_of(std::uint32_t width) { return std::max(1U, width / 2); }
constexpr std::int64_t steps_in(std::uint32_t width) { return width / step_of(width); }

/// 0 beyond the ends of values that do not wrap.
template <class Real>
Real at(std::span<const Real> values, std::int64_t i, bool wraps) {
  const auto size = static_cast<std::int64_t>(values.size());
  if (i >= 0 && i < size) return values[i];
  return wraps ? values[i < 0 ? i + size : i - size] : 0;
}

}  // namespace

template <class Real>
PeakFinder<Real>::PeakFinder(const BankPlan& bank, std::uint32_t channels, Sieve sieve)
    : bank_(bank), boxcars_(bank.boxcars), powers_per_cell_(bank.integrate * channels), sieve_(sieve) {
  const std::uint32_t largest = bank.boxcars.empty() ? 1 : step_of(bank.boxcars.back().width);
  for (std::uint32_t size = 2; size <= largest; size *= 2) blocks_.emplace_back(bank.cells / size);
}

template <class Real>
void PeakFinder<Real>::sum_blocks() {
  std::span<const Real> halves = row_;
  for (std::vector<Real>& sums : blocks_) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = halves[2 * i] + halves[2 * i + 1];
    halves = sums;
  }
}

template <class Real>
std::span<const Real> PeakFinder<Real>::steps(std::uint32_t boxcar) const {
  const int level = std::countr_zero(step_of(boxcars_[boxcar].width));
  return level == 0 ? row_ : blocks_[level - 1];
}

/// 0 for a window that does not fit.
template <class Real>
Real PeakFinder<Real>::sum(std::uint32_t boxcar, std::int64_t window) const {
  const std::span<const Real> values = steps(boxcar);
  if (boxcars_[boxcar].width == 1) return at(values, window, bank_.circular);
  return window >= 0 && window + 1 < std::ssize(values) ? values[window] + values[window + 1] : 0;
}

template <class Real>
Real PeakFinder<Real>::score_of(std::uint32_t boxcar, std::int64_t window) const {
  const Boxcar& width = boxcars_[boxcar];
  const Real total = sum(boxcar, window);
  // With one width, the sums themselves are in order of significance.
  if (boxcars_.size() == 1) return total;
  return total >= width.threshold ? window_score<Real>(total, width.width * powers_per_cell_) : 0;
}

template <class Real>
bool PeakFinder<Real>::is_outscored(const Summit& summit) const {
  const std::int64_t width = boxcars_[summit.boxcar].width;
  const std::int64_t start = summit.window * step_of(width);
  // Over the windows of a boxcar that start from `first` to `last`.
  const auto any_better = [&](std::uint32_t boxcar, std::int64_t first, std::int64_t last) {
    const std::int64_t step = step_of(boxcars_[boxcar].width);
    for (std::int64_t window = (std::max<std::int64_t>(first, 0) + step - 1) / step; window * step <= last; ++window) {
      if (score_of(boxcar, window) > summit.score) return true;
    }
    return false;
  };
  return (summit.boxcar + 1 < boxcars_.size() && any_better(summit.boxcar + 1, start - width, start)) ||
         (summit.boxcar > 0 && any_better(summit.boxcar - 1, start, start + width / 2));
}

template <class Real>
void PeakFinder<Real>::measure_references(Summit& summit) const {
  const std::uint32_t width = boxcars_[summit.boxcar].width;
  const std::span<const Real> values = steps(summit.boxcar);
  const auto reference = [&](std::int64_t first) -> std::optional<Real> {
    if (!bank_.circular && (first < 0 || first + kReferenceSteps > std::ssize(values))) return std::nullopt;
    Real total = 0;
    for (std::int64_t i = first; i < first + kReferenceSteps; ++i) total += at(values, i, true);
    return total / (kReferenceSteps * step_of(width));
  };
  const std::optional<Real> before = reference(summit.window - kGuardSteps - kReferenceSteps);
  const std::optional<Real> after = reference(summit.window + steps_in(width) + kGuardSteps);
  summit.reference_before = before.value_or(after.value_or(0));
  summit.reference_after = after.value_or(summit.reference_before);
}

/// A cell counts up to three times the background that would make the peak marginal, so a few other signals add little.
/// The result is the mean of both sides, or of the louder, less 2.5 or 4 of its deviations.
template <class Real>
Real PeakFinder<Real>::background(std::int64_t cell) const {
  const Real top = row_[cell];
  const auto beside = [&](std::int64_t offset) { return at(row_, cell + offset, bank_.circular); };
  std::int64_t stride = 1;
  while (4 * stride * (kBackgroundGuard + kBackgroundCells) <= std::ssize(row_) &&
         std::min(beside(-stride), beside(stride)) > top / 2) {
    stride *= 2;
  }
  stride = (stride + 1) / 2;
  const Real largest = 3 * top * powers_per_cell_ / boxcars_.front().threshold;
  const auto mean_of = [largest](const Real* cells) {
    std::array<Real, 4> sums{};
    for (std::size_t i = 0; i < kBackgroundCells; i += sums.size()) {
      for (std::size_t j = 0; j < sums.size(); ++j) sums[j] += cells[i + j] < largest ? cells[i + j] : largest;
    }
    return (sums[0] + sums[1] + sums[2] + sums[3]) / kBackgroundCells;
  };
  const auto side = [&](std::int64_t first) {
    if (stride == 1 && first >= 0 && first + kBackgroundCells <= std::ssize(row_)) return mean_of(&row_[first]);
    std::array<Real, kBackgroundCells> gathered{};
    for (std::int64_t i = 0; i < kBackgroundCells; ++i) gathered[i] = at(row_, first + i * stride, bank_.circular);
    return mean_of(gathered.data());
  };
  const Real before = side(cell - (kBackgroundGuard + kBackgroundCells - 1) * stride);
  const Real after = side(cell + kBackgroundGuard * stride);
  const Real sigma = std::sqrt(powers_per_cell_ / kBackgroundCells);
  return std::max({(before + after) / 2 - Real{1.8} * sigma, std::max(before, after) - 4 * sigma, Real{0}});
}

template <class Real>
Peak PeakFinder<Real>::describe(const Summit& summit) const {
  const std::uint32_t width = boxcars_[summit.boxcar].width;
  const std::int64_t start = summit.window * step_of(width);
  const std::span<const Real> cells = row_.subspan(start, width);
  const std::int64_t maximum = start + (std::ranges::max_element(cells) - cells.begin());
  const Real total = sum(summit.boxcar, summit.window);
  Real centroid = 0;
  for (std::uint32_t i = 0; i < width; ++i) centroid += i * (cells[i] / total);
  return {.cell = static_cast<std::uint32_t>(start),
          .width = width,
          .sum = static_cast<float>(total),
          .reference_before = static_cast<float>(summit.reference_before),
          .reference_after = static_cast<float>(summit.reference_after),
          .maximum_cell = static_cast<std::uint32_t>(maximum),
          .maximum = static_cast<float>(row_[maximum]),
          .maximum_before = static_cast<float>(at(row_, maximum - 1, bank_.circular)),
          .maximum_after = static_cast<float>(at(row_, maximum + 1, bank_.circular)),
          .centroid = static_cast<float>(centroid),
          .background = bank_.measures_backgrounds() ? static_cast<float>(background(start)) : 0};
}

template <class Real>
std::uint32_t PeakFinder<Real>::find(std::span<const Real> row, std::uint32_t span, std::uint32_t trial,
                                     std::vector<Peak>& peaks) {
  row_ = row;
  sum_blocks();
  kept_.clear();
  std::optional<Summit> best;
  bool best_is_sharp = false;
  // Widest first, which finds the best summit of a plateau early.
  for (std::uint32_t boxcar = boxcars_.size(); boxcar-- > 0;) {
    const Boxcar& width = boxcars_[boxcar];
    const std::span<const Real> values = steps(boxcar);
    Real bar = 0;  // A sum of this width that is known not to beat the best summit.
    const auto sift = [&](std::int64_t first) { return sieve_ ? sieve_(values, width, first, bar) : first; };
    for (std::int64_t window = 0; window + steps_in(width.width) <= std::ssize(values); window = sift(window + 1)) {
      const Real total = width.width == 1 ? values[window] : values[window] + values[window + 1];
      if (total < width.threshold || total <= sum(boxcar, window - 1) || total < sum(boxcar, window + 1)) continue;
      Summit summit{boxcar, window, score_of(boxcar, window)};
      if (best && summit.score <= best->score) bar = std::max(bar, total);
      if (is_outscored(summit)) continue;
      measure_references(summit);
      const bool sharp =
          total * width.quiet_reference >= width.threshold * std::min(summit.reference_before, summit.reference_after);
      if (sharp) kept_.push_back(summit);
      if (!best || summit.score > best->score) {
        best = summit;
        best_is_sharp = sharp;
        bar = total;
      }
    }
  }
  if (best && !best_is_sharp) kept_.push_back(*best);

  const std::size_t count = std::min<std::size_t>(kept_.size(), bank_.row_peaks);
  std::ranges::partial_sort(kept_, kept_.begin() + count, std::greater{}, &Summit::score);
  for (std::size_t i = 0; i < count; ++i) {
    Peak& peak = peaks.emplace_back(describe(kept_[i]));
    peak.span = span;
    peak.trial = trial;
  }
  return kept_.size() - count;
}

template class PeakFinder<float>;
template class PeakFinder<double>;

}  // namespace dechirp
