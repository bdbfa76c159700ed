#include "io/recordings/mirrored_recording.hpp"

#include <utility>

#include "dechirp/error.hpp"

namespace dechirp {

MirroredRecording::MirroredRecording(std::unique_ptr<Source> original)
    : original_(std::move(original)), info_(original_->info()) {
  const bool was_lower = info_.lower_sideband.value_or(false);
  info_.lower_sideband = !was_lower;
  if (info_.format.is_complex) return;
  if (!info_.sample_rate_hz || !info_.center_frequency_hz) {
    throw InputError(
        "real samples cannot change sideband without their rate and frequency.\nGive --rate and --frequency.");
  }
  shift_hz_ = *info_.sample_rate_hz * (was_lower ? -0.5 : 0.5);
  *info_.center_frequency_hz += shift_hz_;
}

Block MirroredRecording::read(std::size_t count) {
  Block block = original_->read(count);
  bytes_.assign(block.samples.begin(), block.samples.end());
  if (info_.format.is_complex) {
    negate(info_.format.component, bytes_, 1, 2);
  } else {
    const std::size_t first_odd = block.index.value_or(0) % 2 == 0 ? info_.channels : 0;
    for (std::size_t channel = 0; channel < info_.channels; ++channel) {
      negate(info_.format.component, bytes_, first_odd + channel, 2 * info_.channels);
    }
  }
  block.samples = bytes_;
  if (block.center_frequency_hz) *block.center_frequency_hz += shift_hz_;
  return block;
}

}  // namespace dechirp
