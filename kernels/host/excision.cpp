#include "kernels/host/excision.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/level_fit.hpp"
#include "kernels/host/noise.hpp"
#include "kernels/host/sample_ring.hpp"

namespace dechirp {
namespace {

/// In sums side by side, which the compiler makes a vector of.
template <class Real>
Real energy_of(std::span<const std::complex<Real>> values) {
  constexpr std::size_t kSums = 8;
  const auto* parts = reinterpret_cast<const Real*>(values.data());
  const std::size_t count = 2 * values.size();
  std::array<Real, kSums> sums{};
  for (std::size_t first = 0; first + kSums <= count; first += kSums) {
    for (std::size_t i = 0; i < kSums; ++i) sums[i] += parts[first + i] * parts[first + i];
  }
  for (std::size_t i = count - count % kSums; i < count; ++i) sums[0] += parts[i] * parts[i];
  return std::accumulate(sums.begin(), sums.end(), Real{0});
}

template <class Real>
void amplify(std::span<std::complex<Real>> values, Real gain) {
  if (gain == 1) return;
  for (std::complex<Real>& value : values) value *= gain;
}

template <class Complex>
std::span<Complex> block_of(std::span<Complex> samples, std::size_t block) {
  return samples.subspan(block * kBlockSamples, kBlockSamples);
}

/// Of a block with that mean power: how much of it neighbouring samples share.
template <class Real>
Real correlation_of(std::span<std::complex<Real>> block, Real power) {
  std::complex<Real> sum;
  for (std::size_t n = 1; n < block.size(); ++n) sum += times(block[n], std::conj(block[n - 1]));
  return power > 0 ? std::abs(sum / (power * kBlockSamples)) : 0;
}

/// A segment's bins, which lie in two runs if it holds 0 Hz.
template <class Complex>
std::array<std::span<Complex>, 2> bins_of(const Conditioning& plan, std::span<Complex> spectrum, std::uint32_t s) {
  const std::size_t first = transform_bin(plan.edges[s], spectrum.size());
  const std::size_t count = plan.edges[s + 1] - plan.edges[s];
  const std::size_t head = std::min(count, spectrum.size() - first);
  return {spectrum.subspan(first, head), spectrum.first(count - head)};
}

/// What the mean of that many noise powers stays under, by Wilson and Hilferty.
template <class Real>
Real chance_limit(Real powers) {
  const Real root = 1 + kNotchSigmas / (3 * std::sqrt(std::max<Real>(powers, 1)));
  return root * root * root;
}

}  // namespace

template <class Real>
Exciser<Real>::Exciser(const BankPlan& bank)
    : bank_(bank),
      plan_(bank.excision.value()),
      is_whole_(blocks_in(bank.length)),
      powers_(is_whole_.size()),
      limited_(is_whole_.size()),
      profile_(bank.returns_profiles() ? kProfileParts : 0) {}

template <class Real>
void Exciser<Real>::note_missing(std::span<const Complex> samples, const FrameReport& report) {
  std::ranges::fill(is_whole_, 1);
  if (plan_.fade_samples > 0) is_whole_.front() = is_whole_.back() = 0;
  if (report.valid_samples == samples.size() || !plan_.notches()) return;
  for (std::size_t b = 0; b < is_whole_.size(); ++b) {
    if (std::ranges::any_of(block_of(samples, b), is_missing<Real>)) is_whole_[b] = 0;
  }
}

template <class Real>
void Exciser<Real>::fade_ends(std::span<Complex> samples) const {
  for (std::uint32_t n = 0; n < plan_.fade_samples; ++n) {
    const Real weight = (1 - std::cos(std::numbers::pi_v<Real> * (n + Real{0.5}) / plan_.fade_samples)) / 2;
    samples[n] *= weight;
    samples[samples.size() - 1 - n] *= weight;
  }
}

template <class Real>
Real Exciser<Real>::noise_share(std::uint64_t frame, std::span<const Complex> samples) const {
  if (frame >= kYoungFrames || !plan_.notches() || bank_.circular) return 1;
  const std::size_t size = samples.size() / kFramePieces;
  Real quietest = std::numeric_limits<Real>::max();
  Real sum = 0;
  Real weights = 0;
  for (std::uint32_t i = 0; i < kFramePieces; ++i) {
    const std::span<const Complex> piece = samples.subspan(i * size, size);
    const std::size_t present = size - std::ranges::count(piece, Complex{});
    if (2 * present < size) continue;
    const Real power = energy_of(piece) / present;
    const auto weight = static_cast<Real>(std::pow(std::sin(std::numbers::pi * (i + 0.5) / kFramePieces), 4));
    quietest = std::min(quietest, power);
    sum += weight * power;
    weights += weight;
  }
  // The least of that many lies two deviations under their mean.
  const Real share = weights > 0 ? quietest * (1 + 2 / std::sqrt(static_cast<Real>(size))) * weights / sum : 1;
  return kSwampedRatio * share < 1 ? share : 1;
}

/// A segment that is r times too strong gets a gain of 1 / r, which is the matched filter for such noise. A whole
/// segment goes for one carrier, because a narrower notch would ring on beyond the frame's margins.
template <class Real>
void Exciser<Real>::notch(std::span<Complex> spectrum, FrameReport& report) {
  using Segments = std::array<Real, kMaxSegments>;
  const Conditioning& conditioning = bank_.conditioning.value();
  const std::uint32_t segments = conditioning.segments();
  const std::vector<float>& bins = plan_.segment_bins;
  const auto length = static_cast<Real>(bank_.length);
  const Real valid_share = report.valid_samples / length;
  const Real remainder = conditioning.total_share() * report.noise_ratio;
  const Real estimate = (bank_.circular ? 1 : valid_share) / (length * remainder);

  // In units of what the estimate expects of noise alone.
  Segments levels{};
  Segments in_band{};
  for (std::uint32_t s = 0; s < segments; ++s) {
    for (const std::span<Complex> run : bins_of(conditioning, spectrum, s)) levels[s] += energy_of<Real>(run);
    levels[s] /= std::max(bins[s], 1.0F) * estimate;
    in_band[s] = plan_.signal_shape[s] >= kInBandShare ? levels[s] : 0;
  }
  // A stopband that flattening could not lift holds neither noise nor signal.
  std::ranges::sort(in_band, std::greater{});
  const Real noise = std::clamp<Real>(in_band[plan_.signal_segments / 4], kLeastFloor, 1);
  const std::uint32_t live = std::ranges::count_if(in_band, [&](Real level) { return level > kInBandShare * noise; });
  const Real signal = std::max<Real>(in_band[std::min(plan_.signal_segments, live / 2)] - 1, 0);
  const auto gain_for = [&](Real level, Real powers, Real shape) {
    const Real limit = noise * chance_limit(powers * valid_share) + kSpeckleMargin * signal * shape;
    return level > limit ? (noise + signal * shape) / level : 1;
  };
  Segments gains{};
  Real excess = 0;
  for (std::uint32_t s = 0; s < segments; ++s) {
    gains[s] = gain_for(levels[s], bins[s], plan_.signal_shape[s]);
    excess += conditioning.segment_share[s] * levels[s] * (1 - gains[s]);
  }
  const bool is_spared = bank_.circular && excess < kLeastNotchedShare * noise * conditioning.total_share();

  Real cell_noise = 0;
  Real sample_noise = 0;
  Real passed = 0;
  Real excised_bins = 0;
  for (std::uint32_t s = 0; s < segments; ++s) {
    Real energy = 0;
    Real powers = 0;
    Real shape = 0;
    for (std::uint32_t i = s - std::min(s, kNotchReach); i < std::min(s + kNotchReach + 1, segments); ++i) {
      energy += bins[i] * levels[i] * gains[i];
      powers += bins[i];
      shape = std::max<Real>(shape, plan_.signal_shape[i]);
    }
    const Real gain = is_spared ? 1 : std::min(gains[s], gain_for(energy / std::max<Real>(powers, 1), powers, shape));
    for (const std::span<Complex> run : bins_of(conditioning, spectrum, s)) amplify(run, gain);
    const Real left = std::min(levels[s] * gain * gain, noise);
    cell_noise += conditioning.segment_share[s] * left;
    sample_noise += bins[s] * left;
    passed += conditioning.segment_share[s] * gain;
    excised_bins += bins[s] * (1 - gain);
  }
  const Real usable = std::accumulate(bins.begin(), bins.end(), Real{0});
  cell_noise_ =
      sample_noise > 0 ? gathered_noise<Real>(bank_, report.valid_samples) * length * cell_noise / sample_noise : 0;
  notched_level_ = std::min<Real>(kNotchedLevelMargin * cell_noise / remainder, 1);
  independent_share_ = (usable - excised_bins) / length;
  report.excised += static_cast<float>(excised_bins / usable);
  report.noise_ratio /= static_cast<float>(std::pow(passed / conditioning.total_share(), 2));
}

/// An impulse is turned down to the level around it, and not to zero, which would leave a dip in the noise. A
/// narrowband one goes further, as in a notch, because no trial would spread what is left of it.
template <class Real>
void Exciser<Real>::limit_impulses(std::span<Complex> samples, FrameReport& report) {
  const std::uint32_t blocks = powers_.size();
  const std::uint32_t reach = plan_.impulse_reach;
  for (std::uint32_t b = 0; b < blocks; ++b) powers_[b] = energy_of<Real>(block_of(samples, b)) / kBlockSamples;
  limited_ = powers_;
  if (reach == 0) return;
  const auto [weakest, strongest] = std::ranges::minmax(powers_);
  for (std::uint32_t b = 0; b < blocks && strongest > kImpulseRatio * weakest; ++b) {
    if (powers_[b] <= kImpulseRatio * weakest) continue;
    const auto blocks_under = [&](Real bar) {
      BlockSum<Real> sum;
      for (std::uint32_t i = 0; i <= 2 * reach; ++i) {
        const Real other = powers_[(b + blocks + i - reach) % blocks];
        if (other <= bar) sum += {other, 1};
      }
      return sum;
    };
    const BlockSum<Real> quiet = blocks_under(powers_[b] / kImpulseRatio);
    if (2 * quiet.blocks < 3 * reach) continue;
    // A narrowband block may be part of a chirp, unless it is as brief as a radar's pulse.
    const bool is_brief = 8 * (2 * reach + 1 - quiet.blocks) <= 3 * reach;
    const bool is_narrowband = correlation_of(block_of(samples, b), powers_[b]) > kNarrowbandCorrelation;
    if (is_narrowband && !is_brief) continue;
    // The blocks that hold the impulse's ends pass for quiet beside it.
    const Real level = blocks_under(std::min(kImpulseRatio * quiet.mean(), powers_[b] / kImpulseRatio)).mean();
    limited_[b] = is_narrowband ? level * level / powers_[b] : level;
    amplify(block_of(samples, b), std::sqrt(limited_[b] / powers_[b]));
    report.excised += 1.0F / blocks;
  }
}

template <class Real>
void Exciser<Real>::follow_level(std::span<Complex> samples, FrameReport& report) {
  const std::uint32_t blocks = limited_.size();
  const std::uint32_t part_blocks = blocks_in_part(bank_.length);
  Profile<Real> measured{.parts = (blocks + part_blocks - 1) / part_blocks,
                         .independent_share = independent_share_,
                         .expected = notched_level_};
  for (std::uint32_t b = 0; b < blocks; ++b) {
    if (is_whole_[b] == 0) continue;
    measured.sums[b / part_blocks] += {limited_[b] * cell_noise_, 1};
    measured.loudest = std::max(measured.loudest, limited_[b] * cell_noise_);
  }
  for (std::uint32_t side = 0; side < 2; ++side) {
    for (std::uint32_t i = 0; i < blocks && measured.edges[side].blocks < kEdgeBlocks; ++i) {
      const std::uint32_t b = side == 0 ? i : blocks - 1 - i;
      if (is_whole_[b] == 0) continue;
      measured.edges[side] += {limited_[b] * cell_noise_, 1};
      measured.edge_correlations[side] += correlation_of(block_of(samples, b), limited_[b]) / kEdgeBlocks;
    }
  }

  const Levels<Real> levels = fit_levels(measured, bank_.circular, plan_.signal_parts);
  const std::size_t split = std::min<std::size_t>(levels.split * part_blocks * kBlockSamples, samples.size());
  amplify(samples.first(split), 1 / std::sqrt(levels.before));
  amplify(samples.subspan(split), 1 / std::sqrt(levels.after));
  report.noise_ratio *= std::lerp(levels.after, levels.before, static_cast<Real>(levels.split) / measured.parts);
  for (std::uint32_t part = 0; part < profile_.size(); ++part) {
    const BlockSum<Real> sum = measured.sums[part];
    profile_[part] = sum.blocks > 0 ? sum.mean() / (part < levels.split ? levels.before : levels.after) : 1;
  }
}

template class Exciser<float>;
template class Exciser<double>;

}  // namespace dechirp
