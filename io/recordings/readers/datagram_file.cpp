#include "io/recordings/readers/datagram_file.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "dechirp/error.hpp"
#include "io/packets/assembler.hpp"
#include "io/packets/vdif.hpp"

namespace dechirp {
namespace {

/// Of a pipe, for the survey.
constexpr std::size_t kMostKeptBytes = 32 << 20;

/// The start of a stream, which it keeps a copy of.
class KeepingSource final : public ByteSource {
 public:
  KeepingSource(ByteStream& stream, std::vector<std::byte>& kept) : stream_(stream), kept_(kept) {}

  std::size_t read(std::byte* into, std::size_t count) override {
    const std::size_t got = stream_.advance(std::min(count, kMostKeptBytes - kept_.size()), into);
    kept_.insert(kept_.end(), into, into + got);
    return got;
  }

 private:
  ByteStream& stream_;
  std::vector<std::byte>& kept_;
};

/// That copy, and then the rest of the stream.
class ReplayingSource final : public ByteSource {
 public:
  ReplayingSource(ByteStream stream, std::vector<std::byte> kept)
      : stream_(std::move(stream)), kept_(std::move(kept)) {}

  std::size_t read(std::byte* into, std::size_t count) override {
    const std::size_t copied = std::min(count, kept_.size() - replayed_);
    std::copy_n(kept_.data() + replayed_, copied, into);
    replayed_ += copied;
    return copied + stream_.advance(count - copied, into + copied);
  }

 private:
  ByteStream stream_;
  std::vector<std::byte> kept_;
  std::size_t replayed_ = 0;
};

/// Leaves `stream` at its start.
PacketSurvey survey_and_rewind(ByteStream& stream, OpenDatagrams open, const ReadOptions& options) {
  const std::string name = stream.name();
  if (stream.is_named_file()) {
    ByteStream again(name);
    return survey_packets(again, open, options);
  }
  const std::optional<std::uint64_t> size = stream.left();
  std::vector<std::byte> kept;
  ByteStream start(std::make_unique<KeepingSource>(stream, kept), name, std::nullopt);
  PacketSurvey survey = survey_packets(start, open, options);
  stream = ByteStream(std::make_unique<ReplayingSource>(std::move(stream), std::move(kept)), name, size);
  return survey;
}

/// Each block that the packets make is a segment.
class PacketContainer final : public Container {
 public:
  PacketContainer(ByteStream stream, OpenDatagrams open, PacketSurvey survey)
      : stream_(std::move(stream)),
        survey_(std::move(survey)),
        assembler_(survey_.stream, survey_.settings,
                   {[this](Block block) { blocks_.push_back(std::move(block)); },
                    [this](const std::string& cause) { note_rejection(cause); }}) {
    layout_ = survey_.layout;
    if (const auto size = stream_.left()) layout_.rows = std::llround(survey_.samples_per_byte * *size);
    file_ = open(stream_);
  }

  std::optional<Segment> next_segment() override {
    while (blocks_.empty() && file_) read_datagram();
    if (blocks_.empty()) return std::nullopt;
    block_ = std::move(blocks_.front());
    blocks_.pop_front();
    return Segment{block_.index.value(), survey_.has_times ? block_.time_ns : std::nullopt,
                   block_.center_frequency_hz ? block_.center_frequency_hz : survey_.center_frequency_hz};
  }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    count = std::min<std::uint64_t>(count, block_.samples.size());
    if (into != nullptr) std::copy_n(block_.samples.data(), count, into);
    block_.samples = block_.samples.subspan(count);
    return count;
  }

 private:
  void read_datagram() {
    const std::optional<StoredDatagram> datagram = file_->next();
    if (!datagram) return finish();
    if (datagram->port != survey_.port) {
      ++to_other_ports_;
    } else if (datagram->is_refused(survey_.settings)) {
      ++refused_;
    } else if (datagram->is_cut_short) {
      ++cut_short_;
      assembler_.on_malformed("the file has only a part of it");
    } else {
      check_second(datagram->bytes);
      assembler_.add(
          {.bytes = datagram->bytes, .sender = datagram->sender.value_or(UdpAddress{}), .heard = datagram->heard});
    }
  }

  void check_second(packets::Bytes datagram) const {
    if (!survey_.only_second) return;
    std::size_t skipped = 0;
    const auto header = packets::vdif::read_header(packets::vdif::frame_in(datagram, skipped));
    if (!header || header->is_invalid || header->gps_s == survey_.only_second) return;
    refuse_file(layout_.name, "its packets do not state their sample rate.\nGive --rate");
  }

  /// The first that is malformed, and the first that is refused.
  void note_rejection(const std::string& cause) {
    const PacketCounts& counts = assembler_.counts();
    const int kinds = (counts.malformed > 0 ? 1 : 0) + (counts.refused > 0 ? 1 : 0);
    if (std::exchange(kinds_noted_, kinds) != kinds) spdlog::warn("{}: skipping a packet: {}", layout_.name, cause);
  }

  void finish() {
    assembler_.flush();
    assembler_.cut_block();
    if (const std::string damage = file_->damage(); !damage.empty()) spdlog::warn("{}: {}", layout_.name, damage);
    file_.reset();
    PacketCounts counts = assembler_.counts();
    counts.received += refused_ + cut_short_;
    counts.refused += refused_;
    std::vector<std::string> figures;
    for (const PacketCounterName& counter : kPacketCounters) {
      if (counts.*counter.member > 0) figures.push_back(fmt::format("{} {}", counts.*counter.member, counter.name));
    }
    if (to_other_ports_ > 0) figures.push_back(fmt::format("{} to other ports", to_other_ports_));
    const std::string& text = layout_.notes.emplace_back("packets", fmt::to_string(fmt::join(figures, ", "))).second;
    if (counts.lost + counts.late + counts.repeated + counts.malformed + counts.invalid + counts.refused +
            to_other_ports_ >
        0)
      spdlog::warn("{}: packets: {}", layout_.name, text);
  }

  ByteStream stream_;
  PacketSurvey survey_;
  std::deque<Block> blocks_;
  packets::Assembler assembler_;
  /// Null after the end.
  std::unique_ptr<DatagramFile> file_;
  /// What is left of the segment.
  Block block_;
  std::uint64_t to_other_ports_ = 0;
  std::uint64_t refused_ = 0;
  std::uint64_t cut_short_ = 0;
  int kinds_noted_ = 0;
};

}  // namespace

ContainerPtr open_packets(ByteStream stream, OpenDatagrams open, const std::string& kind, ReadOptions options,
                          std::optional<PacketFraming> framing) {
  if (!options.packets) options.packets = options.claims.packets;
  if (framing) options.packets->framing = framing;
  PacketSurvey survey = survey_and_rewind(stream, open, options);
  survey.stream.center_frequency_hz = survey.center_frequency_hz.value_or(0);
  survey.layout.name = stream.name();
  survey.layout.kind = kind;
  if (!framing) {
    const char* const name = kPacketFramingNames.at(static_cast<std::size_t>(survey.settings.framing.value()));
    survey.layout.notes.emplace(survey.layout.notes.begin(), "framing",
                                fmt::format("{}, to port {}", name, survey.port));
  }
  return std::make_unique<PacketContainer>(std::move(stream), open, std::move(survey));
}

}  // namespace dechirp
