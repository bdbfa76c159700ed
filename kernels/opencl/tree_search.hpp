#pragma once

#include <array>
#include <functional>
#include <vector>

#include "kernels/opencl/device.hpp"
#include "kernels/opencl/forest.hpp"

namespace dechirp::opencl {

/// Some of a job's cells in one plane, whose rows are rings. Cell i is `rows[row * stride + (place + i) mod length]`.
struct PlaneStretch {
  std::uint32_t branch = 0;
  std::uint32_t level = 0;
  /// Counted from the job's first. Both are whole blocks.
  std::uint32_t first = 0;
  std::uint32_t cells = 0;

  cl_mem rows = nullptr;
  std::uint32_t stride = 0;
  std::uint32_t length = 0;
  std::uint32_t place = 0;
};

/// Where a search leaves its results.
struct TreeOutput {
  /// Its first word counts the peaks. The monitors of the job's frames start at `first_monitored`.
  cl_mem summary = nullptr;
  std::uint32_t first_monitored = 0;
  std::uint32_t frames = 0;
  cl_mem peaks = nullptr;
  std::uint32_t room = 0;
  float leniency = 1;
};

/// Searches planes with the trees that a bank has for them.
class DeviceTreeSearch {
 public:
  DeviceTreeSearch(Device& device, const LineBank& bank, std::uint32_t max_frames);

  void enqueue(const PlaneStretch& stretch, const TreeOutput& output);
  /// Runs all the stages but the last, a piece at a time. `take` gets the rows that that would add up, tree after tree.
  void enqueue_parts(PlaneStretch stretch, const std::function<void(const Forest&, const PlaneStretch&)>& take);

 private:
  template <class... More>
  void launch(Kernel& kernel, const Forest::Stage& stage, const PlaneStretch& from, std::size_t groups,
              const More&... more);

  std::uint32_t frame_cells_;
  std::vector<Forest> forests_;
  /// For each forest, the most cells that the scratch holds.
  std::vector<std::uint32_t> pieces_;
  cl::Buffer tiles_;
  cl::Buffer rounds_;
  cl::Buffer terms_;
  cl::Buffer gains_;
  /// The stages write to these in turn.
  std::array<cl::Buffer, 2> partial_;
  Kernel sum_stage_;
  Kernel search_lines_;
};

}  // namespace dechirp::opencl
