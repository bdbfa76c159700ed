#include "kernels/opencl/tree_search.hpp"

namespace dechirp::opencl {
namespace {

constexpr std::uint32_t kSearchedCells = kTileCells - kLineHalo;
/// The work-groups of a tile that run one after another, before the next tile's, which read much the same.
constexpr std::size_t kMostGroupsInRun = 96;

/// These mirror cl/tree.cl.
struct TreeStageJob {
  std::uint32_t first_tile, run, cells;
  std::uint32_t stride, length, place;
};
struct TreeSearchJob {
  std::uint32_t first, frame_cells, frames, first_monitored, room;
  float leniency;
};

/// A segment that starts within a row does not leave it.
std::uint32_t partial_stride(const Forest::Stage& stage, std::uint32_t cells) {
  constexpr std::uint32_t kAligned = 32;
  return divide_up(cells + stage.most_extra + kSegmentCells, kAligned) * kAligned;
}

cl::Program build_tree_kernels(const Device& device) {
  static_assert(kLineWidths.back() < 16 && kLineWidths.back() <= kLineHalo, "tree.cl keeps a width in four bits");
  static_assert(kTileRows == kBlockTrials && kTileCells == kGroupSize && kTileRows * 32 == 2 * kGroupSize,
                "in tree.cl, a team takes two rows of a tile");
  std::int64_t widths = 0;
  for (std::size_t b = 0; b < kLineWidths.size(); ++b) widths |= std::int64_t{kLineWidths[b]} << 4 * b;
  return device.build({"tree"}, {{"GROUP_SIZE", kGroupSize},
                                 {"TILE", kTileCells},
                                 {"TILE_ROWS", kTileRows},
                                 {"ROUND_TERMS", kRoundTerms},
                                 {"SEGMENTS", kRoundSegments},
                                 {"SEGMENT_CELLS", kSegmentCells},
                                 {"HALO", kLineHalo},
                                 {"BLOCK_CELLS", kBlockCells},
                                 {"PARTS", kLineParts},
                                 {"BOXCARS", kLineWidths.size()},
                                 {"WIDTHS", widths}});
}

}  // namespace

DeviceTreeSearch::DeviceTreeSearch(Device& device, const LineBank& bank, std::uint32_t max_frames)
    : frame_cells_(bank.cells) {
  Forests tables(bank);
  forests_ = std::move(tables.forests);
  std::array<std::size_t, 2> sizes{1, 1};
  for (const Forest& forest : forests_) {
    const auto stored = std::span(forest.stages).first(forest.stages.size() - 1);
    std::size_t groups = divide_up(std::size_t{max_frames} * (bank.cells >> forest.level), kSearchedCells);
    for (const Forest::Stage& stage : stored)
      groups = std::clamp<std::size_t>(device.batch_bytes() / (stage.rows * sizeof(float) * kTileCells), 1, groups);
    pieces_.push_back(groups * kSearchedCells);
    for (std::size_t s = 0; s < stored.size(); ++s)
      sizes[s % 2] = std::max(sizes[s % 2], std::size_t{stored[s].rows} * partial_stride(stored[s], pieces_.back()));
  }
  tiles_ = device.upload(tables.tiles);
  rounds_ = device.upload(tables.rounds);
  terms_ = device.upload(tables.terms);
  gains_ = device.upload(tables.gains);
  partial_ = {device.filled(sizes[0], 0.0F), device.filled(sizes[1], 0.0F)};
  const cl::Program program = build_tree_kernels(device);
  sum_stage_ = device.kernel(program, "sum_stage");
  search_lines_ = device.kernel(program, "search_lines");
}

template <class... More>
void DeviceTreeSearch::launch(Kernel& kernel, const Forest::Stage& stage, const PlaneStretch& from, std::size_t groups,
                              const More&... more) {
  const std::uint32_t run = even_piece(groups, kMostGroupsInRun);
  kernel({std::size_t{stage.tiles} * run, divide_up(groups, run)},
         TreeStageJob{stage.first_tile, run, from.cells, from.stride, from.length, from.place}, tiles_, rounds_,
         from.rows, more...);
}

void DeviceTreeSearch::enqueue_parts(PlaneStretch stretch,
                                     const std::function<void(const Forest&, const PlaneStretch&)>& take) {
  const auto forest = std::ranges::find_if(
      forests_, [&](const Forest& one) { return one.branch == stretch.branch && one.level == stretch.level; });
  if (forest == forests_.end()) return;
  for (const std::uint32_t end = stretch.first + stretch.cells; stretch.first < end; stretch.first += stretch.cells) {
    stretch.cells = std::min(pieces_[forest - forests_.begin()], end - stretch.first);
    PlaneStretch from = stretch;
    for (std::size_t s = 0; s + 1 < forest->stages.size(); ++s) {
      const Forest::Stage& stage = forest->stages[s];
      const std::uint32_t stride = partial_stride(stage, from.cells);
      launch(sum_stage_, stage, from, divide_up(from.cells + stage.most_overhang, kTileCells), stride, partial_[s % 2]);
      from.rows = partial_[s % 2]();
      from.stride = from.length = stride;
      from.place = 0;
    }
    take(*forest, from);
    stretch.place = (stretch.place + stretch.cells) % stretch.length;
  }
}

void DeviceTreeSearch::enqueue(const PlaneStretch& stretch, const TreeOutput& output) {
  enqueue_parts(stretch, [&](const Forest& forest, const PlaneStretch& from) {
    const TreeSearchJob search{
        from.first, frame_cells_ >> from.level, output.frames, output.first_monitored, output.room, output.leniency};
    launch(search_lines_, forest.stages.back(), from, divide_up(from.cells, kSearchedCells), search, terms_, gains_,
           output.summary, output.peaks);
  });
}

}  // namespace dechirp::opencl
