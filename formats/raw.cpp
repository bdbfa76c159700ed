#include "formats/raw.hpp"

#include <spdlog/spdlog.h>

#include <utility>
#include <vector>

#include "signal/error.hpp"

namespace dechirp {
namespace {

class RawRecording final : public Recording {
 public:
  RawRecording(ByteStream stream, const RecordingInfo& info) : stream_(std::move(stream)), info_(info) {}

  [[nodiscard]] const RecordingInfo& info() const override { return info_; }

  std::span<const std::byte> read(std::size_t count) override {
    bytes_.resize(count * info_.sample_bytes());
    return {bytes_.data(), whole_sample_bytes(stream_.read(bytes_), info_.sample_bytes(), stream_.name())};
  }

 private:
  ByteStream stream_;
  RecordingInfo info_;
  std::vector<std::byte> bytes_;
};

}  // namespace

std::unique_ptr<Recording> open_raw(ByteStream stream, const StreamFacts& stated) {
  if (!stated.format) {
    throw InputError(
        fmt::format("{}: bare samples do not state their format.\nGive input.format, or --format to "
                    "dechirp feed: one of {}.",
                    stream.name(), sample_format_names()));
  }
  return std::make_unique<RawRecording>(
      std::move(stream),
      RecordingInfo{*stated.format, stated.channels.value_or(1), stated.sample_rate_hz, stated.center_frequency_hz});
}

std::size_t whole_sample_bytes(std::size_t bytes, std::size_t sample_bytes, const std::string& name) {
  const std::size_t over = bytes % sample_bytes;
  if (over != 0) {
    spdlog::warn(
        "{}: ignoring a partial sample at the end ({} of {} bytes); the recording is cut short or has "
        "another format",
        name, over, sample_bytes);
  }
  return bytes - over;
}

}  // namespace dechirp
