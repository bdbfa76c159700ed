#include "kernels/host/fft.hpp"

#include <fftw3.h>

#include <mutex>
#include <type_traits>

namespace dechirp {
namespace {

/// FFTW's planner is not thread-safe.
std::mutex planner_mutex;

template <class Real>
auto* as_fftw(const std::complex<Real>* values) {
  using Complex = std::conditional_t<std::is_same_v<Real, float>, fftwf_complex, fftw_complex>;
  return reinterpret_cast<Complex*>(const_cast<std::complex<Real>*>(values));
}

template <class Plan>
std::shared_ptr<void> own(Plan plan, void (*destroy)(Plan)) {
  return {plan, [destroy](Plan owned) {
            const std::lock_guard lock(planner_mutex);
            destroy(owned);
          }};
}

}  // namespace

template <class Real>
Fft<Real>::Fft(std::size_t length, Direction direction) {
  // An estimated plan only looks at the arrays' alignment, so their pages are never touched.
  AlignedVector<std::complex<Real>> in;
  AlignedVector<std::complex<Real>> out;
  in.reserve(length);
  out.reserve(length);
  const int size = static_cast<int>(length);
  const int sign = direction == Direction::forward ? FFTW_FORWARD : FFTW_BACKWARD;
  const std::lock_guard lock(planner_mutex);
  if constexpr (std::is_same_v<Real, float>) {
    plan_ =
        own(fftwf_plan_dft_1d(size, as_fftw(in.data()), as_fftw(out.data()), sign, FFTW_ESTIMATE), fftwf_destroy_plan);
  } else {
    plan_ =
        own(fftw_plan_dft_1d(size, as_fftw(in.data()), as_fftw(out.data()), sign, FFTW_ESTIMATE), fftw_destroy_plan);
  }
}

template <class Real>
void Fft<Real>::operator()(const std::complex<Real>* in, std::complex<Real>* out) const {
  if constexpr (std::is_same_v<Real, float>) {
    fftwf_execute_dft(static_cast<fftwf_plan>(plan_.get()), as_fftw(in), as_fftw(out));
  } else {
    fftw_execute_dft(static_cast<fftw_plan>(plan_.get()), as_fftw(in), as_fftw(out));
  }
}

RealFft::RealFft(std::size_t length) {
  AlignedVector<float> values;
  AlignedVector<std::complex<float>> spectrum;
  values.reserve(length);
  spectrum.reserve(length / 2 + 1);
  const int size = static_cast<int>(length);
  const std::lock_guard lock(planner_mutex);
  forward_ =
      own(fftwf_plan_dft_r2c_1d(size, values.data(), as_fftw(spectrum.data()), FFTW_ESTIMATE), fftwf_destroy_plan);
  inverse_ =
      own(fftwf_plan_dft_c2r_1d(size, as_fftw(spectrum.data()), values.data(), FFTW_ESTIMATE), fftwf_destroy_plan);
}

void RealFft::forward(const float* values, std::complex<float>* spectrum) const {
  fftwf_execute_dft_r2c(static_cast<fftwf_plan>(forward_.get()), const_cast<float*>(values), as_fftw(spectrum));
}

void RealFft::inverse(std::complex<float>* spectrum, float* values) const {
  fftwf_execute_dft_c2r(static_cast<fftwf_plan>(inverse_.get()), as_fftw(spectrum), values);
}

template class Fft<float>;
template class Fft<double>;

}  // namespace dechirp
