#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "pipeline/joining/joiner.hpp"

namespace dechirp {

/// How far a field may move from one detection of a source to its next, beyond its recent trend.
struct FieldTolerance {
  std::string_view field;
  double within = 0;
};

/// The joiner of a kind that gives none. Detections of different spans are one source if they overlap in frequency,
/// agree in their text fields, and are close in these: the trial, `period_s`, `doppler_hz`, and any field that comes
/// with its error, as `dm` does with `dm_error`. A detection that has times of its own, as a packet has, is a signal by
/// itself. The class is the kind's name. A kind that knows better states its tolerances. The plan must outlive it.
std::shared_ptr<Joiner> join_by_fields(const SearchPlan& plan, double center_hz,
                                       std::vector<FieldTolerance> stated = {});

}  // namespace dechirp
