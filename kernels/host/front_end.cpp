#include "kernels/host/front_end.hpp"

#include <array>

#include "kernels/host/arithmetic.hpp"

namespace dechirp {
namespace {

/// Work goes in pieces of this many samples, which stay in the first-level cache.
constexpr std::size_t kPiece = 1024;

/// Separate running sums let the compiler use vectors without reordering any addition.
template <class Real>
std::complex<Real> dot(const std::complex<Real>* a, const std::complex<Real>* b, std::size_t count) {
  constexpr std::size_t kLanes = 4;
  std::array<std::complex<Real>, kLanes> sums{};
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += times(a[i + lane], b[i + lane]);
  }
  for (; i < count; ++i) sums[0] += times(a[i], b[i]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace

template <class Real>
FrontEnd<Real>::FrontEnd(const BackendPlan& plan)
    : plan_(plan), input_(plan.input.channels, SampleRing<Real>(plan.input_ring_samples())) {
  for (const BankPlan& bank : plan.banks) {
    Tuned& tuned = tuned_.emplace_back();
    if (!bank.tuner) continue;
    tuned.channels.assign(plan.input.channels, SampleRing<Real>(plan.tuned_ring_samples(bank)));
    const std::vector<float>& taps = bank.tuner->taps;
    for (std::size_t j = 0; j < taps.size(); ++j) {
      tuned.taps.emplace_back(double{taps[j]} * unwind(bank.tuner->shift * (j - taps.size() / 2)));
    }
  }
}

template <class Real>
std::uint64_t FrontEnd<Real>::unpack(const Job& job, std::span<const std::byte> slot) {
  if (job.missing) {
    for (SampleRing<Real>& ring : input_) ring.mark_missing(job.position, job.samples);
    return 0;
  }
  const InputPlan& input = plan_.input;
  const std::size_t sample_bytes = input.format.bytes() * input.channels;
  const Real q_sign = input.conjugate ? -1 : 1;
  std::array<Iq, kPiece> piece;
  std::uint64_t clipped = 0;
  for (std::size_t done = 0; done < job.samples;) {
    const std::size_t count = std::min<std::size_t>(job.samples - done, kPiece / input.channels);
    clipped += dechirp::unpack(input.format, slot.subspan(done * sample_bytes), {piece.data(), count * input.channels});
    for (std::uint32_t channel = 0; channel < input.channels; ++channel) {
      for (std::size_t i = 0; i < count; ++i) {
        const Iq x = piece[i * input.channels + channel];
        const bool sound = std::abs(x.real()) <= kLargestSample && std::abs(x.imag()) <= kLargestSample;
        input_[channel][job.position + static_cast<std::int64_t>(done + i)] =
            sound ? std::complex<Real>(x.real(), q_sign * x.imag()) : kMissing<Real>;
      }
    }
    done += count;
  }
  return clipped;
}

template <class Real>
void FrontEnd<Real>::tune(std::size_t bank, std::int64_t first, std::uint32_t count) {
  if (count == 0) return;
  const Tuner& tuner = plan_.banks[bank].tuner.value();
  Tuned& tuned = tuned_[bank];
  const auto taps = static_cast<std::int64_t>(tuned.taps.size());
  std::array<std::complex<Real>, kPiece> piece;
  for (std::uint32_t channel = 0; channel < plan_.input.channels; ++channel) {
    for (std::int64_t m = first; m < first + count; ++m) {
      const std::int64_t centre = m * tuner.decimation;
      if (is_missing(input_[channel][centre])) {
        tuned.channels[channel][m] = kMissing<Real>;
        continue;
      }
      std::complex<Real> sum;
      for (std::int64_t j = 0; j < taps; j += kPiece) {
        const auto size = std::min<std::size_t>(taps - j, kPiece);
        input_[channel].read(centre - taps / 2 + j, {piece.data(), size});
        sum += dot(piece.data(), &tuned.taps[j], size);
      }
      tuned.channels[channel][m] = times(sum, std::complex<Real>(unwind(tuner.shift * static_cast<Turns>(centre))));
    }
  }
}

template <class Real>
const SampleRing<Real>& FrontEnd<Real>::source(std::size_t bank, std::uint32_t channel) const {
  return plan_.banks[bank].tuner ? tuned_[bank].channels[channel] : input_[channel];
}

template <class Real>
std::size_t FrontEnd<Real>::memory_bytes() const {
  std::size_t bytes = 0;
  for (const auto& ring : input_) bytes += ring.memory_bytes();
  for (const Tuned& tuned : tuned_) {
    for (const auto& ring : tuned.channels) bytes += ring.memory_bytes();
  }
  return bytes;
}

template class FrontEnd<float>;
template class FrontEnd<double>;

}  // namespace dechirp
