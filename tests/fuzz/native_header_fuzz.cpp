// The input is tried as a JSON header and as bare samples. What is accepted must be in range, and survive being written
// out and read again.
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>

#include "dechirp/error.hpp"
#include "io/zmq/native.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dechirp;
  const InputSettings input{{.format = {Component::i16}, .sample_rate_hz = 1e6}};
  const std::array<std::byte, 8> two_samples{};
  const Bytes fuzzed = std::as_bytes(std::span(data, size));
  try {
    if (decode_native(std::array{fuzzed}, input).samples.size() % input.sample_bytes() != 0) std::abort();
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it may still be a header.
  }

  Block block;
  try {
    block = decode_native(std::array{fuzzed, Bytes(two_samples)}, input);
  } catch (const InputError&) {
    return 0;
  }
  const std::int64_t index = block.index.value_or(0);
  if (index < 0 || index > kMaxIndex - 2 || block.time_ns.value_or(0) < 0) std::abort();
  if (!std::isfinite(block.center_frequency_hz.value_or(0))) std::abort();

  const std::string header = encode_native_header(block, input);
  const Block again = decode_native(std::array{std::as_bytes(std::span(header)), Bytes(two_samples)}, input);
  if (again.index != block.index || again.time_ns != block.time_ns || again.end != block.end) std::abort();
  if (again.center_frequency_hz != block.center_frequency_hz) std::abort();
  return 0;
}
