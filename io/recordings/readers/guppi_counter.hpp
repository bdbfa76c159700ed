#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "io/recordings/readers/guppi_header.hpp"

namespace dechirp {

/// Places each block of a GUPPI recording by its PKTIDX. Recorders differ on what that counts, so its step from one
/// block to the next is taken from the blocks themselves.
class GuppiCounter {
 public:
  /// `packets` is the PKTIDX of some blocks in order. If they make no step, the first step that is met decides.
  GuppiCounter(const GuppiHeader& first, const std::vector<std::int64_t>& packets);

  static std::int64_t packet_of(const GuppiHeader& header);

  /// From the start of the scan to this block, if that can be told.
  [[nodiscard]] std::optional<long double> blocks_into_scan(const GuppiHeader& header) const;
  /// How many blocks on from the last this one is: 1, unless some are missing.
  std::int64_t step_to(const GuppiHeader& next);
  /// 0 until it is known.
  [[nodiscard]] std::int64_t per_block() const { return per_block_; }

 private:
  void learn(const GuppiHeader& header, const std::vector<std::int64_t>& steps);

  std::int64_t packet_;
  std::int64_t per_block_;
  bool learnt_ = false;
  bool warned_ = false;
};

}  // namespace dechirp
