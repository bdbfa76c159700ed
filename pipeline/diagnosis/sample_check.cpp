#include "pipeline/diagnosis/sample_check.hpp"

#include <algorithm>
#include <cmath>

namespace dechirp {
namespace {

constexpr std::size_t kLeastExcerptBytes = 2048;
/// The pauses between excerpts grow, so that a short recording gets several looks and a long one costs next to nothing.
constexpr double kFirstPauseS = 1e-3;
constexpr double kPauseGrowth = 1.5;
constexpr double kLongestPauseS = 0.4;
/// A verdict rests on this much of the stream, so that a receiver's start or a burst gets none.
constexpr double kLeastJudgedS = 0.5;
constexpr double kMostJudgedS = 3;
constexpr std::size_t kLeastLooks = 4;
/// Of each block, while the stream seems dead.
constexpr std::size_t kMostScannedBytes = 1U << 19U;

}  // namespace

SampleCheck::SampleCheck(const Stream& stream)
    : stream_(stream),
      faults_(stream),
      excerpt_bytes_(std::max(ExcerptFaults::kFullSamples, kLeastExcerptBytes / stream.sample_bytes()) *
                     stream.sample_bytes()) {}

void SampleCheck::add(std::span<const std::byte> bytes) {
  if (stream_.spectra) return;
  const std::size_t sample_bytes = stream_.sample_bytes();
  while (!bytes.empty()) {
    const std::size_t skipped = std::min<std::size_t>(to_skip_, bytes.size() / sample_bytes);
    // Signals with nothing between them, as from a squelch or a simulation, would slip between the excerpts.
    if (seems_dead_ && !faults_.is_constant(bytes.first(std::min(skipped * sample_bytes, kMostScannedBytes)))) {
      looks_.back().fault.reset();
      seems_dead_ = false;
    }
    to_skip_ -= static_cast<std::int64_t>(skipped);
    bytes = bytes.subspan(skipped * sample_bytes);
    const std::span taken = bytes.first(std::min(bytes.size(), excerpt_bytes_ - excerpt_.size()));
    excerpt_.insert(excerpt_.end(), taken.begin(), taken.end());
    bytes = bytes.subspan(taken.size());
    if (excerpt_.size() < excerpt_bytes_) return;
    look();
    if (looks_.size() >= kLeastLooks && weight_ >= kLeastJudgedS * stream_.sample_rate_hz) judge();
  }
}

void SampleCheck::end() {
  if (looks_.empty() && excerpt_.size() >= ExcerptFaults::kLeastSamples * stream_.sample_bytes()) look();
  if (!looks_.empty()) judge();
  excerpt_.clear();
  looks_.clear();
  seems_dead_ = false;
  to_skip_ = 0;
  pause_ = weight_ = 0;
}

void SampleCheck::look() {
  const double rate_hz = stream_.sample_rate_hz;
  const double samples = static_cast<double>(excerpt_.size()) / static_cast<double>(stream_.sample_bytes());
  looks_.push_back({pause_ + samples, faults_.find(excerpt_)});
  seems_dead_ = faults_.is_constant(excerpt_);
  weight_ += looks_.back().weight;
  while (looks_.size() > 2 * kLeastLooks && weight_ > kMostJudgedS * rate_hz) {
    weight_ -= looks_.front().weight;
    looks_.pop_front();
  }
  excerpt_.clear();
  // A slow stream's recording is still searched fast, so the excerpts must stay a small share of it.
  pause_ = std::clamp(kPauseGrowth * pause_, kFirstPauseS * rate_hz, std::max(kLongestPauseS * rate_hz, 32 * samples));
  to_skip_ = std::llround(pause_);
}

void SampleCheck::judge() {
  // A dead stream is dead throughout. Any other verdict is slow to go, so that the log does not repeat it.
  const auto holds = [&](const Diagnosis& fault, double least_share) {
    return share_of(fault.cause) > (fault.cause == kConstantSamples ? 1 - 1e-9 : least_share);
  };
  for (auto look = looks_.rbegin(); look != looks_.rend(); ++look) {
    const std::optional<Diagnosis>& fault = look->fault;
    if (!fault || !holds(*fault, 0.5)) continue;
    verdict_ = fault;
    return;
  }
  if (verdict_ && !holds(*verdict_, 0.25)) verdict_.reset();
}

double SampleCheck::share_of(const std::string& cause) const {
  double weight = 0;
  for (const Look& look : looks_) weight += look.fault && look.fault->cause == cause ? look.weight : 0;
  return weight / weight_;
}

}  // namespace dechirp
