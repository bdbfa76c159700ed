#include "signal/sample_format.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

namespace dechirp {
namespace {

static_assert(std::endian::native == std::endian::little, "samples are copied without swapping bytes");

constexpr std::array kComponents{Component::f32, Component::i16, Component::i8, Component::u8};
constexpr std::array kComponentNames{"f32_le", "i16_le", "i8", "u8"};

/// Calls `action` with a value of the component's type.
template <class Action>
auto with_type(Component component, Action action) {
  switch (component) {
    case Component::i16:
      return action(std::int16_t{});
    case Component::i8:
      return action(std::int8_t{});
    case Component::u8:
      return action(std::uint8_t{});
    default:
      return action(float{});
  }
}

template <class T>
constexpr float kZero = std::is_unsigned_v<T> ? kU8Zero : 0.0F;

template <class T>
std::uint32_t at_rail(T value) {
  if constexpr (std::is_floating_point_v<T>) return 0;
  return std::uint32_t{value == std::numeric_limits<T>::min()} | std::uint32_t{value == std::numeric_limits<T>::max()};
}

template <class T>
T value_at(const std::byte* bytes, std::size_t index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

/// Without branches, and with the count in a loop of its own, so that the compiler uses vectors.
template <class T, std::size_t Parts>
std::size_t unpack_as(const std::byte* bytes, std::span<Iq> samples) {
  auto* parts = reinterpret_cast<float*>(samples.data());
  if (Parts == 1) std::ranges::fill(samples, Iq{});
  for (std::size_t i = 0; i < Parts * samples.size(); ++i) parts[2 / Parts * i] = value_at<T>(bytes, i) - kZero<T>;
  std::size_t clipped = 0;
  constexpr std::size_t kBatch = 1U << 15U;
  for (std::size_t first = 0; first < samples.size(); first += kBatch) {
    std::uint16_t in_batch = 0;
    for (std::size_t n = first; n < std::min(first + kBatch, samples.size()); ++n) {
      in_batch += at_rail(value_at<T>(bytes, Parts * n)) | at_rail(value_at<T>(bytes, Parts * n + Parts - 1));
    }
    clipped += in_batch;
  }
  return clipped;
}

template <class T>
T quantise(float value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    return static_cast<T>(std::lrint(std::clamp<float>(value + kZero<T>, Limits::min(), Limits::max())));
  } else {
    return value;
  }
}

}  // namespace

std::size_t SampleFormat::bytes() const {
  return with_type(component, [](auto value) { return sizeof value; }) * (is_complex ? 2 : 1);
}

std::string SampleFormat::name() const {
  return std::string(is_complex ? "c" : "r") + kComponentNames.at(static_cast<std::size_t>(component));
}

std::optional<SampleFormat> parse_sample_format(std::string_view name) {
  for (const bool is_complex : {true, false}) {
    for (const Component component : kComponents) {
      const SampleFormat format{component, is_complex};
      if (format.name() == name || format.name() == std::string(name) + "_le") return format;
    }
  }
  return std::nullopt;
}

std::string sample_format_names() {
  std::string names;
  for (const bool is_complex : {true, false}) {
    for (const Component component : kComponents) {
      names += (names.empty() ? "" : ", ") + SampleFormat{component, is_complex}.name();
    }
  }
  return names;
}

std::size_t unpack(SampleFormat format, std::span<const std::byte> bytes, std::span<Iq> samples) {
  return with_type(format.component, [&]<class T>(T) {
    return format.is_complex ? unpack_as<T, 2>(bytes.data(), samples) : unpack_as<T, 1>(bytes.data(), samples);
  });
}

void pack(SampleFormat format, std::span<const Iq> samples, std::span<std::byte> bytes) {
  const std::size_t size = format.bytes();
  with_type(format.component, [&]<class T>(T) {
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const std::array parts{quantise<T>(samples[i].real()), quantise<T>(samples[i].imag())};
      std::memcpy(&bytes[i * size], parts.data(), size);
    }
  });
}

void negate(Component component, std::span<std::byte> bytes, std::size_t first, std::size_t step) {
  with_type(component, [&]<class T>(T value) {
    for (std::size_t at = first * sizeof value; at < bytes.size(); at += step * sizeof value) {
      std::memcpy(&value, &bytes[at], sizeof value);
      value = quantise<T>(kZero<T> - value);
      std::memcpy(&bytes[at], &value, sizeof value);
    }
  });
}

}  // namespace dechirp
