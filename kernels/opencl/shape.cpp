#include "kernels/opencl/shape.hpp"

#include <algorithm>
#include <bit>

#include "signal/iq.hpp"

namespace dechirp::opencl {
namespace {

constexpr std::uint32_t kLogShortest = 6;
constexpr std::uint32_t kLogLongestOnChip = 14;
constexpr std::uint32_t kLogShortestTwoPass = 12;
/// Short transforms share a work-group of at least this size.
constexpr std::uint32_t kLeastGroupSize = 64;
/// 32 points need 128 registers, and a compute unit has those for no more work-items than this.
constexpr std::uint32_t kLargestGroupSize = 512;
/// Two-pass kernels read and write this many neighbouring cells at a time: one sector of a GPU's cache.
constexpr std::uint32_t kLeastColumns = 8;
/// Of the even half's 32 points, those that do not stay in registers.
constexpr std::uint32_t kStashedPoints = 16;

bool fits(const Shape& shape, GroupLimits limits) {
  const std::size_t flag_bytes = shape.lanes * sizeof(std::uint32_t);
  return shape.group_size() <= std::min<std::size_t>(limits.group_size, kLargestGroupSize) &&
         shape.local_bytes() + flag_bytes <= limits.local_bytes;
}

/// 32 points to a work-item spread its fixed costs best, and short transforms need only one exchange with 16.
Shape shape_for(std::uint32_t log_length) { return {.log_length = log_length, .log_points = log_length > 8 ? 5U : 4U}; }

}  // namespace

std::size_t Shape::local_bytes() const {
  const std::size_t tile = (std::size_t{threads() + 1} << log_points) * (split_tile ? sizeof(float) : sizeof(Iq));
  const std::size_t stash = std::size_t{stashed} * threads() * sizeof(Iq);
  const std::size_t row = (tested_cells / 32 + 1) * 33 * sizeof(float);
  return (lanes * std::max(tile + stash, row) + sizeof(Iq) - 1) / sizeof(Iq) * sizeof(Iq);
}

Defines Shape::defines() const {
  return {{"LOG_LENGTH", log_length},   {"LOG_POINTS", log_points}, {"LANES", lanes},
          {"GROUP_SIZE", group_size()}, {"SPLIT_TILE", split_tile}, {"LOCAL_BYTES", local_bytes()}};
}

std::vector<Shape> fused_shapes(std::uint32_t length, std::uint32_t tested_cells, bool may_fold, GroupLimits limits) {
  const std::uint32_t log_length = std::countr_zero(length);
  if (!std::has_single_bit(length) || log_length < kLogShortest) return {};
  std::vector<Shape> shapes;
  if (log_length <= kLogLongestOnChip) {
    Shape shape = shape_for(log_length);
    shape.tested_cells = tested_cells;
    shape.lanes = std::max(1U, kLeastGroupSize / shape.threads());
    shapes.push_back(shape);
    shape.split_tile = true;
    shapes.push_back(shape);
  } else if (log_length == kLogLongestOnChip + 1 && may_fold) {
    shapes.push_back({.log_length = kLogLongestOnChip,
                      .log_points = shape_for(kLogLongestOnChip).log_points,
                      .folds = 2,
                      .stashed = kStashedPoints,
                      .tested_cells = tested_cells});
  }
  std::erase_if(shapes, [&](const Shape& shape) { return !fits(shape, limits); });
  return shapes;
}

std::vector<TwoPassShape> two_pass_shapes(std::uint32_t length, GroupLimits limits) {
  const std::uint32_t log_length = std::countr_zero(length);
  if (!std::has_single_bit(length) || log_length < kLogShortestTwoPass) return {};
  TwoPassShape shape{shape_for(log_length / 2), shape_for(log_length - log_length / 2)};
  std::vector<TwoPassShape> shapes;
  for (std::uint32_t lanes = std::max(kLeastColumns, 2 * kLeastGroupSize / shape.first.threads()); lanes > 0;
       lanes /= 2) {
    for (const bool split_tile : {false, true}) {
      shape.first.lanes = shape.second.lanes = lanes;
      shape.first.split_tile = shape.second.split_tile = split_tile;
      if (fits(shape.first, limits) && fits(shape.second, limits)) shapes.push_back(shape);
    }
  }
  return shapes;
}

std::optional<Shape> shape_filling_group(std::uint32_t length, GroupLimits limits) {
  for (Shape shape : fused_shapes(length, 0, false, limits)) {
    // The fewer points, the sooner a lone transform ends.
    if (2 * shape.threads() <= limits.group_size) shape.log_points = 4;
    shape.lanes = limits.group_size / shape.threads();
    if (shape.lanes > 0 && fits(shape, limits)) return shape;
  }
  return std::nullopt;
}

}  // namespace dechirp::opencl
