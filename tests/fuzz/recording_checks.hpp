#pragma once

#include <spdlog/spdlog.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <functional>
#include <string>
#include <string_view>

#include "dechirp/error.hpp"
#include "io/recordings/file_recording.hpp"
#include "io/recordings/readers/readers.hpp"

// What the fuzz targets of the recording formats share.
namespace dechirp::fuzz {

inline void must_hold(bool holds) {
  if (!holds) std::abort();
}

/// The path of a file in memory that holds `bytes` until the next call.
inline std::string file_in_memory(std::string_view bytes) {
  static const int file = memfd_create("recording", 0);
  must_hold(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes));
  return "/proc/self/fd/" + std::to_string(file);
}

/// A recording is refused with InputError, or gives sane blocks; and skipping passes as many samples as reading does.
inline void check_recording(const std::function<ContainerPtr(const ReadOptions&)>& open,
                            const ReadOptions& options = {}) {
  // A compressed or sparse archive can hold far more than its size.
  constexpr std::int64_t kEnoughSamples = 1 << 16;
  spdlog::set_level(spdlog::level::off);
  std::int64_t read = 0;
  try {
    FileRecording recording(open(options), options);
    const SourceInfo& info = recording.info();
    must_hold(info.channels >= 1 && info.channels <= kMaxChannels);
    must_hold(info.sample_rate_hz.value_or(1) > 0 && std::isfinite(info.sample_rate_hz.value_or(1)));
    for (Block block = recording.read(61); !block.samples.empty(); block = recording.read(61)) {
      const std::int64_t samples = info.samples_in(block);
      must_hold(samples <= 61 && block.samples.size() % info.sample_bytes() == 0);
      must_hold(block.index >= 0 && block.index <= kMaxIndex - samples);
      must_hold(block.time_ns.value_or(0) >= 0 && std::isfinite(block.center_frequency_hz.value_or(0)));
      read += samples;
      if (read > kEnoughSamples) return;
    }
  } catch (const InputError&) {
    return;
  }
  FileRecording recording(open(options), options);
  for (auto run = recording.skip(); run.samples > 0; run = recording.skip()) read -= run.samples;
  must_hold(read == 0);
}

inline ContainerPtr open_any(ByteStream stream, const ReadOptions& options) {
  return open_unarchived(std::move(stream), options);
}

/// Gives the whole input to one reader.
inline void check_reader(ContainerPtr (*open)(ByteStream, const ReadOptions&), const std::uint8_t* data,
                         std::size_t size, const ReadOptions& options = {}) {
  const std::string path = file_in_memory({reinterpret_cast<const char*>(data), size});
  check_recording([&](const ReadOptions& chosen) { return open(ByteStream(path), chosen); }, options);
}

}  // namespace dechirp::fuzz
