#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "dechirp/error.hpp"
#include "io/recordings/readers/guppi_block.hpp"
#include "io/recordings/readers/guppi_counter.hpp"
#include "io/recordings/readers/packed.hpp"
#include "io/recordings/readers/readers.hpp"
#include "io/recordings/utc.hpp"
#include "signal/block.hpp"

namespace dechirp {
namespace {

/// The name that comes `step` files after STEM.NNNN.raw, if there is such a file.
std::optional<std::string> later_guppi_file(const std::string& path, int step = 1) {
  constexpr std::size_t kEndingLength = std::string_view(".0000.raw").size();
  if (path.size() < kEndingLength || !path.ends_with(".raw")) return std::nullopt;
  const std::size_t dot = path.size() - kEndingLength;
  if (path[dot] != '.' || path.find_first_not_of("0123456789", dot + 1) != dot + 5) return std::nullopt;
  const std::string later = fmt::format("{}.{:04}.raw", path.substr(0, dot), std::stoi(path.substr(dot + 1, 4)) + step);
  return is_file(later) ? std::optional(later) : std::nullopt;
}

/// The PKTIDX of a few blocks, from the file before if there is one, since a last file may have just one block.
/// A pipe cannot be looked into.
std::vector<std::int64_t> some_guppi_packets(const ByteStream& first) {
  constexpr std::size_t kEnoughBlocks = 16;
  std::vector<std::int64_t> packets;
  if (!first.is_named_file()) return packets;
  try {
    for (std::optional<std::string> file = later_guppi_file(first.name(), -1).value_or(first.name());
         file && packets.size() < kEnoughBlocks; file = later_guppi_file(*file)) {
      ByteStream stream(*file);
      for (auto header = take_guppi_header(stream); header && packets.size() < kEnoughBlocks;
           header = take_guppi_header(stream)) {
        packets.push_back(GuppiCounter::packet_of(*header));
        stream.advance(header->shape.block_bytes);
        skip_guppi_padding(stream, *header);
      }
    }
  } catch (const InputError&) {
    // Damage is reported when the samples before it have been read.
    return packets;
  }
  return packets;
}

GuppiHeader first_guppi_header(ByteStream& stream) {
  std::optional<GuppiHeader> header = take_guppi_header(stream);
  if (!header) refuse_file(stream.name(), "cut short: it ends inside its first GUPPI header");
  return std::move(*header);
}

/// Each block is a segment. Its last OVERLAP samples repeat in the next, so they are held back, and make a segment of
/// their own only where no next block follows on.
class Guppi final : public Container {
 public:
  Guppi(ByteStream stream, const ReadOptions& options)
      : stream_(std::move(stream)),
        header_(first_guppi_header(stream_)),
        shape_(header_.shape),
        packets_(header_, some_guppi_packets(stream_)) {
    channel_ = choose_frequency_channel(stream_.name(), shape_.channels, options);
    describe();
    if (stored_bytes(shape_.overlap) > kMaxOverlapBytes) header_.cards.reject("OVERLAP", "at most 256 MiB");
    enter_block();
    if (const std::size_t least = std::max<std::size_t>(stored_bytes(1), 1); samples().peek(least).size() < least) {
      const std::string wanted = takes_all() ? "its last channel" : fmt::format("channel {}", channel_);
      refuse_file(stream_.name(), fmt::format("{}, and so no samples of {}", cut_short(), wanted));
    }
    waiting_ = Segment{0, start_time_ns(), center_hz()};
  }

  std::optional<Segment> next_segment() override {
    body_left_ = 0;
    if (!waiting_ && !ended_) {
      const std::int64_t tail_index = index_ + shape_.step_samples();
      tail_ = samples().take(stored_bytes(shape_.overlap));
      waiting_ = next_block();
      ended_ = !waiting_;
      if (!tail_.empty() && (ended_ || index_ != tail_index)) {
        tail_left_ = tail_.size();
        return Segment{std::min(tail_index, kMaxIndex)};
      }
    }
    if (waiting_) body_left_ = stored_bytes(shape_.step_samples());
    return std::exchange(waiting_, std::nullopt);
  }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    if (tail_left_ > 0) {
      count = std::min(count, tail_left_);
      if (into != nullptr) std::memcpy(into, &tail_[tail_.size() - tail_left_], count);
      tail_left_ -= count;
      return count;
    }
    const std::uint64_t got = samples().advance(std::min(count, body_left_), into);
    body_left_ -= got;
    return got;
  }

