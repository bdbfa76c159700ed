#include "kernels/host/spectra_ring.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels/operations/line_bank.hpp"

namespace dechirp {
namespace {

constexpr float kMissingPower = std::numeric_limits<float>::quiet_NaN();

std::size_t spectra_in_piece(const InputPlan& input) { return (std::size_t{1} << 18U) / input.values() + 1; }

template <class Stored>
void sum_inputs(const std::byte* bytes, std::uint32_t inputs, std::span<float> powers) {
  const auto stored = [&](std::size_t i) {
    Stored value{};
    std::memcpy(&value, bytes + i * sizeof value, sizeof value);
    return static_cast<float>(value);
  };
  float* __restrict sums = powers.data();
  const auto sound = [](float power) {
    return !std::is_same_v<Stored, float> || std::abs(power) <= kLargestPower ? power : kMissingPower;
  };
  for (std::size_t c = 0; c < powers.size(); ++c) sums[c] = sound(stored(c));
  for (std::size_t input = 1; input < inputs; ++input) {
    for (std::size_t c = 0; c < powers.size(); ++c) sums[c] = sound(sums[c] + stored(input * powers.size() + c));
  }
}

}  // namespace

std::size_t spectra_pieces(const InputPlan& input, const Job& job) {
  return (job.samples + spectra_in_piece(input) - 1) / spectra_in_piece(input);
}

void unpack_spectra(const InputPlan& input, const Job& job, std::size_t piece, std::span<const std::byte> slot,
                    const SpectraRing& ring) {
  // In the order of Component.
  constexpr std::array kSums{sum_inputs<float>, sum_inputs<std::int16_t>, sum_inputs<std::int8_t>,
                             sum_inputs<std::uint8_t>};
  const std::size_t first = piece * spectra_in_piece(input);
  const std::size_t end = std::min<std::size_t>(first + spectra_in_piece(input), job.samples);
  for (std::size_t n = first, count = 0; n < end; n += count) {
    const std::span<float> room = ring.from(job.position + static_cast<std::int64_t>(n));
    // The spectra of a single input lie as they do in the ring.
    count = input.channels == 1 ? std::min(end - n, room.size() / ring.channels()) : 1;
    const std::span<float> powers = room.first(count * ring.channels());
    if (job.missing) {
      std::ranges::fill(powers, kMissingPower);
    } else {
      kSums.at(static_cast<std::size_t>(input.format.component))(&slot[n * input.sample_bytes()], input.channels,
                                                                 powers);
    }
  }
}

}  // namespace dechirp
