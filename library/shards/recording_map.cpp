#include "library/shards/recording_map.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/crc.hpp>

#include "dechirp/error.hpp"

namespace dechirp {

FileRecording& file_of(const OfflineSearch& search) { return dynamic_cast<FileRecording&>(*search.recording); }

std::unique_ptr<FileRecording> reopen(const ShardOrder& order, const OfflineSearch& search) {
  ReadOptions read = order.read;
  read.claims = search.claims;
  return open_recording(order.recording, read);
}

RecordingMap::RecordingMap(const ShardOrder& order, const OfflineSearch& search) {
  constexpr std::size_t kFingerprintBytes = 1 << 20;
  const InputSettings& input = search.settings.input;
  const std::unique_ptr<FileRecording> recording = reopen(order, search);
  boost::crc_32_type crc;
  try {
    // A block ends with its segment, which in a file of packets is short.
    for (std::size_t bytes = 0; bytes < kFingerprintBytes;) {
      const Block block = recording->read((kFingerprintBytes - bytes) / input.sample_bytes());
      if (block.samples.empty()) break;
      crc.process_bytes(block.samples.data(), block.samples.size());
      bytes += block.samples.size();
      add({block.index.value_or(0), block.time_ns, block.center_frequency_hz}, recording->info().samples_in(block),
          input.center_frequency_hz);
    }
    for (FileRecording::Run run = recording->skip(); run.samples > 0; run = recording->skip())
      add(run.start, run.samples, input.center_frequency_hz);
  } catch (const InputError&) {
    // The last shard reads on until it meets the damage, and reports it as the whole search would.
    if (runs_.empty()) throw;
  }
  const auto digest = [&crc](const std::string& text) { crc.process_bytes(text.data(), text.size()); };
  digest(fmt::format("{} {} {} {} {}", input.format.name(), input.sample_rate_hz, input.sample_bytes(),
                     input.is_lower_sideband(), recording->info().time_ns.value_or(0)));
  for (const Run& run : runs_) digest(fmt::format(" {} {} {}", run.center_frequency_hz, run.index, run.samples));
  fingerprint_ = crc.checksum();
}

/// As in the engine, a step back or a retune starts an epoch.
void RecordingMap::add(const Segment& start, std::int64_t samples, double first_center_hz) {
  if (runs_.empty()) {
    runs_.push_back({0, 0, start.center_frequency_hz.value_or(first_center_hz), start.index, samples});
    return;
  }
  Run& last = runs_.back();
  const double center_hz = start.center_frequency_hz.value_or(last.center_frequency_hz);
  const bool is_new_epoch = start.index < last.end() || center_hz != last.center_frequency_hz;
  if (!is_new_epoch && start.index == last.end()) {
    last.samples += samples;
  } else {
    runs_.push_back({this->samples(), last.epoch + (is_new_epoch ? 1 : 0), center_hz, start.index, samples});
  }
}

std::span<const RecordingMap::Run> RecordingMap::runs_of(std::int64_t epoch) const {
  return std::ranges::equal_range(runs_, epoch, {}, &Run::epoch);
}

const RecordingMap::Run& RecordingMap::run_at(std::int64_t offset) const {
  return *std::prev(std::ranges::upper_bound(runs_, offset, {}, &Run::offset));
}

std::int64_t RecordingMap::offset_of(std::int64_t epoch, std::int64_t index) const {
  const std::span<const Run> runs = runs_of(epoch);
  const Run& run = *std::ranges::upper_bound(runs.begin(), runs.end() - 1, index, {}, &Run::end);
  return run.offset + std::clamp<std::int64_t>(index - run.index, 0, run.samples);
}

}  // namespace dechirp