 private:
  static constexpr std::uint64_t kMaxOverlapBytes = 256 << 20;
  static constexpr std::uint64_t kMaxHeldBlockBytes = std::uint64_t{1} << 31U;
  static constexpr int kMostMissingFiles = 16;

  [[nodiscard]] bool takes_all() const { return channel_ == kAllChannels; }
  ByteStream& samples() { return by_time_ ? *by_time_ : stream_; }

  [[nodiscard]] std::uint64_t stored_bytes(std::int64_t rows) const {
    return shape_.bytes_of(rows * (takes_all() ? shape_.channels : layout_.row_channels));
  }

  void describe() {
    const Keywords& cards = header_.cards;
    const std::uint32_t antennas = cards.whole("NANTS", 1, shape_.channels, 1);
    if (shape_.channels % antennas != 0) cards.reject("NANTS", "a divisor of OBSNCHAN");
    band_channels_ = shape_.channels / antennas;
    const std::optional<double> stated_hz = cards.megahertz("CHAN_BW");
    channel_hz_ = shape_.bandwidth_hz ? *shape_.bandwidth_hz / band_channels_ : stated_hz.value_or(0);
    if (stated_hz && std::abs(*stated_hz - channel_hz_) > 1e-4 * std::abs(channel_hz_)) {
      spdlog::warn("{}: CHAN_BW gives channels of {} Hz, but OBSBW gives {}; using OBSBW", stream_.name(), *stated_hz,
                   channel_hz_);
    }
    layout_ = {
        .name = stream_.name(),
        .kind = "GUPPI raw",
        .type = {.bytes = (shape_.bits + 7) / 8},
        .is_complex = shape_.is_complex,
        .channels = shape_.polarizations,
        .row_channels = shape_.time_major ? shape_.channels : 1,
        .row_channel = shape_.time_major ? channel_ : 0,
        .sample_rate_hz = sampling_rate_hz(cards, "TBIN", 1, std::abs(channel_hz_) * (shape_.is_complex ? 1 : 2)),
        .has_channels = true,
        .values_per_byte = shape_.bits < 8 ? 8 / shape_.bits : 1};
    if (channel_hz_ != 0) layout_.lower_sideband = channel_hz_ < 0;
    if (takes_all()) {
      take_whole_band(cards.megahertz("OBSFREQ").value_or(0), channel_hz_ * band_channels_, band_channels_, layout_);
      layout_.channels *= antennas;
      if (shape_.block_bytes > kMaxHeldBlockBytes) cards.reject("BLOCSIZE", "at most 2 GiB for all channels together");
    }
    layout_.observation = observation_in(cards, "SRC_NAME", "TELESCOP", "RA_STR", "DEC_STR");
    cards.note({"SRC_NAME", "TELESCOP", "BACKEND", "OBSNCHAN", "NANTS", "OVERLAP"}, layout_);
    if (const auto left = stream_.left()) {
      std::uint64_t bytes = stream_.position() + *left;
      int files = 1;
      for (auto file = later_guppi_file(stream_.name()); file; file = later_guppi_file(*file), ++files) {
        bytes += std::filesystem::file_size(*file);
      }
      const double blocks = static_cast<double>(bytes) / static_cast<double>(stream_.position() + shape_.block_bytes);
      layout_.rows = static_cast<std::uint64_t>(blocks * shape_.step_samples()) + shape_.overlap;
      layout_.notes.emplace_back("files", std::to_string(files));
    }
  }

  [[nodiscard]] std::optional<double> center_hz() const {
    const std::optional<double> middle_hz = header_.cards.megahertz("OBSFREQ");
    if (!middle_hz || takes_all()) return middle_hz;
    if (channel_hz_ == 0 && band_channels_ > 1) header_.cards.reject("OBSBW", "a bandwidth in MHz");
    if (!shape_.is_complex) return *middle_hz - channel_hz_ / 2;
    return channel_center_hz(*middle_hz, channel_hz_ * band_channels_, channel_ % band_channels_, band_channels_);
  }

  [[nodiscard]] std::optional<std::int64_t> start_time_ns() const {
    const Keywords& cards = header_.cards;
    const std::optional<double> day = cards.number("STT_IMJD");
    if (!day) return std::nullopt;
    std::optional<std::int64_t> time_ns;
    if (const auto blocks = packets_.blocks_into_scan(header_); blocks && layout_.sample_rate_hz) {
      const auto scan_ns = seconds_after(mjd_to_ns(*day), cards.number("STT_SMJD").value_or(0));
      time_ns = seconds_after(
          scan_ns, cards.number("STT_OFFS").value_or(0) + *blocks * shape_.step_samples() / *layout_.sample_rate_hz);
    }
    if (!time_ns) spdlog::warn("{}: cannot tell the time from STT_IMJD, PKTIDX and PKTSIZE", stream_.name());
    return time_ns;
  }

