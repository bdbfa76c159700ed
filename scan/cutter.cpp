#include "scan/cutter.hpp"

#include <algorithm>
#include <utility>

#include "scan/whiten.hpp"

namespace dechirp::scan {
namespace {

/// A block with its margins and its filter's room fills a transform of 2^19, and nearly the longest frame fits a
/// margin.
constexpr std::size_t kMarginSamples = kLongestFrame - kFilterRoom / 2;
constexpr std::size_t kOwnSamples = 6 * kLongestFrame;

/// The stretches between digital silences, which a squelch, a lost packet or padding leaves.
std::vector<std::span<Iq>> heard_in(std::span<Iq> samples) {
  std::vector<std::span<Iq>> stretches;
  for (auto first = samples.begin(); first != samples.end();) {
    const auto last = std::search_n(first, samples.end(), kShortestFrame, Iq{});
    if (last != first) stretches.emplace_back(first, last);
    first = std::find_if(last, samples.end(), [](Iq sample) { return sample != Iq{}; });
  }
  return stretches;
}

/// Silence has no offset, and would become a tone if one were taken from it.
void remove_offset(std::span<const std::span<Iq>> stretches) {
  std::complex<double> sum;
  double count = 0;
  for (const std::span<Iq> stretch : stretches) {
    for (const Iq sample : stretch) sum += sample;
    count += stretch.size();
  }
  for (const std::span<Iq> stretch : stretches) {
    const Iq mean(sum / count);
    for (Iq& sample : stretch) sample -= mean;
  }
}

}  // namespace

void Cutter::fill(std::size_t samples) {
  const SourceInfo& info = source_.info();
  while (!ended_ && held() < samples) {
    const Block block = waiting_ ? *waiting_ : source_.read(std::min(samples - held(), kLongestFrame));
    ended_ = block.samples.empty();
    if (ended_) return;
    const std::int64_t expected = index_ + static_cast<std::int64_t>(held());
    const std::int64_t index = block.index.value_or(expected);
    const double center_hz =
        block.center_frequency_hz.value_or(epoch_ ? epoch_->center_frequency_hz : info.center_frequency_hz.value_or(0));
    const bool is_new = !epoch_ || block.restarts || index < expected || center_hz != epoch_->center_frequency_hz;
    waiting_.reset();
    if (is_new || index != expected) {
      if (held() > done_) {
        waiting_ = block;
        return;
      }
      if (is_new) epoch_ = {epoch_ ? epoch_->number + 1 : 0, index, center_hz, block.time_ns};
      bytes_.clear();
      index_ = index;
      done_ = 0;
    }
    bytes_.insert(bytes_.end(), block.samples.begin(), block.samples.end());
  }
}

std::span<const std::byte> Cutter::peek() {
  fill(kOwnSamples);
  return bytes_;
}

std::optional<Cut> Cutter::next(std::size_t decimation) {
  const std::size_t margin = decimation * kMarginSamples;
  const std::size_t whole = decimation * kOwnSamples + 2 * margin;
  fill(whole);
  if (held() == done_ || !epoch_) return std::nullopt;
  const std::size_t sample_bytes = source_.info().sample_bytes();
  const std::size_t samples = std::min(held(), whole);
  // The first block has no margin before it, and the last needs none after it.
  const std::size_t last = held() < whole ? held() : done_ == 0 ? decimation * kOwnSamples : whole - margin;
  const auto at = [&](std::size_t sample) {
    return bytes_.begin() + static_cast<std::ptrdiff_t>(sample * sample_bytes);
  };
  Cut cut{*epoch_, index_, {bytes_.begin(), at(std::min(samples, last + margin))}, done_, last};
  done_ = std::min(last, margin);
  bytes_.erase(bytes_.begin(), at(last - done_));
  index_ += static_cast<std::int64_t>(last - done_);
  return cut;
}

ScanBlock block_of(const Cut& cut, const Stream& stream, std::size_t input) {
  // Far beyond any converter, and still safe to square and add up.
  constexpr float kLargestValue = 1e12F;
  Samples samples(cut.bytes.size() / stream.format.bytes());
  unpack(stream.format, cut.bytes, samples);
  const std::size_t count = samples.size() / stream.channels;
  for (std::size_t n = 0; n < count; ++n) {
    const Iq sample = samples[n * stream.channels + input];
    samples[n] = std::abs(sample.real()) < kLargestValue && std::abs(sample.imag()) < kLargestValue ? sample : Iq{};
  }
  samples.resize(count);
  const std::vector<std::span<Iq>> heard = heard_in(samples);
  remove_offset(heard);
  const std::size_t heard_first = heard.empty() ? 0 : heard.front().data() - samples.data();
  const std::size_t heard_last = heard.empty() ? 0 : heard.back().data() - samples.data() + heard.back().size();
  const std::size_t decimation = stream.format.is_complex ? 1 : 2;
  if (!stream.format.is_complex) samples = analytic(samples);
  if (stream.is_lower_sideband()) std::ranges::transform(samples, samples.begin(), [](Iq z) { return std::conj(z); });
  return {std::move(samples),       cut.first / decimation, cut.last / decimation, stream.format.is_complex ? 0 : 0.5,
          heard_first / decimation, heard_last / decimation};
}

}  // namespace dechirp::scan
