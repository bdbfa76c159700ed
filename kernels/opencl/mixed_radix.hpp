#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "kernels/opencl/shape.hpp"

namespace dechirp::opencl {

/// How a work-group takes a transform whose length is not a power of two. See cl/mixed_radix.cl.
struct MixedRadixShape {
  /// Of each pass, in order. The last one or two may be 1.
  std::array<std::uint32_t, 4> radices{};
  std::uint32_t threads = 0;

  [[nodiscard]] std::size_t local_bytes() const;
  /// What cl/mixed_radix.cl needs.
  [[nodiscard]] Defines defines() const;
};

/// The shape within the limits that should be fastest. None for a power of two, or unless `length` is the product of
/// two to four numbers up to 32.
std::optional<MixedRadixShape> mixed_radix_shape(std::uint32_t length, GroupLimits limits);

}  // namespace dechirp::opencl
