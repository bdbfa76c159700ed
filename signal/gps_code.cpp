#include "signal/gps_code.hpp"

#include <bit>

namespace dechirp {
namespace {

/// The output of a ten-stage shift register that starts full. Bit n - 1 of `taps` stands for stage n.
std::array<std::uint8_t, kGpsChips> shift_register(unsigned taps) {
  std::array<std::uint8_t, kGpsChips> bits{};
  unsigned stages = 0x3FF;
  for (std::uint8_t& bit : bits) {
    bit = (stages >> 9U) & 1U;
    stages = (stages << 1U) | (std::popcount(stages & taps) % 2);
  }
  return bits;
}

}  // namespace

std::array<std::uint8_t, kGpsChips> gps_ca_code(int prn) {
  // Each satellite's delay of the G2 sequence, in chips (IS-GPS-200).
  constexpr std::array kDelays{5,   6,   7,   8,   17,  18,  139, 140, 141, 251, 252, 254, 255, 256, 257, 258,
                               469, 470, 471, 472, 473, 474, 509, 512, 513, 514, 515, 516, 859, 860, 861, 862};
  const int delay = kDelays.at(prn - 1);
  std::array<std::uint8_t, kGpsChips> code = shift_register(0b10'0000'0100);
  const std::array<std::uint8_t, kGpsChips> g2 = shift_register(0b11'1010'0110);
  for (int chip = 0; chip < kGpsChips; ++chip) code[chip] ^= g2[(chip + kGpsChips - delay) % kGpsChips];
  return code;
}

}  // namespace dechirp
