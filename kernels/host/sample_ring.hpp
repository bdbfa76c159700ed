#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace dechirp {

/// Marks a missing sample. It spreads through a filter by itself.
template <class Real>
inline constexpr std::complex<Real> kMissing{std::numeric_limits<Real>::quiet_NaN(),
                                             std::numeric_limits<Real>::quiet_NaN()};

template <class Real>
bool is_missing(const std::complex<Real>& sample) {
  return std::isnan(sample.real());
}

/// The latest samples of one polarisation or input, addressed by stream position.
template <class Real>
class SampleRing {
 public:
  /// `size` is a power of two.
  explicit SampleRing(std::size_t size) : samples_(size, kMissing<Real>) {}

  std::complex<Real>& operator[](std::int64_t position) { return samples_[offset(position)]; }

  /// The first of these samples that lie side by side, which is at least one.
  std::span<std::complex<Real>> stretch(std::int64_t position, std::size_t count) {
    return {&samples_[offset(position)], before_wrap(position, count)};
  }

  [[nodiscard]] std::span<const std::complex<Real>> stretch(std::int64_t position, std::size_t count) const {
    return {&samples_[offset(position)], before_wrap(position, count)};
  }

  void read(std::int64_t position, std::span<std::complex<Real>> out) const {
    const std::size_t head = before_wrap(position, out.size());
    std::copy_n(samples_.begin() + offset(position), head, out.begin());
    std::copy_n(samples_.begin(), out.size() - head, out.begin() + head);
  }

  /// The samples where they lie, or in `spare` if they wrap around.
  const std::complex<Real>* view(std::int64_t position, std::span<std::complex<Real>> spare) const {
    if (before_wrap(position, spare.size()) == spare.size()) return &samples_[offset(position)];
    read(position, spare);
    return spare.data();
  }

  void mark_missing(std::int64_t position, std::size_t count) {
    const std::size_t head = before_wrap(position, count);
    std::fill_n(samples_.begin() + offset(position), head, kMissing<Real>);
    std::fill_n(samples_.begin(), count - head, kMissing<Real>);
  }

  [[nodiscard]] bool all_missing(std::int64_t position, std::size_t count) const {
    const std::size_t head = before_wrap(position, count);
    const auto missing = [](const std::complex<Real>& sample) { return is_missing(sample); };
    return std::ranges::all_of(std::span(samples_).subspan(offset(position), head), missing) &&
           std::ranges::all_of(std::span(samples_).first(count - head), missing);
  }

  [[nodiscard]] std::size_t memory_bytes() const { return samples_.size() * sizeof samples_[0]; }

 private:
  [[nodiscard]] std::size_t offset(std::int64_t position) const {
    return static_cast<std::size_t>(position) & (samples_.size() - 1);
  }
  [[nodiscard]] std::size_t before_wrap(std::int64_t position, std::size_t count) const {
    return std::min(count, samples_.size() - offset(position));
  }

  std::vector<std::complex<Real>> samples_;
};

}  // namespace dechirp
