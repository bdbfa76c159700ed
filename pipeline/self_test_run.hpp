#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/plan.hpp"

// The jobs of the self-test, which are the same for the reference and for the back end on trial.
namespace dechirp {

/// What one bank is put through.
struct Exercise {
  Rehearsal rehearsal{};
  std::uint32_t frames = 1;
  /// The most in one job.
  std::uint32_t job_frames = 1;
  /// Of a frame's samples, after tuning. Where a whole frame would take too long to tune, the others stay missing.
  std::uint32_t given_samples = 0;
  std::uint32_t seed = 1;
};

/// The bank's results from all the jobs, with spans counted from the first.
struct ExerciseResults {
  std::uint64_t clipped_samples = 0;
  std::vector<FrameReport> frames{};
  std::vector<Peak> peaks{};
  std::vector<float> rows{};
};

/// As much as the reference does in some tens of milliseconds, and at least one trial of one frame.
Exercise design_exercise(const InputPlan& input, const BankPlan& bank);

/// Leaves the other banks idle. Throws BackendError if a job outlasts `patience`.
ExerciseResults run_exercise(Backend& backend, const BackendPlan& plan, std::size_t bank, const Exercise& exercise,
                             std::chrono::milliseconds patience);

}  // namespace dechirp
