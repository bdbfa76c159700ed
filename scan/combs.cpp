#include "scan/combs.hpp"

#include <algorithm>
#include <span>

namespace dechirp::scan {
namespace {

constexpr std::size_t kLeastTeeth = 6;

bool may_be_tooth(const Outline& outline) {
  return outline.shape == Outline::Shape::carrier && !outline.wanders && outline.period == 0 && outline.best.is_slow();
}

/// The comb that the first of `lines`, which rise in frequency, begins, and how many teeth it has. Once the spacing is
/// sure, some teeth may be missing.
std::pair<Outline, std::size_t> comb_from(std::span<const Outline> lines) {
  const double lowest = lines[0].best.frequency;
  Outline comb = lines[0];
  double spacing = lines.size() > 1 ? lines[1].best.frequency - lowest : 0;
  std::size_t teeth = 1;
  for (; teeth < lines.size(); ++teeth) {
    const Outline& line = lines[teeth];
    const double step = line.best.frequency - lines[teeth - 1].best.frequency;
    const bool is_near = step > spacing / 2 && step < (teeth < 4 ? 1.5 : 16) * spacing;
    const bool is_concurrent = line.start < comb.end && comb.start < line.end;
    if (!is_near || !is_concurrent || std::abs(std::remainder(step, spacing)) > 2.0 / kLongestFrame) break;
    spacing = (line.best.frequency - lowest) / std::round((line.best.frequency - lowest) / spacing);
    comb.start = std::min(comb.start, line.start);
    comb.end = std::max(comb.end, line.end);
    comb.band = comb.band.with(line.band);
    comb.detections += line.detections;
    if (line.best.power > comb.best.power) {
      comb.best = line.best;
      comb.points = line.points;
    }
  }
  comb.period = teeth > 1 ? 1 / spacing : 0;
  return {comb, teeth};
}

}  // namespace

std::vector<Outline> fold_combs(std::vector<Outline> outlines) {
  std::vector<Outline> lines;
  std::ranges::copy_if(outlines, std::back_inserter(lines), may_be_tooth);
  std::erase_if(outlines, may_be_tooth);
  std::ranges::stable_sort(lines, {}, [](const Outline& line) { return line.best.frequency; });
  for (std::span<const Outline> rest = lines; !rest.empty();) {
    const auto [comb, teeth] = comb_from(rest);
    outlines.push_back(teeth >= kLeastTeeth ? comb : rest.front());
    rest = rest.subspan(teeth >= kLeastTeeth ? teeth : 1);
  }
  return outlines;
}

}  // namespace dechirp::scan
