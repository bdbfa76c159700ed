#include "io/sinks/signal_words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "searches/kinds.hpp"

namespace dechirp {
namespace {

struct MetricPrefix {
  double scale = 1;
  std::string_view letter;
};

/// That of the value once it is rounded, so that 999.96 is not written as 1e+03.
MetricPrefix prefix_for(double value, int digits, std::string_view unit) {
  constexpr std::array<MetricPrefix, 8> kPrefixes{
      {{1e12, "T"}, {1e9, "G"}, {1e6, "M"}, {1e3, "k"}, {1, ""}, {1e-3, "m"}, {1e-6, "u"}, {1e-9, "n"}}};
  const double size = std::abs(value) / (1 - 0.5 * std::pow(10, -digits));
  if (size == 0 || (size >= 1 && unit == "s")) return {};
  const auto* found = std::ranges::find_if(kPrefixes, [&](const MetricPrefix& one) { return size >= one.scale; });
  return found == kPrefixes.end() ? kPrefixes.back() : *found;
}

/// Enough to show a part in `detail_hz` of a frequency.
int digits_for(double hz, double detail_hz) {
  const double ratio = std::clamp(std::abs(hz) / std::max(detail_hz, 1e-9), 1.0, 1e12);
  return std::max(3, 1 + static_cast<int>(std::ceil(std::log10(ratio))));
}

/// Kinds that share a field's name may word it differently, so the kind that has most of the signal's values serves.
const Kind* kind_of_values(const Signal& signal) {
  if (const Kind* named = find_kind(signal.class_name)) return named;
  return *std::ranges::max_element(search_kinds(), {}, [&](const Kind* kind) {
    return std::ranges::count_if(kind->fields, [&](const Field& field) { return signal.find(field.name) != nullptr; });
  });
}

}  // namespace

std::string with_prefix(double value, std::string_view unit, int digits) {
  const MetricPrefix prefix = prefix_for(value, digits, unit);
  const double scaled = value / prefix.scale;
  if (std::abs(scaled) >= std::pow(10, digits) - 0.5) return fmt::format("{:.0f} {}{}", scaled, prefix.letter, unit);
  return fmt::format("{:.{}g} {}{}", scaled, digits, prefix.letter, unit);
}

std::string frequency_words(const Signal& signal) {
  const double width = signal.bandwidth_hz;
  if (signal.class_name == "carrier" || !(width > 0))
    return with_prefix(signal.frequency_hz, "Hz", digits_for(signal.frequency_hz, width));
  if (std::abs(signal.frequency_hz) > 10 * width) {
    const int digits = digits_for(signal.frequency_hz, width / 10);
    return with_prefix(width, "Hz") + " at " + with_prefix(signal.frequency_hz, "Hz", digits);
  }
  const double largest = std::max(std::abs(signal.low_hz()), std::abs(signal.high_hz()));
  const MetricPrefix prefix = prefix_for(largest, 3, "Hz");
  const double step = std::pow(10, std::floor(std::log10(width / 30)));
  // Adding 0 turns -0 into 0.
  const auto rounded = [&](double hz) { return std::round(hz / step) * step / prefix.scale + 0.0; };
  return fmt::format("{:g} to {:g} {}Hz", rounded(signal.low_hz()), rounded(signal.high_hz()), prefix.letter);
}

std::string rate_words(const Signal& signal) {
  if (!signal.rate_hz_per_s || signal.class_name == "carrier") return "";
  return (*signal.rate_hz_per_s > 0 ? "+" : "") + with_prefix(*signal.rate_hz_per_s, "Hz/s", 4);
}

std::string repeat_words(const Signal& signal) {
  if (!signal.period_s) return "";
  const int digits = signal.count ? 4 : 7;
  const MetricPrefix prefix = prefix_for(*signal.period_s, digits, "s");
  const std::string every = fmt::format("every {:#.{}g} {}s", *signal.period_s / prefix.scale, digits, prefix.letter);
  return signal.count ? fmt::format("{}, {}", *signal.count, every) : every;
}

std::string snr_words(const Signal& signal) {
  // A sum of N powers has a sigma of sqrt(N) times its excess over the mean. A fold's decibels only restate its sigma,
  // and fall as far on the other side of N = 1. The live page's columns.js has the same rule.
  constexpr double kFewCells = 12;
  const double cells = std::pow(signal.sigma / (std::pow(10, signal.snr_db / 10) - 1), 2);
  const bool needs_sigma = cells > kFewCells || cells < 1 / kFewCells;
  return needs_sigma ? fmt::format("{:.1f} sigma", signal.sigma) : fmt::format("{:.1f} dB", signal.snr_db);
}

std::string value_words(const Signal& signal) {
  const Kind* kind = kind_of_values(signal);
  std::string text;
  for (const std::span<const Field> fields : {kind->fields, kind->signal_fields}) {
    for (const Field& field : fields) {
      const FieldValue* value = signal.find(field.name);
      if (value == nullptr || value->index() != static_cast<std::size_t>(field.type)) continue;
      text += std::visit([&](const auto& one) { return fmt::format(fmt::runtime(field.shown), one); }, *value);
    }
  }
  return text.erase(0, text.find_first_not_of(", "));
}

}  // namespace dechirp
