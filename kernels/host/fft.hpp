#pragma once

#include <complex>
#include <cstddef>
#include <memory>
#include <new>
#include <vector>

namespace dechirp {

/// Cache-line alignment, which FFTW's and our own vector code both rely on.
template <class T>
struct AlignedAllocator {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{64};

  AlignedAllocator() = default;
  template <class U>
  explicit AlignedAllocator(const AlignedAllocator<U>& /*other*/) {}
  T* allocate(std::size_t count) { return static_cast<T*>(::operator new(count * sizeof(T), kAlignment)); }
  void deallocate(T* memory, std::size_t /*count*/) { ::operator delete(memory, kAlignment); }
  bool operator==(const AlignedAllocator&) const = default;
};

template <class T>
using AlignedVector = std::vector<T, AlignedAllocator<T>>;

enum class Direction { forward, inverse };

/// An unscaled FFTW transform, planned once. Any number of threads may run it at a time. The plan is estimated,
/// because a measured one, and the rounding with it, would vary from one run to the next.
template <class Real>
class Fft {
 public:
  Fft(std::size_t length, Direction direction);

  /// The arrays are distinct and aligned to 16 bytes; `in` is left as it is.
  void operator()(const std::complex<Real>* in, std::complex<Real>* out) const;

 private:
  std::shared_ptr<void> plan_;
};

/// The same for real values, whose spectrum has length / 2 + 1 bins.
class RealFft {
 public:
  explicit RealFft(std::size_t length);

  void forward(const float* values, std::complex<float>* spectrum) const;
  /// It spoils the spectrum.
  void inverse(std::complex<float>* spectrum, float* values) const;

 private:
  std::shared_ptr<void> forward_;
  std::shared_ptr<void> inverse_;
};

}  // namespace dechirp
