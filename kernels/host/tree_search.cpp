#include "kernels/host/tree_search.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace dechirp {
namespace {

BoxcarSums boxcars_ending_at(const float* cell) {
  BoxcarSums sums{};
  float sum = 0;
  for (std::uint32_t b = 0, width = 0; b < sums.size(); ++b) {
    while (width < kLineWidths[b]) sum += *(cell - width++);
    sums[b] = sum;
  }
  return sums;
}

void add_rows_plainly(std::span<const float* const> rows, std::size_t cells, float* sums) {
  std::copy_n(rows.front(), cells, sums);
  for (const float* row : rows.subspan(1)) std::transform(row, row + cells, sums, sums, std::plus{});
}

BoxcarSums largest_boxcars_plainly(const float* row, std::size_t cells) {
  BoxcarSums largest{};
  for (std::size_t i = 0; i < cells; ++i)
    std::ranges::transform(largest, boxcars_ending_at(row + i), largest.begin(), std::ranges::max);
  return largest;
}

/// Rows start on different sets of the cache.
std::size_t stride_of(const LineStage& stage, std::size_t cells) {
  constexpr std::size_t kLine = 16;
  return ((cells + stage.most_extra + kRowSlack + kLine - 1) / kLine | 1U) * kLine;
}

std::int64_t place_in(const RowsView& rows, std::int64_t cell) {
  const std::int64_t place = rows.first + cell;
  return place < 0 ? place + rows.length : place < rows.length ? place : place - rows.length;
}

}  // namespace

TreeKernels plain_tree_kernels() { return {add_rows_plainly, largest_boxcars_plainly}; }

TreeSearch::TreeSearch(std::span<const LineTree> trees, TreeKernels kernels)
    : trees_(trees), kernels_(kernels), row_(kLineHalo + kHostStretch + kRowSlack), blocks_(kHostStretch) {
  std::array<std::size_t, 2> sizes{};
  for (const LineTree& tree : trees) {
    for (std::size_t s = 0; s + 1 < tree.stages.size(); ++s)
      sizes[s % 2] = std::max(sizes[s % 2], tree.stages[s].rows.size() * stride_of(tree.stages[s], kHostStretch));
  }
  partial_ = {ZeroedFloats(sizes[0]), ZeroedFloats(sizes[1])};
}

std::size_t TreeSearch::memory_bytes() const {
  return sizeof(float) * (partial_[0].size() + partial_[1].size() + row_.size()) + sizeof(Best) * blocks_.size();
}

/// It goes in pieces, each of which ends where one of its terms wraps around.
void TreeSearch::sum_row(const LineStage& stage, const LineRow& row, const RowsView& from, std::size_t cells,
                         float* sums) {
  terms_.resize(row.terms);
  const auto length = static_cast<std::int64_t>(cells + row.extra);
  for (std::int64_t done = 0; done < length;) {
    std::int64_t piece = length - done;
    for (std::uint32_t t = 0; t < row.terms; ++t) {
      const LineTerm& term = stage.terms[row.first_term + t];
      const std::int64_t place = place_in(from, term.offset + done);
      terms_[t] = from.cells + (term.row - from.first_row) * from.stride + place;
      piece = std::min(piece, from.length - place);
    }
    kernels_.add_rows(terms_, piece, sums + done);
    done += piece;
  }
}

RowsView TreeSearch::sum_rows(const LineStage& stage, std::uint32_t first, std::uint32_t end, const RowsView& from,
                              std::size_t cells, const ZeroedFloats& to, std::uint32_t first_kept) {
  const std::size_t stride = stride_of(stage, cells);
  for (std::uint32_t r = first; r < end; ++r)
    sum_row(stage, stage.rows[r], from, cells, to.data() + (r - first_kept) * stride);
  return {to.data(), stride, static_cast<std::int64_t>(stride), 0, first_kept};
}

