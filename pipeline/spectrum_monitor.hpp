#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pipeline/history.hpp"
#include "signal/result_sink.hpp"

namespace dechirp {

/// The input's spectrum, for a stream that is spectra already and so needs no bank. Like that bank, it averages a few
/// spectra that are spread evenly over each interval, so a fast stream costs no more than a slow one.
class SpectrumMonitor {
 public:
  /// Both must outlive it.
  SpectrumMonitor(const Stream& stream, ResultSink& sink) : stream_(stream), sink_(sink) {}

  /// At first it is not. It never is for the voltages of one band.
  void want(bool wanted);
  void add(const Stretch& stretch, const std::byte* samples, const OutputSettings& output);
  /// Delivers an interval that is not complete, as the mean of what it has.
  void flush();

 private:
  struct Shape {
    /// In spectra: from one interval to the next, and between those that are averaged.
    std::int64_t step = 1;
    std::int64_t stride = 1;
    /// The frequency channels in a bin. The highest bin may have fewer.
    std::size_t channels = 1;

    bool operator==(const Shape&) const = default;
  };

  [[nodiscard]] Shape shape_for(const OutputSettings& output) const;
  void begin(const Stretch& stretch, std::int64_t index);
  template <class T, std::size_t Parts>
  void add_spectrum_of(const std::byte* values);
  void add_spectrum(const std::byte* values);

  const Stream& stream_;
  ResultSink& sink_;
  bool wanted_ = false;
  Shape shape_;
  /// The interval that is open, without its powers.
  std::optional<PowerArray> open_;
  /// For each bin, lowest frequency first, of the powers that are finite.
  std::vector<double> sums_;
  std::vector<std::uint32_t> counts_;
  std::vector<float> means_;
};

}  // namespace dechirp
