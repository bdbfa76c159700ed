#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "io/source.hpp"
#include "scan/block_scan.hpp"

namespace dechirp::scan {

/// One tuning of the receiver, with no step back in its index.
struct Epoch {
  std::int64_t number = 0;
  std::int64_t first_index = 0;
  double center_frequency_hz = 0;
  /// At `first_index`.
  std::optional<std::int64_t> time_ns{};
};

/// Consecutive input samples in the wire format. Those outside [first, last) are margins.
struct Cut {
  Epoch epoch;
  std::int64_t index = 0;
  std::vector<std::byte> bytes;
  std::size_t first = 0;
  std::size_t last = 0;
};

/// Cuts a source into overlapping blocks, none of which spans a gap or a retune.
class Cutter {
 public:
  explicit Cutter(Source& source) : source_(source) {}

  /// The first samples, before any `next`.
  std::span<const std::byte> peek();
  /// `decimation` is 2 for real samples. There is none at the end.
  std::optional<Cut> next(std::size_t decimation);

 private:
  void fill(std::size_t samples);
  [[nodiscard]] std::size_t held() const { return bytes_.size() / source_.info().sample_bytes(); }

  Source& source_;
  std::optional<Epoch> epoch_;
  /// From `index_` on. The first `done_` are in a cut already.
  std::vector<std::byte> bytes_;
  std::int64_t index_ = 0;
  std::size_t done_ = 0;
  /// One that does not follow on, and so waits until all else is cut.
  std::optional<Block> waiting_;
  bool ended_ = false;
};

/// One input of a cut, as complex samples in the upper sideband without their mean.
ScanBlock block_of(const Cut& cut, const Stream& stream, std::size_t input);

}  // namespace dechirp::scan
