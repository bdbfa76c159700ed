#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "io/recordings/file_recording.hpp"
#include "library/offline.hpp"
#include "library/shards/shard.hpp"

namespace dechirp {

/// The file that a shard's search has opened.
FileRecording& file_of(const OfflineSearch& search);
/// Opens the recording once more, at its start.
std::unique_ptr<FileRecording> reopen(const ShardOrder& order, const OfflineSearch& search);

/// Where a recording's samples lie in the epochs that the engine makes of them. An offset counts the samples that come
/// before, gaps left out.
class RecordingMap {
 public:
  /// Unbroken samples of one epoch.
  struct Run {
    std::int64_t offset = 0;
    std::int64_t epoch = 0;
    double center_frequency_hz = 0;
    std::int64_t index = 0;
    std::int64_t samples = 0;

    [[nodiscard]] std::int64_t end() const { return index + samples; }
  };

  /// Walks through it, without reading the samples where the format allows. It ends where the recording is damaged.
  RecordingMap(const ShardOrder& order, const OfflineSearch& search);

  /// There is at least one.
  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }
  [[nodiscard]] std::span<const Run> runs_of(std::int64_t epoch) const;
  [[nodiscard]] std::int64_t samples() const { return runs_.back().offset + runs_.back().samples; }
  /// The one that holds that sample.
  [[nodiscard]] const Run& run_at(std::int64_t offset) const;
  /// Of the epoch's first sample at or after an index, or of the epoch's end.
  [[nodiscard]] std::int64_t offset_of(std::int64_t epoch, std::int64_t index) const;
  /// Tells recordings apart, wherever they are kept: by their layout, their time, and their first samples.
  [[nodiscard]] std::uint32_t fingerprint() const { return fingerprint_; }

 private:
  void add(const Segment& start, std::int64_t samples, double first_center_hz);

  std::vector<Run> runs_;
  std::uint32_t fingerprint_ = 0;
};

}  // namespace dechirp
