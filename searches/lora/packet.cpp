#include "searches/lora/packet.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "searches/lora/lora.hpp"

namespace dechirp::lora {
namespace {

constexpr int kPreambleMisses = 3;
constexpr int kPayloadMisses = 5;
/// The delimiter follows a sync word of two symbols. One that is 0 looks like more preamble, and the preamble's last
/// chirp may have been missed.
constexpr int kSyncWord = 2;
constexpr int kLongestSyncWord = 4;
constexpr double kDelimiterChirps = 2.25;
/// The radios' own limits, with room to spare: the preamble's length is 16 bits, and a payload 255 bytes.
constexpr std::int64_t kLongestPreamble = 66000;
constexpr std::int64_t kLongestPayload = 2048;
/// How long a packet is waited for under a gap or a far stronger signal.
constexpr int kMostDrownedSymbols = 128;
/// A padded spectrum gives noise this many chances for each bin.
constexpr double kChancesPerBin = 3;

}  // namespace

Packet::Packet(Receiver& receiver, const Preamble& preamble)
    : receiver_(&receiver),
      train_(preamble.train),
      sum_(preamble.sum),
      excess_(preamble.excess),
      noise_(preamble.noise),
      usual_noise_peak_(sum_at_chance(receiver.inputs(), 0.7 / kChancesPerBin / train_.setting.chips())),
      rare_noise_peak_(sum_at_chance(receiver.inputs(), 0.01 / kChancesPerBin / train_.setting.chips())),
      next_(Fold::kChirps / 2),
      preamble_{.last = next_ - 1} {
  Train earlier = train_;
  Series back{.last = next_};
  for (std::int64_t chirp = next_ - 1; back.deficit < kPreambleMisses; --chirp)
    back.add(chirp, has_preamble_chirp(earlier, chirp));
  first_ = std::min(back.last, preamble_.last);
  measure_power();
}

double Packet::end_s() const {
  return payload_start_ ? train_.time_s(*payload_start_ + static_cast<double>(payload_.last + 1)) : preamble_end_s();
}

double Packet::channel_snr() const {
  // What is beside a weak packet's tones is the noise too, and serves if the channel is never quiet.
  constexpr double kErrorOfNoiseBeside = 1.25;
  double sum = 0;
  for (std::uint32_t input = 0; input < powers_.size(); ++input) {
    const std::optional<double> quiet = receiver_->quiet_power(train_, input, start_s(), end_s());
    const double noise = quiet && *quiet < kErrorOfNoiseBeside * noises_[input] ? *quiet : noises_[input];
    if (noise > 0) sum += powers_[input] / noise;
  }
  return std::max(sum / static_cast<double>(powers_.size()), 0.1 / train_.setting.chips());
}

void Packet::finish() {
  // Far enough for a delimiter that is there to be looked for. What has not come is silence.
  advance_to(receiver_->end_s() + (kLongestSyncWord + 3) * train_.setting.chirp_s());
  stage_ = Stage::ended;
}

void Packet::advance_to(double end_s) {
  const auto has_come = [&](std::int64_t chirp) {
    return train_.time_s(payload_start_.value_or(0) + static_cast<double>(chirp + 1)) <= end_s;
  };
  while (stage_ == Stage::preamble && has_come(next_)) {
    preamble_.add(next_, has_preamble_chirp(train_, next_));
    if (++next_ > kLongestPreamble || preamble_.deficit == kPreambleMisses) stage_ = Stage::delimiter;
  }
  if (stage_ == Stage::delimiter && has_come(preamble_.last + kLongestSyncWord + 2)) start_payload();
  while (stage_ == Stage::payload && has_come(next_)) follow_payload();
}

/// It also keeps the train on the chirps' lines, from which an error in either clock would take it.
bool Packet::has_preamble_chirp(Train& train, std::int64_t chirp) {
  constexpr double kLeastShare = 0.3;
  constexpr double kLoopGain = 0.4;
  receiver_->demodulate(train, static_cast<double>(chirp), train.direction, symbol_);
  const int best = symbol_.strongest(1);
  const double inputs = receiver_->inputs();
  if (symbol_.excess(best) < kLeastShare * excess_ || symbol_.at(best) < inputs + 2.5 * std::sqrt(inputs)) return false;
  const double half_bins = best + peak_offset(symbol_.at(best - 1), symbol_.at(best), symbol_.at(best + 1));
  train.center_hz += kLoopGain * half_bins * train.setting.bin_hz() / 2;
  return true;
}

/// In the latest chirps of the preamble. Returns their mean Symbol::excess.
double Packet::measure_power() {
  const std::int64_t count = std::min<std::int64_t>(preamble_chirps(), Fold::kChirps);
  const double chips = train_.setting.chips();
  const double weight = 1 / static_cast<double>(count);
  powers_.assign(receiver_->inputs(), 0);
  noises_.assign(receiver_->inputs(), 0);
  double excess = 0;
  for (std::int64_t chirp = preamble_.last + 1 - count; chirp <= preamble_.last; ++chirp) {
    receiver_->demodulate(train_, static_cast<double>(chirp), train_.direction, symbol_);
    const int best = symbol_.strongest(2);
    excess += weight * symbol_.excess(best);
    for (std::size_t input = 0; input < powers_.size(); ++input) {
      const auto parts = symbol_.parts(input, best);
      const double tone = std::norm(std::reduce(parts.begin(), parts.end())) - symbol_.noises[input];
      powers_[input] += weight * tone / chips / chips;
      noises_[input] += weight * symbol_.noises[input] / chips;
    }
  }
  return excess;
}

/// Sliding a train along the preamble's lines moves it off the delimiter's twice as far, which fixes its ends.
std::optional<Packet::Delimiter> Packet::find_delimiter() {
  constexpr double kChance = 0.02;
  constexpr double kLeastShare = 0.15;
  const int frequencies = static_cast<int>(2 * train_.setting.chips());
  const double inputs = receiver_->inputs();
  // Each of the two chirps must do its part, so they count by their geometric mean.
  const double chances = kChancesPerBin * train_.setting.chips() * (kLongestSyncWord + 1);
  double best = std::pow(0.9 * sum_at_chance(2 * inputs, kChance / chances) / 2, 2);
  std::optional<Delimiter> found;
  Symbol second;
  receiver_->demodulate(train_, static_cast<double>(preamble_.last + 1), -train_.direction, second);
  for (std::int64_t chirp = preamble_.last + 1; chirp <= preamble_.last + 1 + kLongestSyncWord; ++chirp) {
    std::swap(symbol_, second);
    receiver_->demodulate(train_, static_cast<double>(chirp + 1), -train_.direction, second);
    const auto product = [&](int frequency) { return double{symbol_.at(frequency)} * second.at(frequency); };
    for (int f = -frequencies / 2; f < frequencies / 2; ++f) {
      if (product(f) <= best || std::min(symbol_.excess(f), second.excess(f)) < kLeastShare * excess_) continue;
      best = product(f);
      const double half_bins = f + peak_offset(std::sqrt(product(f - 1)), std::sqrt(best), std::sqrt(product(f + 1)));
      found = Delimiter{chirp, train_.direction * half_bins / frequencies / 2};
    }
  }
  return found;
}

/// Another packet's delimiter would slide the train off its own preamble.
void Packet::start_payload() {
  constexpr double kLeastKept = 0.5;
  constexpr std::int64_t kFewestChirps = 4;
  stage_ = Stage::ended;
  const std::optional<Delimiter> delimiter = find_delimiter();
  if (!delimiter || delimiter->chirp - kSyncWord - first_ < kFewestChirps) return;
  Packet aligned = *this;
  aligned.train_ = train_.slid(delimiter->slide);
  aligned.preamble_.last = delimiter->chirp - kSyncWord - 1;
  aligned.excess_ = aligned.measure_power();
  if (aligned.excess_ < kLeastKept * excess_) return;
  *this = std::move(aligned);
  payload_start_ = static_cast<double>(delimiter->chirp) + kDelimiterChirps;
  next_ = 0;
  stage_ = Stage::payload;
}

/// Another packet of the same rate gives tones too. They have another power, or last for part of this one's symbol.
bool Packet::is_own_tone(int frequency) const {
  constexpr double kMostShare = 2.5;
  constexpr double kLeastPartPower = 10;
  const double expected = excess_ / symbol_.noise;
  const double power = symbol_.at(frequency);
  if (power > kMostShare * expected + 2 * rare_noise_peak_) return false;
  for (int apart = 1; apart <= 8; ++apart) {
    const double beside = std::max(symbol_.at(frequency - apart), symbol_.at(frequency + apart));
    // A sidelobe is no higher than the next one.
    if (beside > (apart <= 4 ? power : 0.7 * power)) return false;
  }
  if (expected < kLeastPartPower * Symbol::kParts) return true;
  const std::array<double, Symbol::kParts> parts = symbol_.part_powers(frequency);
  return std::min(parts.front(), parts.back()) > expected / Symbol::kParts / 4;
}

bool Packet::is_repeat(int frequency) const {
  return repeats_ > 0 && std::abs(std::remainder(frequency - repeated_frequency_, 2.0 * train_.setting.chips())) <= 3;
}

/// One that repeats comes last, since it may be the preamble of a packet that overlaps this one.
std::optional<int> Packet::own_tone() const {
  // An error of half a chip, which clocks soon make, leaves a symbol half of its power.
  constexpr double kLeastShare = 0.25;

  const double expected = excess_ / symbol_.noise + receiver_->inputs();
  const double halfway = std::pow((std::sqrt(expected) + std::sqrt(usual_noise_peak_)) / 2, 2);
  const double least = std::max({kLeastShare * expected, std::min(halfway, rare_noise_peak_), usual_noise_peak_ + 1});
  const auto rank = [this](int frequency) { return std::pair(!is_repeat(frequency), symbol_.at(frequency)); };
  std::optional<int> best;
  for (int frequency = 0; frequency < std::ssize(symbol_.powers); ++frequency) {
    if (symbol_.powers[frequency] < least || (best && rank(frequency) < rank(*best))) continue;

    if (is_own_tone(frequency)) best = frequency;
  }
  return best;
}

void Packet::follow_payload() {
  constexpr double kFadingGain = 0.1;
  constexpr int kPreambleRepeats = 3;
  const std::int64_t number = next_++;
  receiver_->demodulate(train_, payload_start_.value_or(0) + static_cast<double>(number), train_.direction, symbol_);
  const bool is_drowned =
      symbol_.noise == 0 || (symbol_.noise > 2 * noise_ && excess_ < rare_noise_peak_ * symbol_.noise);
  drowned_symbols_ = is_drowned ? drowned_symbols_ + 1 : 0;
  if (!is_drowned) {
    const std::optional<int> tone = own_tone();
    if (!tone || !is_repeat(*tone)) {
      before_repeats_ = payload_;
      repeats_ = 0;
    }
    if (tone) {
      repeated_frequency_ = *tone;
      ++repeats_;
      excess_ += kFadingGain * (symbol_.excess(*tone) - excess_);
    }
    payload_.add(number, tone.has_value());
    // Payloads are whitened, so equal symbols are the next packet's preamble.
    if (repeats_ >= kPreambleRepeats) payload_ = {before_repeats_.last, before_repeats_.deficit + repeats_};
  }
  if (payload_.deficit >= kPayloadMisses || drowned_symbols_ > kMostDrownedSymbols || next_ == kLongestPayload)
    stage_ = Stage::ended;
}

}  // namespace dechirp::lora
