#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "kernels/host/tree_search.hpp"
#include "kernels/opencl/device.hpp"

namespace dechirp::opencl {

/// As RowsView, on the device.
struct DeviceRows {
  cl_mem cells = nullptr;
  std::uint32_t stride = 0;
  std::uint32_t length = 0;
  std::uint32_t first = 0;
};

/// Where a search leaves its results.
struct TreeOutput {
  /// Its first word counts the peaks. The job's first cell of the tree's monitor goes to `first_monitored`.
  cl_mem summary = nullptr;
  std::uint32_t first_monitored = 0;
  cl_mem peaks = nullptr;
  std::uint32_t room = 0;
  float leniency = 1;
};

/// Searches any of some trees, which must outlive it.
class DeviceTreeSearch {
 public:
  /// A stretch has up to `most_cells` of the finest plane.
  DeviceTreeSearch(Device& device, std::span<const LineTree> trees, std::size_t most_cells);

  /// The stretch may be of any length.
  void enqueue(TreeStretch stretch, DeviceRows plane, const TreeOutput& output);

 private:
  /// In the tables. It has tiles there if it goes in rounds.
  struct Stage {
    std::uint32_t first_row = 0;
    std::optional<std::uint32_t> first_tile{};
  };
  struct Tree {
    std::vector<Stage> stages;
    std::uint32_t first_gain = 0;
    /// The most cells that the scratch holds.
    std::uint32_t piece = 0;
  };

  void enqueue_piece(const TreeStretch& stretch, const DeviceRows& plane, const TreeOutput& output);

  std::span<const LineTree> trees_;
  std::vector<Tree> places_;
  cl::Buffer rows_;
  cl::Buffer terms_;
  /// Where each tile's rounds start, and where the last end.
  cl::Buffer tile_rounds_;
  cl::Buffer rounds_;
  cl::Buffer gains_;
  /// The stages write to these in turn.
  std::array<cl::Buffer, 2> partial_;
  /// Without rounds, and with them.
  std::array<Kernel, 2> sum_stage_;
  std::array<Kernel, 2> search_lines_;
};

}  // namespace dechirp::opencl
