#pragma once

#include <vector>

#include "signal/status.hpp"

namespace dechirp {

/// Adds what a stream has counted since it started.
void add_counts(Status& total, const Status& stream);

/// A service's status. Counts are summed, with those of the streams that have `departed`, and any other figure is the
/// worst stream's. What describes one stream, such as `epoch`, is the first one's.
Status total_of(std::vector<Status> streams, const Status& departed);

}  // namespace dechirp
