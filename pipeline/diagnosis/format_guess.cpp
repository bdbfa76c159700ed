#include "pipeline/diagnosis/format_guess.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <numeric>
#include <type_traits>
#include <vector>

namespace dechirp {
namespace {

using RawBytes = std::span<const std::byte>;

/// Costs are in bits for each byte. Another reading must save this much to be believed.
constexpr double kLeastSaving = 0.2;
constexpr double kIncompressible = 8;

template <class T>
T value_in(RawBytes bytes, std::size_t index) {
  T value;
  std::memcpy(&value, &bytes[index * sizeof value], sizeof value);
  return value;
}

/// Less the middle of the type's range, so that its two ends are opposites.
template <class T>
std::vector<float> integers_in(RawBytes bytes) {
  constexpr float kMiddle = (double{std::numeric_limits<T>::min()} + std::numeric_limits<T>::max()) / 2;
  std::vector<float> values(bytes.size() / sizeof(T));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = value_in<T>(bytes, i) - kMiddle;
  return values;
}

double gaussian_bits(double variance) {
  return std::log2(2 * std::numbers::pi * std::numbers::e * (variance + 1.0 / 12)) / 2;
}

/// Of every `lanes`-th value, once predicted from the two before, which is enough to cancel a carrier.
double residual_variance(std::span<const float> values, std::size_t lane, std::size_t lanes) {
  double mean = 0;
  for (std::size_t i = lane; i < values.size(); i += lanes) mean += values[i];
  const double count = std::ceil(static_cast<double>(values.size() - lane) / static_cast<double>(lanes));
  mean /= count;
  std::array<double, 3> lags{};
  double last = 0;
  double before_last = 0;
  for (std::size_t i = lane; i < values.size(); i += lanes) {
    const double value = values[i] - mean;
    lags = {lags[0] + value * value, lags[1] + value * last, lags[2] + value * before_last};
    before_last = last;
    last = value;
  }
  if (lags[0] == 0) return 0;
  const double first = lags[1] / lags[0];
  const double second = (lags[2] / lags[0] - first * first) / (1 - first * first);
  return lags[0] / count * (1 - first * first) * (1 - second * second);
}

template <class T>
double integer_cost(RawBytes bytes, const Stream& stream) {
  // Predicting from within one of the stream's own samples would take alike inputs for a narrower type.
  const std::size_t lanes = std::max<std::size_t>(stream.sample_bytes() / sizeof(T),
                                                  (stream.format.is_complex ? 2UL : 1UL) * stream.channels);
  const std::vector<float> values = integers_in<T>(bytes);
  double variance = 0;
  for (std::size_t lane = 0; lane < lanes; ++lane) variance += residual_variance(values, lane, lanes);
  return gaussian_bits(variance / static_cast<double>(lanes)) / sizeof(T);
}

/// No receiver gives these, and integers that are read as floats often do. The usual NaN stands for a missing sample.
template <class Real>
bool is_wild(Real value) {
  if (std::isnan(value)) return (std::bit_cast<std::uint32_t>(static_cast<float>(value)) & 0x3fffffU) != 0;
  const Real size = std::abs(value);
  return size != 0 && !std::isinf(size) && (size > 1e18 || size < std::numeric_limits<float>::min());
}

/// A sign, an exponent that is near the others, and as much of the mantissa as is ever used.
template <class Real>
double float_cost(RawBytes bytes, const Stream& /*stream*/) {
  using Word = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  constexpr int kMantissaBits = std::numeric_limits<Real>::digits - 1;
  std::vector<double> exponents;
  Word used = Word{1} << kMantissaBits;
  for (std::size_t i = 0; i < bytes.size() / sizeof(Real); ++i) {
    const Real value = value_in<Real>(bytes, i);
    if (is_wild(value)) return kIncompressible;
    if (!std::isnormal(value)) continue;
    exponents.push_back(static_cast<double>(std::bit_cast<Word>(std::abs(value)) >> kMantissaBits));
    used |= std::bit_cast<Word>(value);
  }
  if (4 * exponents.size() * sizeof(Real) < bytes.size()) return kIncompressible;
  const auto count = static_cast<double>(exponents.size());
  const double mean = std::accumulate(exponents.begin(), exponents.end(), 0.0) / count;
  double spread = 0;
  for (const double exponent : exponents) spread += std::abs(exponent - mean) / count;
  return (1 + std::log2(1 + 2 * std::numbers::e * spread) + kMantissaBits - std::countr_zero(used)) / sizeof(Real);
}

/// Only the stream's own type is tried in the other byte order.
template <Component Own, auto Cost>
double swapped_cost(RawBytes bytes, const Stream& stream) {
  if (stream.format.component != Own) return kIncompressible;
  const auto size = static_cast<std::ptrdiff_t>(SampleFormat{Own, false}.bytes());
  std::vector swapped(bytes.begin(), bytes.end());
  for (auto value = swapped.begin(); value != swapped.end(); value += size) std::reverse(value, value + size);
  return Cost(swapped, stream);
}

struct Reading {
  const char* name;
  double (*cost)(RawBytes, const Stream&);
};

constexpr std::array kReadings{Reading{"f32_le", float_cost<float>},
                               Reading{"i16_le", integer_cost<std::int16_t>},
                               Reading{"i16_be", swapped_cost<Component::i16, integer_cost<std::int16_t>>},
                               Reading{"i8", integer_cost<std::int8_t>},
                               Reading{"u8", integer_cost<std::uint8_t>},
                               Reading{"f64_le", float_cost<double>},
                               Reading{"f32_be", swapped_cost<Component::f32, float_cost<float>>}};

/// What integers cost in the stream's own format, which is allowed more ways to explain them than the others.
class OwnCost {
 public:
  OwnCost(const Stream& stream, RawBytes bytes) {
    const Component component = stream.format.component;
    const std::vector<float> values = component == Component::i16  ? integers_in<std::int16_t>(bytes)
                                      : component == Component::i8 ? integers_in<std::int8_t>(bytes)
                                                                   : integers_in<std::uint8_t>(bytes);
    bits_ = component == Component::i16 ? 16 : 8;
    rail_ = std::exp2(bits_ - 1) - 0.5;
    const std::size_t parts = stream.format.is_complex ? 2 : 1;
    const std::size_t lanes = parts * stream.channels;
    for (std::size_t first = 0; first < lanes; first += parts) {
      const Moments i = moments_of(values, first, lanes);
      const Moments q = parts == 2 ? moments_of(values, first + 1, lanes) : i;
      const Moments both{(i.residual + q.residual) / 2, (i.at_rail + q.at_rail) / 2, (i.size + q.size) / 2,
                         (i.square + q.square) / 2};
      balanced += std::min(cost(both), keyed_cost(both)) / stream.channels;
      unbalanced += (cost(i) + cost(q)) / 2 / stream.channels;
    }
  }

