#pragma once

#include <cstdint>

namespace dechirp {

/// The sizes that all the operations of one chain share. Counts are doubles, since a plan may yet be refused for them.
struct Geometry {
  double channels = 1;
  /// The most input samples, and the most frames, in one job.
  double slot_samples = 0;
  double max_frames = 1;
  /// As in BankPlan.
  double decimation = 1;
  double length = 0;
  double hop = 0;
  double integrate = 1;
  double cells = 0;
  double trials = 0;
};

/// What an operation declares, from lengths and counts alone: its tables need not be filled in yet. Failover, reloads
/// and the estimate of memory know nothing else of it.
struct Needs {
  const char* name = "";
  /// Input samples that another back end must be given again for no result to be lost.
  double replay_samples = 0;
  /// Earlier ones still, which it needs for its running estimates to come out the same.
  double warm_up_samples = 0;
  /// Bytes in one copy of the plan, in the SIMD back end, and in the reference on one frame at a time.
  double plan_bytes = 0;
  double simd_bytes = 0;
  double reference_bytes = 0;
};

}  // namespace dechirp
