#include "searches/lora/receiver.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "kernels/host/arithmetic.hpp"

namespace dechirp::lora {
namespace {

using Wide = std::complex<double>;

Wide turned(double turns) { return std::polar(1.0, 2 * std::numbers::pi * turns); }

/// Lagrange's cubic through four samples, a fraction `x` past the second.
Iq interpolate(const Iq* four, float x) {
  const float inner = x * (x - 1);
  const float outer = (x + 1) * (x - 2);
  return (four[3] * (x + 1) - four[0] * (x - 2)) * (inner / 6) + (four[1] * (x - 1) - four[2] * x) * (outer / 2);
}

/// The mean of exponential powers, from their geometric mean, which a few tones hardly move. This takes out the error
/// that `geometric_mean` has in going back from the logarithm.
float noise_in(std::span<const float> powers) {
  constexpr double kMeanShortfall = 1.5 - std::numbers::log2e;
  const double exponent = std::ldexp(std::bit_cast<std::uint32_t>(geometric_mean(powers)), -23) - 127;
  return static_cast<float>(std::exp2(exponent + kMeanShortfall) * std::exp(std::numbers::egamma));
}

}  // namespace

double Symbol::contrast(int frequency) const {
  constexpr int kGuard = 4;
  // Noise alone seldom has a geometric mean of more.
  constexpr double kLoud = 1.2;
  double level = 1;
  for (const int side : {-1, 1}) {
    std::array<float, 20> beside{};
    for (int apart = kGuard; float& power : beside) power = at(frequency + side * apart++);
    level = std::max(level, geometric_mean(beside) / kLoud / static_cast<double>(noises.size()));
  }
  return at(frequency) / level;
}

int Symbol::strongest(int reach) const {
  int best = 0;
  for (int frequency = -reach; frequency <= reach; ++frequency) best = at(frequency) > at(best) ? frequency : best;
  return best;
}

std::array<Wide, Symbol::kParts> Symbol::parts(std::size_t input, int frequency) const {
  const std::size_t count = powers.size() / 2;
  const Wide step = turned(-frequency / static_cast<double>(powers.size()));
  const Iq* chip = &chips[input * count];
  std::array<Wide, kParts> sums{};
  Wide phasor = 1;
  for (Wide& sum : sums) {
    for (std::size_t n = 0; n < count / kParts; ++n, phasor = times(phasor, step)) sum += times(Wide(*chip++), phasor);
  }
  return sums;
}

std::array<double, Symbol::kParts> Symbol::part_powers(int frequency) const {
  std::array<double, kParts> total{};
  for (std::size_t input = 0; input < noises.size(); ++input) {
    const std::array<Wide, kParts> sums = parts(input, frequency);
    for (std::size_t part = 0; part < kParts; ++part)
      total[part] += noises[input] > 0 ? power_of(sums[part]) * kParts / noises[input] : 1;
  }
  return total;
}

double peak_offset(double before, double middle, double after) {
  const double curvature = 2 * std::sqrt(middle) - std::sqrt(before) - std::sqrt(after);
  return curvature > 0 ? std::clamp((std::sqrt(after) - std::sqrt(before)) / curvature / 2, -0.5, 0.5) : 0;
}

Receiver::Receiver(const ChirpFold& chain, double sample_rate_hz)
    : chain_(chain),
      sample_rate_hz_(sample_rate_hz),
      bin_hz_(sample_rate_hz / chain.cleaning.length),
      spectra_(std::size_t{chain.kept_frames} * chain.inputs * chain.cleaning.frame_bins()) {}

void Receiver::restart(std::int64_t frame) {
  first_frame_ = frames_ = frame;
  floors_.clear();
}

std::size_t Receiver::remembered_frames(const ChirpFold& chain) {
  constexpr std::size_t kFloorFrames = 128;
  return kFloorFrames + chain.kept_frames;
}

void Receiver::add_frame(std::span<const Iq> spectra, std::span<const float> floors) {
  const std::size_t size = spectra_.size() / chain_.kept_frames;
  Iq* room = &spectra_[frames_++ % chain_.kept_frames * size];
  std::fill(std::ranges::copy(spectra, room).out, room + size, Iq{});
  floors_.emplace_back(floors.begin(), floors.end());
  if (floors_.size() > remembered_frames(chain_)) floors_.pop_front();
}

double Receiver::first_s() const {
  return static_cast<double>(std::max<std::int64_t>(frames_ - chain_.kept_frames, first_frame_)) * frame_s();
}

double Receiver::end_s() const { return static_cast<double>(frames_) * frame_s() - 1 / bin_hz_; }

/// Block n is centred n half blocks after time 0. A frame's last block is the next one's first.
const Iq* Receiver::block(std::int64_t number, std::uint32_t input) const {
  const std::int64_t frame = number / BlockCleaning::kHopBlocks;
  if (number < 0 || frame < first_frame_ || frame >= frames_ || frame < frames_ - chain_.kept_frames) return nullptr;
  const BlockCleaning& cleaning = chain_.cleaning;
  return &spectra_[(frame % chain_.kept_frames * chain_.inputs + input) * cleaning.frame_bins() +
                   number % BlockCleaning::kHopBlocks * cleaning.length];
}

const Receiver::Channel& Receiver::channel(std::uint32_t points) {
  if (const auto known = channels_.find(points); known != channels_.end()) return known->second;
  Channel made{{points, Direction::inverse}, overlap_add_window(points)};
  // That gives the samples in the input's units.
  for (float& weight : made.window) weight *= std::sqrt(static_cast<float>(points) / chain_.cleaning.length) / 2;
  return channels_.emplace(points, std::move(made)).first->second;
}

const Receiver::Chirp& Receiver::chirp_of(std::uint32_t chips) {
  if (const auto known = chirps_.find(chips); known != chirps_.end()) return known->second;
  Chirp made{{std::size_t{2} * chips, Direction::forward}, {}};
  for (std::uint32_t n = 0; n < chips; ++n)
    made.rising.emplace_back(turned(n * (static_cast<double>(n) / chips - 1) / 2));
  return chirps_.emplace(chips, std::move(made)).first->second;
}

const std::vector<Iq>& Receiver::dechirping(std::uint32_t chips, int direction, double turns_a_chip) {
  const std::tuple wanted(chips, direction, turns_a_chip);
  if (std::exchange(factor_is_for_, wanted) == wanted) return factor_;
  factor_ = chirp_of(chips).rising;
  const Wide turn = turned(-turns_a_chip);
  Wide phasor = 1;
  for (Iq& value : factor_) {
    value = times(Iq(phasor), direction > 0 ? std::conj(value) : value);
    phasor = times(phasor, turn);
  }
  return factor_;
}

void Receiver::synthesise(const Train& train, std::uint32_t input, std::uint32_t points, std::int64_t first,
                          std::int64_t last) {
  const std::int64_t length = chain_.cleaning.length;
  const std::int64_t center = std::llround(train.center_hz / bin_hz_);
  const std::int64_t low = std::llround((train.center_hz - train.setting.bandwidth_hz / 2) / bin_hz_);
  const std::int64_t high = std::min<std::int64_t>(
      std::llround((train.center_hz + train.setting.bandwidth_hz / 2) / bin_hz_), low + length - 1);
  const Channel& made = channel(points);
  std::fill_n(in_.begin(), points, Iq{});
  samples_.assign((last - first + 2) * points / 2, {});
  for (std::int64_t number = first; number <= last; ++number) {
    const Iq* bins = block(number, input);
    if (bins == nullptr) continue;

    for (std::int64_t bin = low, count = 0; bin <= high; bin += count) {
      const std::int64_t from = bin & (length - 1);
      const std::int64_t to = (bin - center) & (points - 1);
      count = std::min({high + 1 - bin, length - from, points - to});
      std::copy_n(bins + from, count, &in_[to]);
    }
    made.inverse(in_.data(), out_.data());
    // From one block to the next, the centre's phase moves by half a turn for each bin.
    const float sign = center * number % 2 == 0 ? 1 : -1;
    Iq* sum = &samples_[(number - first) * points / 2];
    for (std::size_t n = 0; n < points; ++n) sum[n] += out_[n] * (sign * made.window[n]);
  }
}

void Receiver::add_powers(std::span<const Iq> chips, Symbol& symbol) {
  powers_.resize(2 * chips.size());
  std::fill_n(std::ranges::copy(chips, in_.begin()).out, chips.size(), Iq{});
  chirp_of(chips.size()).forward(in_.data(), out_.data());
  for (std::size_t i = 0; i < powers_.size(); ++i) powers_[i] = power_of(out_[i]);
  const float measured = noise_in(powers_);
  const float noise = symbol.noises.emplace_back(measured > ChirpFold::kSilence ? measured : 0);
  symbol.noise += noise / static_cast<float>(chain_.inputs);
  const auto [gain, silence] = noise > 0 ? std::pair(1 / noise, 0.0F) : std::pair(0.0F, 1.0F);
  for (std::size_t i = 0; i < powers_.size(); ++i) symbol.powers[i] += gain * powers_[i] + silence;
}

void Receiver::demodulate(const Train& train, double chirp, int direction, Symbol& symbol) {
  // With that much room, cubic interpolation loses a tenth of a decibel.
  constexpr double kOversampling = 2.2;
  const Setting& setting = train.setting;
  const std::uint32_t chips = setting.chips();
  const std::uint32_t points =
      std::bit_ceil(static_cast<std::uint32_t>(kOversampling * setting.bandwidth_hz / bin_hz_));
  const double step = points * bin_hz_ / setting.bandwidth_hz;
  const double start = train.time_s(chirp) * points * bin_hz_;
  const auto first = static_cast<std::int64_t>(std::floor((start - 1) / (points / 2.0)));
  const auto last = static_cast<std::int64_t>(std::floor((start + chips * step + 2) / (points / 2.0))) + 1;
  const double offset = start - static_cast<double>(first - 1) * points / 2;
  const double residue_hz = train.center_hz - std::round(train.center_hz / bin_hz_) * bin_hz_;
  const std::vector<Iq>& factor = dechirping(chips, direction, residue_hz / setting.bandwidth_hz);

  for (AlignedVector<Iq>* room : {&in_, &out_})
    room->resize(std::max<std::size_t>({room->size(), points, 2UL * chips}));
  symbol.chips.resize(std::size_t{chain_.inputs} * chips);
  symbol.powers.assign(std::size_t{2} * chips, 0);
  symbol.noises.clear();
  symbol.noise = 0;
  for (std::uint32_t input = 0; input < chain_.inputs; ++input) {
    synthesise(train, input, points, first, last);
    const std::span<Iq> own = std::span(symbol.chips).subspan(std::size_t{input} * chips, chips);
    for (std::uint32_t n = 0; n < chips; ++n) {
      const double place = offset + n * step;
      const auto whole = static_cast<std::int64_t>(place);
      const Iq sample = interpolate(&samples_[whole - 1], static_cast<float>(place - static_cast<double>(whole)));
      own[n] = times(sample, factor[n]);
    }
    add_powers(own, symbol);
  }
}

std::optional<double> Receiver::quiet_power(const Train& train, std::uint32_t input, double from_s, double to_s) const {
  // A frame with more than this times the power of the quietest has a signal in it.
  constexpr double kLouder = 1.4;
  const std::int64_t count = chain_.cleaning.frame_floors();
  const double spacing_hz = BlockCleaning::kFloorBins * bin_hz_;
  const std::int64_t low = std::llround((train.center_hz - train.setting.bandwidth_hz / 3) / spacing_hz);
  const std::int64_t high = std::llround((train.center_hz + train.setting.bandwidth_hz / 3) / spacing_hz);
  std::vector<double> levels;
  for (std::int64_t frame = frames_ - std::ssize(floors_); const std::vector<float>& floors : floors_) {
    const double start_s = static_cast<double>(frame++) * frame_s();
    if (floors.empty() || (start_s > from_s - frame_s() / 4 && start_s + 0.75 * frame_s() < to_s)) continue;
    double sum = 0;
    for (std::int64_t i = low; i <= high; ++i) sum += floors[input * count + (i & (count - 1))];
    if (sum > 0) levels.push_back(sum / static_cast<double>(high - low + 1));
  }
  if (levels.empty()) return std::nullopt;
  std::ranges::sort(levels);
  const auto quiet = std::ranges::upper_bound(levels, kLouder * levels.front()) - levels.begin();
  return levels[(quiet - 1) / 2] * train.setting.bandwidth_hz / sample_rate_hz_;
}

}  // namespace dechirp::lora
