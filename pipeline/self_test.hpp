#pragma once

#include <chrono>

#include "kernels/backend.hpp"
#include "kernels/plan.hpp"

namespace dechirp {

/// Runs a few frames of noise through a sample of each bank's trials, and compares the results with the reference's.
/// That takes in every kernel the bank has, and both timed and untimed jobs.
///
/// `backend` was built from `plan`, and has been given no samples but missing ones. Afterwards each bank's first job
/// must be a restart. Throws BackendError, naming the bank and the step, for a wrong answer or for a job that outlasts
/// `patience`.
void self_test(Backend& backend, const BackendPlan& plan,
               std::chrono::milliseconds patience = std::chrono::seconds(60));

}  // namespace dechirp
