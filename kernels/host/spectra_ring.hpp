#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>

#include "kernels/backend.hpp"

namespace dechirp {

/// Zeros, whose pages cost nothing until they are written.
class ZeroedFloats {
 public:
  explicit ZeroedFloats(std::size_t count = 0)
      : values_(static_cast<float*>(std::calloc(count + 1, sizeof(float)))), count_(count) {
    if (!values_) throw std::bad_alloc();
  }
  [[nodiscard]] float* data() const { return values_.get(); }
  [[nodiscard]] std::size_t size() const { return count_; }

 private:
  struct Free {
    void operator()(float* values) const { std::free(values); }
  };
  std::unique_ptr<float, Free> values_;
  std::size_t count_;
};

/// A position in a ring of that length. It may be negative.
constexpr std::int64_t wrapped(std::int64_t position, std::int64_t length) {
  return (position % length + length) % length;
}

/// The latest spectra of powers, as [position][channel]. A missing value is NaN.
class SpectraRing {
 public:
  SpectraRing(std::size_t spectra, std::size_t channels)
      : spectra_(static_cast<std::int64_t>(spectra)), channels_(channels), values_(spectra * channels) {}

  [[nodiscard]] std::span<float> operator[](std::int64_t position) const {
    return {values_.data() + wrapped(position, spectra_) * channels_, channels_};
  }
  /// That spectrum and the next, up to the ring's end. For few channels, finding each would take longer than using it.
  [[nodiscard]] std::span<float> from(std::int64_t position) const {
    return {(*this)[position].data(), values_.data() + values_.size()};
  }
  [[nodiscard]] std::size_t channels() const { return channels_; }
  [[nodiscard]] std::size_t memory_bytes() const { return values_.size() * sizeof(float); }

 private:
  std::int64_t spectra_;
  std::size_t channels_;
  ZeroedFloats values_;
};

/// Threads may unpack this many pieces of a job of powers at a time.
std::size_t spectra_pieces(const InputPlan& input, const Job& job);
/// Sums the inputs of one piece's spectra into the ring. Integers keep their values, unsigned ones too.
void unpack_spectra(const InputPlan& input, const Job& job, std::size_t piece, std::span<const std::byte> slot,
                    const SpectraRing& ring);

}  // namespace dechirp