  /// If I and Q are alike, and if they need not be.
  double balanced = 0;
  double unbalanced = 0;

 private:
  /// Means, over one lane's values.
  struct Moments {
    double residual = 0;
    double at_rail = 0;
    double size = 0;
    double square = 0;
  };

  [[nodiscard]] Moments moments_of(std::span<const float> values, std::size_t lane, std::size_t lanes) const {
    const double weight = static_cast<double>(lanes) / static_cast<double>(values.size());
    Moments moments{.residual = residual_variance(values, lane, lanes)};
    for (std::size_t i = lane; i < values.size(); i += lanes) {
      const double size = std::abs(values[i]);
      moments.at_rail += size == rail_ ? weight : 0;
      moments.size += weight * size;
      moments.square += weight * size * size;
    }
    return moments;
  }

  /// As Gaussian, or as clipped and otherwise anything.
  [[nodiscard]] double cost(const Moments& moments) const {
    const double p = std::clamp(moments.at_rail, 1e-9, 1 - 1e-9);
    const double clipped = p * (1 - std::log2(p)) + (1 - p) * (bits_ - std::log2(1 - p));
    return std::min(gaussian_bits(moments.residual), clipped) * kIncompressible / bits_;
  }

  /// As keyed between two opposite levels. A wrong sign bit looks like that too, but it reaches the rails.
  [[nodiscard]] double keyed_cost(const Moments& moments) const {
    const double variance = std::max(moments.square - moments.size * moments.size, 0.0);
    if (moments.size + 3 * std::sqrt(variance) + 2 > rail_) return kIncompressible;
    return (1 + gaussian_bits(variance)) * kIncompressible / bits_;
  }

  double bits_;
  double rail_;
};

/// Whether 16-bit values were scaled up from 8 bits, so that each high byte has one low byte.
bool is_scaled_up(RawBytes bytes) {
  std::array<std::optional<std::byte>, 256> lows{};
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    std::optional<std::byte>& low = lows[std::to_integer<std::size_t>(bytes[i + 1])];
    if (low && low != bytes[i]) return false;
    low = bytes[i];
  }
  return true;
}

bool has_wild_floats(RawBytes bytes) {
  constexpr std::size_t kOneIn = 20;
  const std::size_t count = bytes.size() / sizeof(float);
  std::size_t wild = 0;
  for (std::size_t i = 0; i < count; ++i) wild += is_wild(value_in<float>(bytes, i));
  return wild * kOneIn > count;
}

}  // namespace

std::optional<std::string> likelier_format(const Stream& stream, std::span<const std::byte> bytes) {
  const Component component = stream.format.component;
  if (component == Component::f32 && !has_wild_floats(bytes)) return std::nullopt;
  if (component == Component::i16 && is_scaled_up(bytes)) return std::nullopt;
  double to_beat = kIncompressible - kLeastSaving;
  double to_match = kIncompressible;
  if (component != Component::f32) {
    const OwnCost own(stream, bytes);
    to_beat = own.balanced - kLeastSaving;
    // A weak Q beside a strong I passes for the high byte of a wider integer, unless it is held against this.
    to_match = own.unbalanced + kLeastSaving;
  }
  std::optional<std::string> best;
  if (component == Component::f32) best = "";
  for (const Reading& reading : kReadings) {
    const std::string name = (stream.format.is_complex ? "c" : "r") + std::string(reading.name);
    if (name == stream.format.name()) continue;
    const double cost = reading.cost(bytes, stream);
    if (cost >= to_beat || (cost > to_match && reading.name[0] != 'f')) continue;
    best = name;
    // Of two that are as good, the commoner is the likelier.
    to_beat = cost - kLeastSaving / 4;
  }
  return best;
}

}  // namespace dechirp
