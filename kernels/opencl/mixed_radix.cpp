#include "kernels/opencl/mixed_radix.hpp"

#include "kernels/opencl/device.hpp"
#include "signal/iq.hpp"

namespace dechirp::opencl {
namespace {

/// Mirrors cl/small_transform.cl.
constexpr std::uint32_t kLargestRadix = 32;
/// A GPU runs work-items in sets of this many, however few of them have work.
constexpr std::uint32_t kWarp = 32;
/// A compute unit has the registers of the largest butterflies for no more work-items.
constexpr std::size_t kMostThreads = 512;

/// About the instructions of a pass. A butterfly laid out as a rectangle costs each point the sum of its sides.
std::size_t cost_of_pass(std::uint32_t length, std::uint32_t radix) {
  constexpr std::uint32_t kExchangeAndTwiddle = 12;
  constexpr std::uint32_t kAddressing = 24;
  if (radix == 1) return 0;
  std::uint32_t side = 1;
  for (std::uint32_t other = 2; other * other <= radix; ++other) side = radix % other == 0 ? other : side;
  return divide_up(length / radix, kWarp) * kWarp * (radix * (side + radix / side + kExchangeAndTwiddle) + kAddressing);
}

std::size_t cost_of(std::uint32_t length, const MixedRadixShape& shape) {
  // A first radix that is padded, and fills only part of the banks, makes reads of the tile conflict.
  std::size_t cost = shape.radices[0] % 2 == 0 && shape.radices[0] % 16 != 0 ? length : 0;
  for (const std::uint32_t radix : shape.radices) cost += cost_of_pass(length, radix);
  return cost;
}

/// Every way to write `length` as the radices of two to four passes. Those with the large radices last come first,
/// since they are a little faster at the same cost.
std::vector<std::array<std::uint32_t, 4>> factorisations(std::uint32_t length) {
  std::vector<std::array<std::uint32_t, 4>> found;
  for (std::uint32_t a = 2; a <= kLargestRadix; ++a) {
    for (std::uint32_t b = 2; b <= kLargestRadix; ++b) {
      for (std::uint32_t c = 1; c <= kLargestRadix; ++c) {
        const std::uint32_t d = length / (a * b * c);
        if (a * b * c * d == length && d <= (c == 1 ? 1 : kLargestRadix)) found.push_back({a, b, c, d});
      }
    }
  }
  return found;
}

}  // namespace

std::size_t MixedRadixShape::local_bytes() const {
  return std::size_t{radices[0] | 1U} * radices[1] * radices[2] * radices[3] * sizeof(Iq);
}

Defines MixedRadixShape::defines() const {
  return {{"RADIX_0", radices[0]},       {"RADIX_1", radices[1]}, {"RADIX_2", radices[2]},
          {"RADIX_3", radices[3]},       {"THREADS", threads},    {"LANES", 1},
          {"LOCAL_BYTES", local_bytes()}};
}

std::optional<MixedRadixShape> mixed_radix_shape(std::uint32_t length, GroupLimits limits) {
  if (std::has_single_bit(length)) return std::nullopt;
  std::optional<MixedRadixShape> best;
  for (const auto& radices : factorisations(length)) {
    const std::size_t threads = divide_up(length / std::ranges::max(radices), kWarp) * kWarp;
    const MixedRadixShape shape{radices,
                                static_cast<std::uint32_t>(std::min({threads, kMostThreads, limits.group_size}))};
    const bool fits = shape.local_bytes() + sizeof(std::uint32_t) <= limits.local_bytes;
    if (fits && (!best || cost_of(length, shape) < cost_of(length, *best))) best = shape;
  }
  return best;
}

}  // namespace dechirp::opencl
