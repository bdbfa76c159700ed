#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/opencl/sources.hpp"

namespace dechirp::opencl {

/// How a work-group lays out its transforms. See cl/transform.cl and cl/fused.cl.
struct Shape {
  std::uint32_t log_length = 0;
  std::uint32_t log_points = 0;
  std::uint32_t lanes = 1;
  bool split_tile = false;
  std::uint32_t folds = 1;
  std::uint32_t stashed = 0;
  /// Of a row that is tested in local memory, or 0.
  std::uint32_t tested_cells = 0;

  [[nodiscard]] std::uint32_t threads() const { return 1U << (log_length - log_points); }
  [[nodiscard]] std::uint32_t group_size() const { return threads() * lanes; }
  [[nodiscard]] std::size_t local_bytes() const;
  /// What cl/transform.cl needs.
  [[nodiscard]] Defines defines() const;
};

struct TwoPassShape {
  Shape first;
  Shape second;
};

struct GroupLimits {
  std::size_t group_size = 0;
  std::size_t local_bytes = 0;
};

/// The shapes within the limits, the whole tile before the split one; none unless `length` is a power of two.
std::vector<Shape> fused_shapes(std::uint32_t length, std::uint32_t tested_cells, bool may_fold, GroupLimits limits);
std::vector<TwoPassShape> two_pass_shapes(std::uint32_t length, GroupLimits limits);
/// A shape whose work-group is exactly as large as the limit, if there is one.
std::optional<Shape> shape_filling_group(std::uint32_t length, GroupLimits limits);

}  // namespace dechirp::opencl
