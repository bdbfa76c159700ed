#pragma once

#include <cstddef>
#include <span>

// Files of detected powers may hold several products of the polarisations. A search wants their total intensity.
namespace dechirp {

/// How many of the leading products add up to it, where the file does not say: 1 for Stokes I, Q, U and V, and 2 for
/// AA and BB. `spectrum` is [product][channel].
std::size_t guess_summed_products(std::span<const float> spectrum, std::size_t products);

/// Writes `channels` floats, at any address: the sums of the first `summed` products of [product][channel].
void sum_products(std::span<const float> spectrum, std::size_t summed, std::size_t channels, std::byte* into);

}  // namespace dechirp
