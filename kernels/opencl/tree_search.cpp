#include "kernels/opencl/tree_search.hpp"

#include <limits>

#include "kernels/opencl/tree_rounds.hpp"

namespace dechirp::opencl {
namespace {

constexpr std::uint32_t kSearchedTile = kTreeTile - kLineHalo;
constexpr std::size_t kMostTreeTiles = 1U << 15U;

/// These mirror cl/tree.cl.
struct TreeStageJob {
  std::uint32_t first_row, first_tile, rows, cells;
  std::uint32_t stride, length, first;
};
struct TreeSearchJob {
  std::uint32_t tree, first, frame_cells, parts, first_gain, monitor, first_monitored, room;
  float leniency;
};

/// A tile that starts within a row does not leave it.
std::uint32_t partial_stride(const LineStage& stage, std::uint32_t cells) {
  constexpr std::uint32_t kAligned = 32;
  return divide_up(cells + stage.most_extra + kSegmentCells, kAligned) * kAligned;
}

cl::Program build_tree_kernels(const Device& device) {
  static_assert(kLineWidths.back() < 16 && kLineWidths.back() <= kLineHalo, "tree.cl keeps a width in four bits");
  std::int64_t widths = 0;
  for (std::size_t b = 0; b < kLineWidths.size(); ++b) widths |= std::int64_t{kLineWidths[b]} << 4 * b;
  return device.build({"tree"}, {{"GROUP_SIZE", kGroupSize},
                                 {"TILE", kTreeTile},
                                 {"TILE_ROWS", kTreeTileRows},
                                 {"ROUND_TERMS", kRoundTerms},
                                 {"SEGMENTS", kRoundSegments},
                                 {"SEGMENT_CELLS", kSegmentCells},
                                 {"HALO", kLineHalo},
                                 {"BLOCK_CELLS", kBlockCells},
                                 {"BLOCK_TRIALS", kBlockTrials},
                                 {"PARTS", kLineParts},
                                 {"BOXCARS", kLineWidths.size()},
                                 {"WIDTHS", widths}});
}

}  // namespace

DeviceTreeSearch::DeviceTreeSearch(Device& device, std::span<const LineTree> trees, std::size_t most_cells)
    : trees_(trees) {
  std::vector<LineRow> rows;
  std::vector<LineTerm> terms;
  std::vector<float> gains;
  std::vector<TreeRound> rounds;
  std::vector<std::uint32_t> tile_rounds{0};
  std::array<std::size_t, 2> sizes{1, 1};
  for (const LineTree& tree : trees) {
    Tree& place = places_.emplace_back(Tree{{}, static_cast<std::uint32_t>(gains.size())});
    gains.insert(gains.end(), tree.gains.begin(), tree.gains.end());
    std::size_t tiles = std::min(divide_up(most_cells >> tree.level, kSearchedTile), kMostTreeTiles);
    for (const LineStage& stage : tree.stages) {
      Stage& tables = place.stages.emplace_back(Stage{static_cast<std::uint32_t>(rows.size())});
      for (const std::vector<TreeRound>& tile : plan_rounds(stage)) {
        if (!tables.first_tile) tables.first_tile = tile_rounds.size() - 1;
        rounds.insert(rounds.end(), tile.begin(), tile.end());
        tile_rounds.push_back(rounds.size());
      }
      for (const LineRow& row : stage.rows) rows.emplace_back(row).first_term += terms.size();
      terms.insert(terms.end(), stage.terms.begin(), stage.terms.end());
      if (&stage == &tree.stages.back()) break;
      tiles = std::clamp<std::size_t>(device.batch_bytes() / (stage.rows.size() * sizeof(float) * kTreeTile), 1, tiles);
    }
    place.piece = tiles * kSearchedTile;
    for (std::size_t s = 0; s + 1 < tree.stages.size(); ++s)
      sizes[s % 2] = std::max(sizes[s % 2], tree.stages[s].rows.size() * partial_stride(tree.stages[s], place.piece));
  }
  // A row's loop fetches one term ahead.
  terms.emplace_back();
  rounds.emplace_back();
  rounds_ = device.upload(rounds);
  tile_rounds_ = device.upload(tile_rounds);
  rows_ = device.upload(rows);
  terms_ = device.upload(terms);
  gains_ = device.upload(gains);
  partial_ = {device.filled(sizes[0], 0.0F), device.filled(sizes[1], 0.0F)};
  const cl::Program program = build_tree_kernels(device);
  sum_stage_ = {device.kernel(program, "sum_stage"), device.kernel(program, "sum_stage_in_rounds")};
  search_lines_ = {device.kernel(program, "search_lines"), device.kernel(program, "search_lines_in_rounds")};
}

void DeviceTreeSearch::enqueue(TreeStretch stretch, DeviceRows plane, const TreeOutput& output) {
  for (const std::uint32_t end = stretch.first + stretch.cells; stretch.first < end; stretch.first += stretch.cells) {
    stretch.cells = std::min(places_[stretch.tree].piece, end - stretch.first);
    enqueue_piece(stretch, plane, output);
    plane.first = (plane.first + stretch.cells) % plane.length;
  }
}

void DeviceTreeSearch::enqueue_piece(const TreeStretch& stretch, const DeviceRows& plane, const TreeOutput& output) {
  const LineTree& tree = trees_[stretch.tree];
  const Tree& place = places_[stretch.tree];
  DeviceRows from = plane;
  const auto job_for = [&](std::size_t s) {
    return TreeStageJob{place.stages[s].first_row,
                        place.stages[s].first_tile.value_or(0),
                        static_cast<std::uint32_t>(tree.stages[s].rows.size()),
                        stretch.cells,
                        from.stride,
                        from.length,
                        from.first};
  };
  for (std::size_t s = 0; s + 1 < tree.stages.size(); ++s) {
    const LineStage& stage = tree.stages[s];
    const std::uint32_t stride = partial_stride(stage, stretch.cells);
    sum_stage_[place.stages[s].first_tile ? 1 : 0](
        {divide_up(stage.rows.size(), kTreeTileRows), divide_up(stretch.cells + stage.most_extra, kTreeTile)},
        job_for(s), rows_, terms_, tile_rounds_, rounds_, from.cells, stride, partial_[s % 2]);
    from = {partial_[s % 2](), stride, stride};
  }
  const TreeSearchJob search{.tree = stretch.tree,
                             .first = stretch.first,
                             .frame_cells = stretch.frame_cells,
                             .parts = tree.parts(),
                             .first_gain = place.first_gain,
                             .monitor = tree.monitor.value_or(std::numeric_limits<std::uint32_t>::max()),
                             .first_monitored = output.first_monitored + stretch.first,
                             .room = output.room,
                             .leniency = output.leniency};
  search_lines_[place.stages.back().first_tile ? 1 : 0](
      {divide_up(tree.trials.size(), kBlockTrials), divide_up(stretch.cells, kSearchedTile)},
      job_for(tree.stages.size() - 1), rows_, terms_, tile_rounds_, rounds_, from.cells, search, gains_, output.summary,
      output.peaks);
}

}  // namespace dechirp::opencl
