#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/backend.hpp"
#include "pipeline/planning/plan.hpp"

namespace dechirp {

/// How far the noise that a search works against has lately been over the quietest floor of its epoch.
class SensitivityMeter {
 public:
  explicit SensitivityMeter(const SearchPlan& plan)
      : inputs_(plan.stream.channels),
        least_evidence_(plan.bank.conditioning ? plan.full_evidence() / 2 : 0),
        frame_s_(plan.bank.hop / plan.passband.sample_rate_hz),
        forgetting_(std::pow(10, kForgottenDbPerS * frame_s_ / 10)) {}

  void add(std::uint32_t channel, const FrameReport& frame) {
    if (frame.evidence == 0 || frame.valid_samples == 0) return;
    Input& input = inputs_[channel];
    if (frame.evidence >= least_evidence_) {
      input.floor += (frame.noise_floor - input.floor) / std::min<double>(++input.frames, kNoiseFrames);
      input.quietest = std::min(input.quietest * forgetting_, input.floor);
    }
    const double kept = std::min<double>(input.quietest / frame.noise_floor, 1) / frame.noise_ratio;
    kept_ += (kept - kept_) * std::max(1 / ++reports_, std::min(frame_s_ / kMemoryS, 0.25) / inputs_.size());
  }

  [[nodiscard]] double loss_db() const { return std::max(0.0, -10 * std::log10(kept_)); }

 private:
  static constexpr double kMemoryS = 1;
  /// A floor that stays high, as when the gain is turned up, becomes the quiet one in the end.
  static constexpr double kForgottenDbPerS = 1.0 / 60;

  struct Input {
    double frames = 0;
    double floor = 0;
    double quietest = std::numeric_limits<double>::infinity();
  };

  std::vector<Input> inputs_;
  double least_evidence_;
  double frame_s_;
  double forgetting_;
  double reports_ = 0;
  double kept_ = 1;
};

}  // namespace dechirp
