#pragma once

#include <memory>

#include "pipeline/joining/joiner.hpp"

namespace dechirp {

/// The joiner of a kind that gives none. Detections of different spans are one source if they overlap in frequency,
/// agree in their text fields, and are close in these: the trial, `period_s`, `doppler_hz`, and any field that comes
/// with its error, as `dm` does with `dm_error`. A detection that has times of its own, as a packet has, is a signal by
/// itself. The class is the kind's name. The plan must outlive it.
std::shared_ptr<Joiner> join_by_fields(const SearchPlan& plan, double center_hz);

}  // namespace dechirp
