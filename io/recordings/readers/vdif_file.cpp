#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "io/packets/vdif.hpp"
#include "io/recordings/readers/datagram_file.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kLeadBytes = packets::vdif::kLegacyHeaderBytes;

std::size_t frame_bytes_of(std::string_view header) {
  return 8 * std::size_t{field_at<std::uint32_t>(header, 8) & 0xffffffU};
}

/// The two words that a file's headers share: the frame's length, its values and its station, without the thread.
std::uint64_t layout_at(std::string_view bytes, std::size_t header) {
  constexpr std::uint64_t kThreadBits = 0x03ff0000'00000000;
  return field_at<std::uint64_t>(bytes, header + 8) & ~kThreadBits;
}

/// VDIF has no signature, but each header gives the distance to the next, which differs only in its counters.
bool are_headers_in_turn(std::string_view first, std::string_view second) {
  const auto word = [&](std::size_t at) { return field_at<std::uint32_t>(first, at); };
  const auto next = [&](std::size_t at) { return field_at<std::uint32_t>(second, at); };
  if (frame_bytes_of(first) < 40 || word(8) >> 29U > 1) return false;
  const bool counts_on = next(4) != word(4) || next(12) != word(12);
  const auto is_near = [&](std::size_t at) { return ((next(at) - word(at) + 1) & 0x3fffffffU) <= 2; };
  return layout_at(second, 0) == layout_at(first, 0) && counts_on && is_near(0) && is_near(4) && word(0) != word(8);
}

/// The first header that the next bears out, or else the start of the file. The view lasts as `peek`'s does.
std::string_view first_sound_header(ByteStream& stream) {
  const std::size_t stated = std::min(frame_bytes_of(stream.peek(kLeadBytes)), packets::kMaxFrameBytes);
  for (std::size_t reach = stated + packets::vdif::kHeaderBytes; reach <= 2 * packets::kMaxFrameBytes; reach *= 2) {
    const std::string_view start = stream.peek(reach);
    for (std::string_view rest = start; !rest.empty(); rest.remove_prefix(1)) {
      const std::size_t length = frame_bytes_of(rest);
      if (length < rest.size() && are_headers_in_turn(rest, rest.substr(length))) return rest;
    }
    if (start.size() < reach) break;
  }
  return stream.peek(packets::vdif::kHeaderBytes);
}

/// Frames of one length, one after another. After missing or stray bytes, it goes on from the next header.
class VdifFrames final : public DatagramFile {
 public:
  explicit VdifFrames(ByteStream& stream) : stream_(stream) {
    const std::string_view sound = first_sound_header(stream);
    const auto header = packets::vdif::read_header(std::as_bytes(std::span(sound)));
    if (!header || header->frame_bytes <= header->header_bytes || header->frame_bytes > packets::kMaxFrameBytes ||
        header->frame_bytes > stream.left().value_or(header->frame_bytes)) {
      refuse_file(stream.name(), "it does not start with a whole VDIF frame of up to 8 MiB");
    }
    frame_.resize(header->frame_bytes);
    layout_ = layout_at(sound, 0);
  }

  std::optional<StoredDatagram> next() override {
    const std::size_t length = distance_to_next_header();
    got_ = stream_.advance(length, frame_.data());
    if (got_ < length) return std::nullopt;
    const bool is_short = length < frame_.size();
    if (is_short && slips_++ == 0) first_slip_ = stream_.position();
    return StoredDatagram{.bytes = std::span(frame_).first(length), .is_cut_short = is_short};
  }

  [[nodiscard]] std::string damage() const override {
    std::vector<std::string> flaws;
    if (slips_ > 0) {
      flaws.push_back(
          fmt::format("bytes are missing or stray at {} place(s), the first before byte {}, and the last "
                      "frame read before each may hold wrong samples",
                      slips_, first_slip_));
    }
    if (got_ > 0)
      flaws.push_back(fmt::format("ignoring a partial frame at the end ({} of {} bytes)", got_, frame_.size()));
    return fmt::to_string(fmt::join(flaws, "; "));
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
  /// How often a header came out of step, and where in the file the first such one is.
  std::uint64_t slips_ = 0;
  std::uint64_t first_slip_ = 0;
};

}  // namespace

bool starts_as_vdif(ByteStream& stream) {
  const std::string first = stream.look_ahead(0, kLeadBytes);
  return are_headers_in_turn(first, stream.look_ahead(frame_bytes_of(first), kLeadBytes));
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
