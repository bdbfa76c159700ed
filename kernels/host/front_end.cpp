#include "kernels/host/front_end.hpp"

#include <array>
#include <type_traits>

#include "kernels/host/arithmetic.hpp"
#include "kernels/operations/channelise.hpp"

namespace dechirp {
namespace {

/// Work goes in pieces of this many samples, which stay in the first-level cache.
constexpr std::size_t kPiece = 1024;
/// Of a ring, in one thread's part of a job.
constexpr std::size_t kPartValues = 1 << 16;

template <class Real>
std::complex<Real> plain_dot(const std::complex<Real>* a, const std::complex<Real>* b, std::size_t count) {
  std::complex<Real> sum;
  for (std::size_t i = 0; i < count; ++i) sum += times(a[i], b[i]);
  return sum;
}

/// Takes every `stride`th sample, and marks those that are out of range as missing.
template <class Real>
void copy_sound(const Iq* from, std::size_t stride, bool conjugate, std::span<std::complex<Real>> to) {
  const Real q_sign = conjugate ? -1 : 1;
  for (std::size_t n = 0; n < to.size(); ++n) {
    const Iq x = from[n * stride];
    const bool sound = std::abs(x.real()) <= kLargestSample && std::abs(x.imag()) <= kLargestSample;
    to[n] = sound ? std::complex<Real>(x.real(), q_sign * x.imag()) : kMissing<Real>;
  }
}

}  // namespace

template <class Real>
FrontEnd<Real>::FrontEnd(const BackendPlan& plan, Dot dot)
    : plan_(plan),
      dot_(dot != nullptr ? dot : plain_dot<Real>),
      input_(plan.input.carries_powers() ? 0 : ring_count(plan.input), SampleRing<Real>(plan.input_ring_samples())) {
  if (plan.input.carries_powers()) powers_.emplace(plan.input_ring_spectra(), plan.input.frequency_channels);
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
std::size_t FrontEnd<Real>::pieces(const Job& job) const {
  if (powers_) return spectra_pieces(plan_.input, job);
  return job.missing ? 1 : (job.samples * ring_values(plan_.input) + kPartValues - 1) / kPartValues;
}

/// A gap as long as a sweep passes through the rings many times, and once is enough.
template <class Real>
void FrontEnd<Real>::mark_missing(std::int64_t position, std::size_t count) {
  if (position != gap_end_) gap_start_ = position;
  gap_end_ = position + static_cast<std::int64_t>(count);
  if (static_cast<std::size_t>(position - gap_start_) >= plan_.input_ring_samples()) return;
  for (SampleRing<Real>& ring : input_) ring.mark_missing(position, count);
}

template <class Real>
std::uint64_t FrontEnd<Real>::unpack(const Job& job, std::span<const std::byte> slot, std::size_t part) {
  const InputPlan& input = plan_.input;
  if (powers_) {
    unpack_spectra(input, job, part, slot, *powers_);
    return 0;
  }
  const std::int64_t start = job.position * static_cast<std::int64_t>(ring_values(input));
  const std::size_t values = job.samples * ring_values(input);
  if (job.missing) {
    mark_missing(start, values);
    return 0;
  }
  if (part == 0) gap_start_ = gap_end_;
  const std::size_t rings = input_.size();
  // Integers of one input mostly need nothing more, and so go straight into the ring.
  const bool is_direct =
      std::is_same_v<Real, float> && rings == 1 && !input.conjugate && input.format.component != Component::f32;
  std::array<Iq, kPiece> piece;
  std::uint64_t clipped = 0;
  const std::size_t end = std::min(values, (part + 1) * kPartValues);
  for (std::size_t done = part * kPartValues; done < end;) {
    const std::int64_t position = start + static_cast<std::int64_t>(done);
    const auto first = input_.front().stretch(position, std::min(end - done, kPiece / rings));
    Iq* unpacked = is_direct ? reinterpret_cast<Iq*>(first.data()) : piece.data();
    clipped += dechirp::unpack(input.format, slot.subspan(done * rings * input.format.bytes()),
                               {unpacked, first.size() * rings});
    for (std::size_t ring = 0; !is_direct && ring < rings; ++ring) {
      copy_sound(unpacked + ring, rings, input.conjugate, input_[ring].stretch(position, first.size()));
    }
    done += first.size();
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
        sum += dot_(input_[channel].view(centre - taps / 2 + j, {piece.data(), size}), &tuned.taps[j], size);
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
  std::size_t bytes = powers_ ? powers_->memory_bytes() : 0;
  for (const auto& ring : input_) bytes += ring.memory_bytes();
  for (const Tuned& tuned : tuned_) {
    for (const auto& ring : tuned.channels) bytes += ring.memory_bytes();
  }
  return bytes;
}

template class FrontEnd<float>;
template class FrontEnd<double>;

}  // namespace dechirp
