#include <fmt/core.h>

#include <vector>

#include "io/packets/vdif.hpp"
#include "io/recordings/readers/datagram_file.hpp"

namespace dechirp {
namespace {

/// Frames of one length, one after another.
class VdifFrames final : public DatagramFile {
 public:
  explicit VdifFrames(ByteStream& stream) : stream_(stream) {
    const auto header = packets::vdif::read_header(std::as_bytes(std::span(stream.peek(packets::vdif::kHeaderBytes))));
    if (!header || header->frame_bytes <= header->header_bytes || header->frame_bytes > packets::kMaxFrameBytes ||
        header->frame_bytes > stream.left().value_or(header->frame_bytes)) {
      refuse_file(stream.name(), "it does not start with a whole VDIF frame of up to 8 MiB");
    }
    frame_.resize(header->frame_bytes);
  }

  std::optional<StoredDatagram> next() override {
    got_ = stream_.advance(frame_.size(), frame_.data());
    return got_ == frame_.size() ? std::optional(StoredDatagram{frame_}) : std::nullopt;
  }

  [[nodiscard]] std::string damage() const override {
    return got_ == 0 ? "" : fmt::format("ignoring a partial frame at the end ({} of {} bytes)", got_, frame_.size());
  }

 private:
  ByteStream& stream_;
  std::vector<std::byte> frame_;
  std::size_t got_ = 0;
};

}  // namespace

/// It has no signature, but each header gives the distance to the next, which differs only in its counters.
bool starts_as_vdif(ByteStream& stream) {
  constexpr std::size_t kBytes = packets::vdif::kLegacyHeaderBytes;
  constexpr std::uint32_t kThreadBits = 0x03ff0000;
  const std::string first = stream.look_ahead(0, kBytes);
  const auto word = [&](std::size_t at) { return field_at<std::uint32_t>(first, at); };
  const std::size_t frame_bytes = 8 * std::size_t{word(8) & 0xffffffU};
  if (frame_bytes < 40 || word(8) >> 29U > 1) return false;
  const std::string second = stream.look_ahead(frame_bytes, kBytes);
  const auto next = [&](std::size_t at) { return field_at<std::uint32_t>(second, at); };
  const bool counts_on = next(4) != word(4) || next(12) != word(12);
  const auto is_near = [&](std::size_t at) { return ((next(at) - word(at) + 1) & 0x3fffffffU) <= 2; };
  return next(8) == word(8) && ((next(12) ^ word(12)) & ~kThreadBits) == 0 && counts_on && is_near(0) && is_near(4) &&
         word(0) != word(8);
}

ContainerPtr open_vdif(ByteStream stream, const ReadOptions& options) {
  const auto open = [](ByteStream& file) -> std::unique_ptr<DatagramFile> {
    return std::make_unique<VdifFrames>(file);
  };
  // Frames whose values break the standard can still be read as raw packets.
  const bool is_raw = options.packets && options.packets->framing == PacketFraming::raw;
  return open_packets(std::move(stream), open, "VDIF", options, is_raw ? PacketFraming::raw : PacketFraming::vdif);
}

}  // namespace dechirp
