#include <fmt/core.h>

#include <vector>

#include "io/packets/vdif.hpp"
#include "io/recordings/readers/datagram_file.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kLeadBytes = packets::vdif::kLegacyHeaderBytes;

/// The two words that a file's headers share: the frame's length, its values and its station, without the thread.
std::uint64_t layout_at(std::string_view bytes, std::size_t header) {
  constexpr std::uint64_t kThreadBits = 0x03ff0000'00000000;
  return field_at<std::uint64_t>(bytes, header + 8) & ~kThreadBits;
}

/// Frames of one length, one after another. After missing or stray bytes, it goes on from the next header.
class VdifFrames final : public DatagramFile {
 public:
  explicit VdifFrames(ByteStream& stream) : stream_(stream) {
    const auto header = packets::vdif::read_header(std::as_bytes(std::span(stream.peek(packets::vdif::kHeaderBytes))));
    if (!header || header->frame_bytes <= header->header_bytes || header->frame_bytes > packets::kMaxFrameBytes ||
        header->frame_bytes > stream.left().value_or(header->frame_bytes)) {
      refuse_file(stream.name(), "it does not start with a whole VDIF frame of up to 8 MiB");
    }
    frame_.resize(header->frame_bytes);
    layout_ = layout_at(stream.peek(kLeadBytes), 0);
  }

  std::optional<StoredDatagram> next() override {
    const std::size_t length = distance_to_next_header();
    got_ = stream_.advance(length, frame_.data());
    if (got_ < length) return std::nullopt;
    return StoredDatagram{.bytes = std::span(frame_).first(length), .is_cut_short = length < frame_.size()};
  }

  [[nodiscard]] std::string damage() const override {
    return got_ == 0 ? "" : fmt::format("ignoring a partial frame at the end ({} of {} bytes)", got_, frame_.size());
  }

 private:
  /// A frame's length, unless no header is there and one comes sooner.
  std::size_t distance_to_next_header() {
    const std::string_view ahead = stream_.peek(frame_.size() + kLeadBytes);
    if (layout_at(ahead, frame_.size()) == layout_) return frame_.size();
    for (std::size_t at = 1; at < frame_.size(); ++at) {
      if (layout_at(ahead, at) == layout_) return at;
    }
    return frame_.size();
  }

  ByteStream& stream_;
  std::uint64_t layout_ = 0;
  std::vector<std::byte> frame_;
  std::size_t got_ = 0;
};

}  // namespace

/// It has no signature, but each header gives the distance to the next, which differs only in its counters.
bool starts_as_vdif(ByteStream& stream) {
  const std::string first = stream.look_ahead(0, kLeadBytes);
  const auto word = [&](std::size_t at) { return field_at<std::uint32_t>(first, at); };
  const std::size_t frame_bytes = 8 * std::size_t{word(8) & 0xffffffU};
  if (frame_bytes < 40 || word(8) >> 29U > 1) return false;
  const std::string second = stream.look_ahead(frame_bytes, kLeadBytes);
  const auto next = [&](std::size_t at) { return field_at<std::uint32_t>(second, at); };
  const bool counts_on = next(4) != word(4) || next(12) != word(12);
  const auto is_near = [&](std::size_t at) { return ((next(at) - word(at) + 1) & 0x3fffffffU) <= 2; };
  return layout_at(second, 0) == layout_at(first, 0) && counts_on && is_near(0) && is_near(4) && word(0) != word(8);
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
