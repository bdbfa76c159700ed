#include "kernels/host/map_peaks.hpp"

#include <algorithm>
#include <limits>

namespace dechirp {
namespace {

float lower_median(std::span<float> cells) {
  if (cells.empty()) return 0;
  const auto middle = cells.begin() + (std::ssize(cells) - 1) / 2;
  std::ranges::nth_element(cells, middle);
  return *middle;
}

template <class Cell>
float median_of_line(std::uint32_t count, Cell cell) {
  std::array<float, MapCfar::kLineCells> cells{};
  for (std::uint32_t i = 0; i < count; ++i) cells[i] = cell(i);
  return lower_median(std::span(cells).first(count));
}

}  // namespace

void find_map_peaks(const SweepMap& map, const float* powers, std::uint32_t frame, std::uint32_t column, float largest,
                    float threshold, std::vector<MapPeak>& peaks) {
  if (column == 0 || column + 1 == map.columns) return;
  const MapCfar& cfar = map.cfar;
  const auto at = [&](std::uint32_t c, std::uint32_t bin) { return powers[std::size_t{c} * map.sweeps + bin]; };
  std::array<std::uint32_t, MapCfar::kMostReferences> bins;
  for (std::uint32_t i = 0; i < cfar.reference_bins; ++i) bins[i] = map.reference_bin(i);
  std::array<float, MapCfar::kMostReferences> room;
  const std::span<float> references = std::span(room).first(cfar.references());
  for (std::uint32_t i = 0; i < cfar.reference_columns; ++i) {
    const std::uint32_t near = map.column_near(column, i, cfar.reference_columns);
    for (std::uint32_t j = 0; j < cfar.reference_bins; ++j) references[i * cfar.reference_bins + j] = at(near, bins[j]);
  }
  // Counting spares nearly every column its median.
  const auto beaten = std::ranges::count_if(references, [&](float cell) { return cell * threshold < largest; });
  if (2 * beaten < std::ssize(references)) return;
  const float reference = std::max(lower_median(references), std::numeric_limits<float>::min());

  for (std::uint32_t bin = 0; bin < map.sweeps; ++bin) {
    const float power = at(column, bin);
    if (!(power > reference * threshold)) continue;
    const std::uint32_t below = (bin + map.sweeps - 1) % map.sweeps;
    const std::uint32_t above = (bin + 1) % map.sweeps;
    const auto highest_in = [&](std::uint32_t c) { return std::max({at(c, below), at(c, bin), at(c, above)}); };
    if (power <= std::max(highest_in(column - 1), at(column, below)) ||
        power < std::max(highest_in(column + 1), at(column, above)))
      continue;
    const auto in_column = [&](std::uint32_t i) { return at(column, map.bin_near(bin, i)); };
    const auto in_bin = [&](std::uint32_t i) { return at(map.column_near(column, i, cfar.cells_in_bin), bin); };
    peaks.push_back({frame,
                     column,
                     bin,
                     power,
                     {at(column - 1, bin), at(column + 1, bin)},
                     {at(column, below), at(column, above)},
                     reference,
                     median_of_line(cfar.cells_in_column, in_column),
                     median_of_line(cfar.cells_in_bin, in_bin)});
  }
}

}  // namespace dechirp
