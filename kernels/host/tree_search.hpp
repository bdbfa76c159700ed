#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/host/spectra_ring.hpp"
#include "kernels/operations/line_tree.hpp"

namespace dechirp {

/// The inner loops may read, and write, this many cells past the end of any row.
inline constexpr std::size_t kRowSlack = 64;

using BoxcarSums = std::array<float, kLineWidths.size()>;

/// The inner loops, which the SIMD back end has its own versions of. All add in the same order.
struct TreeKernels {
  void (*add_rows)(std::span<const float* const> rows, std::size_t cells, float* sums) = nullptr;
  /// The largest boxcar of each width that ends in those cells of a row, or in its slack.
  BoxcarSums (*largest_boxcars)(const float* row, std::size_t cells) = nullptr;
};
TreeKernels plain_tree_kernels();

/// Rows that are rings. A stretch's cell i is `cells[row * stride + (first + i) mod length]`.
struct RowsView {
  const float* cells = nullptr;
  std::size_t stride = 0;
  std::int64_t length = 0;
  /// From 0 to under `length`.
  std::int64_t first = 0;
  /// Rows are counted from this one.
  std::uint32_t first_row = 0;
};

/// Some of a job's cells in one tree's plane.
struct TreeStretch {
  std::uint32_t tree = 0;
  /// Counted from the job's first. Both are whole blocks, and there are at most kHostStretch.
  std::uint32_t first = 0;
  std::uint32_t cells = 0;
  std::uint32_t frame_cells = 0;
};

/// Searches any of some trees, with one thread's scratch. The trees must outlive it.
class TreeSearch {
 public:
  TreeSearch(std::span<const LineTree> trees, TreeKernels kernels);

  /// Appends the stretch's peaks, and writes its monitor's cells if the tree has one. A `leniency` above 1 lowers every
  /// threshold by that factor.
  void search(const TreeStretch& stretch, const RowsView& plane, std::vector<LinePeak>& peaks, float* monitor,
              float leniency = 1);
  /// Runs all the stages but the last, and returns the rows that that would add up. They last until the next call.
  RowsView sum_parts(std::size_t index, std::uint32_t cells, const RowsView& plane);
  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  struct Best {
    LinePeak peak;
    float score = 0;
  };

  void sum_row(const LineStage& stage, const LineRow& row, const RowsView& from, std::size_t cells, float* sums);
  /// Makes a stage's rows [first, end), in scratch that starts with the row `first_kept`.
  RowsView sum_rows(const LineStage& stage, std::uint32_t first, std::uint32_t end, const RowsView& from,
                    std::size_t cells, const ZeroedFloats& to, std::uint32_t first_kept);
  void search_row(const TreeStretch& stretch, std::uint32_t trial, float leniency);
  void finish_blocks(const TreeStretch& stretch, const RowsView& from, std::vector<LinePeak>& peaks);

  std::span<const LineTree> trees_;
  TreeKernels kernels_;
  /// The stages write to these in turn, but for the last, whose rows are searched one at a time.
  std::array<ZeroedFloats, 2> partial_;
  std::vector<float> row_;
  std::vector<const float*> terms_;
  std::vector<Best> blocks_;
};

}  // namespace dechirp
