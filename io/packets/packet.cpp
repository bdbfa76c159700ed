#include "io/packets/packet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "dechirp/error.hpp"

namespace dechirp::packets {

ValueCoding ValueCoding::of(Component component, bool big_endian) {
  const auto bits = static_cast<std::uint32_t>(8 * SampleFormat{component, false}.bytes());
  if (component == Component::f32) return {Kind::floating, bits, big_endian};
  return {component == Component::u8 ? Kind::offset_binary : Kind::twos_complement, bits, big_endian};
}

std::size_t values_per_sample(const Stream& stream) {
  return stream.sample_bytes() / SampleFormat{stream.format.component, false}.bytes();
}

void check_stated_rate(const Stream& stream, double rate_hz) {
  constexpr double kRounding = 1e-6;
  if (std::abs(rate_hz - stream.sample_rate_hz) <= kRounding * rate_hz) return;
  throw InputError(
      fmt::format("the sender states {} samples a second, but sample_rate_hz is {}", rate_hz, stream.sample_rate_hz));
}

void check_stated_kind(const Stream& stream, bool is_complex) {
  if (is_complex == stream.format.is_complex) return;
  throw InputError(fmt::format("the sender states {} samples, but the format is {}", is_complex ? "complex" : "real",
                               stream.format.name()));
}

bool admits(std::span<const IpNetwork> allowed, const IpAddress& sender) {
  return allowed.empty() || std::ranges::any_of(allowed, [&](const IpNetwork& each) { return each.contains(sender); });
}

}  // namespace dechirp::packets