void TreeSearch::search_row(const TreeStretch& stretch, std::uint32_t trial, float leniency) {
  BoxcarSums gains{};
  for (std::size_t b = 0; b < gains.size(); ++b)
    gains[b] = leniency * trees_[stretch.tree].gains[trial * gains.size() + b];
  const float* cells = &row_[kLineHalo];
  const auto may_pass = [&](std::uint32_t first, std::uint32_t count) {
    const BoxcarSums largest = kernels_.largest_boxcars(cells + first, count);
    return !std::ranges::equal(largest, gains, [](float sum, float gain) { return !(sum * gain >= 1); });
  };
  if (!may_pass(0, stretch.cells)) return;
  const std::uint32_t block_cells = std::min(kBlockCells, stretch.frame_cells);
  for (std::uint32_t first = 0; first < stretch.cells; first += block_cells) {
    if (!may_pass(first, block_cells)) continue;
    Best& best = blocks_[first / block_cells];
    for (std::uint32_t cell = first; cell < first + block_cells; ++cell) {
      const BoxcarSums sums = boxcars_ending_at(cells + cell);
      for (std::uint32_t b = 0; b < sums.size(); ++b) {
        const float score = sums[b] * gains[b];
        best.peak.members += score >= 1;
        if (score < 1 || score <= best.score) continue;
        best = {{.trial = trial, .cell = cell, .boxcar = b, .members = best.peak.members, .sum = sums[b]}, score};
      }
    }
  }
}

void TreeSearch::finish_blocks(const TreeStretch& stretch, const RowsView& from, std::vector<LinePeak>& peaks) {
  const LineTree& tree = trees_[stretch.tree];
  const LineStage& last = tree.stages.back();
  for (Best& best : std::span(blocks_).first(stretch.cells / std::min(kBlockCells, stretch.frame_cells))) {
    if (best.score == 0) continue;
    LinePeak& peak = peaks.emplace_back(std::exchange(best, {}).peak);
    const LineRow& row = last.rows[peak.trial];
    for (std::uint32_t t = 0; t < row.terms; ++t) {
      const LineTerm& term = last.terms[row.first_term + t];
      for (std::uint32_t i = 0; i < kLineWidths[peak.boxcar]; ++i) {
        const std::int64_t cell = std::int64_t{term.offset} + kLineHalo + peak.cell - i;
        peak.parts[t % tree.parts()] += from.cells[term.row * from.stride + place_in(from, cell)];
      }
    }
    peak.tree = stretch.tree;
    peak.frame = (stretch.first + peak.cell) / stretch.frame_cells;
    peak.cell = (stretch.first + peak.cell) % stretch.frame_cells;
  }
}

RowsView TreeSearch::sum_parts(std::size_t index, std::uint32_t cells, const RowsView& plane) {
  const LineTree& tree = trees_[index];
  RowsView from = plane;
  std::size_t s = 0;
  if (tree.stages.size() > 2) {
    // A group of the second stage takes its rows of the first while those are in the nearest cache.
    const std::vector<std::uint32_t>& firsts = tree.stages[0].groups;
    const std::vector<std::uint32_t>& seconds = tree.stages[1].groups;
    const std::size_t each = (firsts.size() - 1) / (seconds.size() - 1);
    for (std::size_t g = 0; g + 1 < seconds.size(); ++g) {
      const std::uint32_t first = firsts[g * each];
      const RowsView part = sum_rows(tree.stages[0], first, firsts[(g + 1) * each], plane, cells, partial_[0], first);
      from = sum_rows(tree.stages[1], seconds[g], seconds[g + 1], part, cells, partial_[1], 0);
    }
    s = 2;
  }
  for (; s + 1 < tree.stages.size(); ++s)
    from = sum_rows(tree.stages[s], 0, tree.stages[s].rows.size(), from, cells, partial_[s % 2], 0);
  return from;
}

void TreeSearch::search(const TreeStretch& stretch, const RowsView& plane, std::vector<LinePeak>& peaks, float* monitor,
                        float leniency) {
  const LineTree& tree = trees_[stretch.tree];
  const RowsView from = sum_parts(stretch.tree, stretch.cells, plane);
  const LineStage& last = tree.stages.back();
  for (std::uint32_t trial = 0; trial < last.rows.size(); ++trial) {
    sum_row(last, last.rows[trial], from, stretch.cells, row_.data());
    std::fill_n(&row_[kLineHalo + stretch.cells], kRowSlack, 0.0F);
    if (trial == tree.monitor) std::copy_n(&row_[kLineHalo], stretch.cells, monitor);
    search_row(stretch, trial, leniency);
    if ((trial + 1) % kBlockTrials == 0 || trial + 1 == last.rows.size()) finish_blocks(stretch, from, peaks);
  }
}

}  // namespace dechirp