  /// Goes from the end of a header to the chosen channel.
  void enter_block() {
    block_start_ = stream_.position();
    by_time_.reset();
    if (shape_.time_major) return;
    if (takes_all()) {
      by_time_ = guppi_block_by_time(stream_, shape_);
    } else {
      stream_.advance(shape_.block_bytes / shape_.channels * channel_);
    }
  }

  /// Moves to the end of the block, or of the file if that comes first.
  bool finish_block() {
    stream_.advance(block_start_ + shape_.block_bytes - stream_.position());
    return stream_.position() == block_start_ + shape_.block_bytes;
  }

  std::string cut_short() {
    finish_block();
    return fmt::format("cut short: its last block has {} of {} bytes", stream_.position() - block_start_,
                       shape_.block_bytes);
  }

  std::optional<GuppiHeader> next_header() {
    if (!finish_block()) spdlog::warn("{}: {}", stream_.name(), cut_short());
    skip_guppi_padding(stream_, header_);
    while (true) {
      if (!stream_.peek(1).empty()) {
        if (auto header = take_guppi_header(stream_)) return header;
        spdlog::warn("{}: cut short: it ends inside a header", stream_.name());
      }
      std::optional<std::string> file = later_guppi_file(stream_.name());
      for (int step = 2; !file && step <= kMostMissingFiles + 1; ++step) {
        file = later_guppi_file(stream_.name(), step);
        if (file) spdlog::warn("{}: the next file is missing; going on with {}", stream_.name(), *file);
      }
      if (!file) return std::nullopt;
      stream_ = ByteStream(*file);
    }
  }

  std::optional<Segment> next_block() {
    std::optional<GuppiHeader> header = next_header();
    if (!header) return std::nullopt;
    header_ = std::move(*header);
    if (header_.shape != shape_) {
      refuse_file(stream_.name(), fmt::format("the header that ends at byte {} changes the size, layout or rate of the "
                                              "blocks.\nSplit the recording there",
                                              stream_.position()));
    }
    const std::int64_t assumed_step = packets_.per_block();
    const std::int64_t blocks = packets_.step_to(header_);
    if (blocks > (kMaxIndex - index_) / shape_.step_samples()) header_.cards.reject("PKTIDX", "near the one before");
    if (blocks > 1)
      spdlog::warn("{}: {} block(s) are missing before byte {}", stream_.name(), blocks - 1, stream_.position());
    if (header_.cards.number("NDROP").value_or(0) > 0 && !std::exchange(warned_of_drops_, true)) {
      spdlog::warn("{}: NDROP says that the recorder lost packets inside some blocks", stream_.name());
    }
    index_ += blocks * shape_.step_samples();
    enter_block();
    // Only now has a pipe shown the step, on which the time into the scan rests.
    const bool is_redated = packets_.per_block() != assumed_step && packets_.blocks_into_scan(header_) != blocks;
    const std::optional<std::int64_t> time_ns = is_redated ? start_time_ns() : std::nullopt;
    if (time_ns && assumed_step > 0)
      spdlog::warn("{}: PKTSIZE has misdated its first block; the rest are right", stream_.name());
    return Segment{index_, time_ns, center_hz()};
  }

  ByteStream stream_;
  GuppiHeader header_;
  GuppiShape shape_;
  GuppiCounter packets_;
  std::uint32_t channel_ = 0;
  /// Of one antenna.
  std::uint32_t band_channels_ = 1;
  double channel_hz_ = 0;

  /// Of the block whose header was read last: where its samples start in the file, and in the stream.
  std::uint64_t block_start_ = 0;
  std::int64_t index_ = 0;
  /// Its samples, where all channels are read and each has a stretch of its own.
  std::optional<ByteStream> by_time_;
  /// That block's segment, until it is given out.
  std::optional<Segment> waiting_;
  std::uint64_t body_left_ = 0;
  std::string tail_;
  std::uint64_t tail_left_ = 0;
  bool ended_ = false;
  bool warned_of_drops_ = false;
};

}  // namespace

ContainerPtr open_guppi(ByteStream stream, const ReadOptions& options) {
  auto guppi = std::make_unique<Guppi>(std::move(stream), options);
  const Coding coding = guppi->layout().values_per_byte == 4 ? Coding::descending : Coding::twos_complement;
  return unpacked(std::move(guppi), coding);
}

}  // namespace dechirp
