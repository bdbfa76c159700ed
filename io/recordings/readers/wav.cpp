#include <spdlog/spdlog.h>

#include <algorithm>
#include <cctype>
#include <limits>
#include <utility>

#include "io/recordings/readers/auxi.hpp"
#include "io/recordings/readers/kiwi.hpp"
#include "io/recordings/readers/readers.hpp"
#include "signal/block.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kRiffHeaderBytes = 12;
constexpr std::size_t kChunkHeaderBytes = 8;
/// How much is read of a chunk that is not samples.
constexpr std::size_t kMaxChunkBytes = 64 << 10;
constexpr int kMaxChunks = 1024;
constexpr std::uint16_t kIntegerTag = 1;
constexpr std::uint16_t kFloatTag = 3;
constexpr std::uint16_t kExtensibleTag = 0xFFFE;
constexpr std::uint32_t kUnknownChunkSize = 0xFFFFFFFF;

struct WavHeader {
  bool is_rf64 = false;
  StoredType type{};
  std::uint32_t channels = 0;
  std::uint32_t sample_rate_hz = 0;
  /// Both as declared, which a crashed or streaming writer leaves wrong.
  std::uint64_t file_end = 0;
  std::uint64_t data_bytes = 0;
  std::string auxi{};
  std::string rcvr{};
  std::string kiwi{};
};

void read_fmt_chunk(const std::string& name, std::string_view chunk, WavHeader& header) {
  auto tag = field_at<std::uint16_t>(chunk, 0);
  if (tag == kExtensibleTag) tag = field_at<std::uint16_t>(chunk, 24);
  const auto frame_bytes = field_at<std::uint16_t>(chunk, 12);
  const auto bits = field_at<std::uint16_t>(chunk, 14);
  if (!(tag == kIntegerTag && bits >= 8 && bits <= 32) && !(tag == kFloatTag && (bits == 32 || bits == 64))) {
    refuse_file(name,
                fmt::format("WAV encoding {} with {} bits is not supported.\nConvert it to PCM or float", tag, bits));
  }
  header.channels = field_at<std::uint16_t>(chunk, 2);
  header.sample_rate_hz = field_at<std::uint32_t>(chunk, 4);
  header.type = {bits == 8 ? StoredType::Kind::offset_integer : StoredType::Kind::integer, (bits + 7U) / 8};
  if (tag == kFloatTag) header.type.kind = StoredType::Kind::floating;
  if (bits == 24 && frame_bytes == 4 * header.channels) header.type = {.bytes = 4, .padding_bytes = 1};
  if (header.channels == 0 || frame_bytes != header.channels * header.type.bytes) {
    refuse_file(name, fmt::format("the WAV header is damaged: {} channels of {} bits do not make {} bytes",
                                  header.channels, bits, frame_bytes));
  }
}

/// Leaves `stream` at the first sample.
WavHeader read_wav_header(ByteStream& stream) {
  const std::uint64_t origin = stream.position();
  const std::string start = stream.take(kRiffHeaderBytes);
  if (start.starts_with("RIFX"))
    refuse_file(stream.name(), "big-endian WAV is not supported.\nConvert it to ordinary WAV");
  WavHeader header{.is_rf64 = !start.starts_with("RIFF"),
                   .file_end = origin + field_at<std::uint32_t>(start, 4) + kChunkHeaderBytes};
  std::uint64_t long_data_bytes = 0;
  for (int chunks = 0; chunks < kMaxChunks; ++chunks) {
    const std::string chunk = stream.take(kChunkHeaderBytes);
    if (chunk.size() < kChunkHeaderBytes) refuse_file(stream.name(), "the WAV file ends before its data chunk");
    const std::uint64_t size = field_at<std::uint32_t>(chunk, 4);
    if (chunk.starts_with("data")) {
      if (header.channels == 0) refuse_file(stream.name(), "the WAV file has no fmt chunk before its data chunk");
      header.data_bytes = size == kUnknownChunkSize ? long_data_bytes : size;
      return header;
    }
    const std::string_view body = stream.peek(std::min(size, kMaxChunkBytes));
    if (chunk.starts_with("fmt ")) read_fmt_chunk(stream.name(), body, header);
    if (chunk.starts_with("auxi")) header.auxi = body;
    if (chunk.starts_with("rcvr")) header.rcvr = body;
    if (chunk.starts_with("kiwi")) header.kiwi = body;
    if (chunk.starts_with("ds64")) {
      header.file_end = origin + field_at<std::uint64_t>(body, 0) + kChunkHeaderBytes;
      long_data_bytes = field_at<std::uint64_t>(body, 8);
    }
    stream.advance(size + size % 2);
  }
  refuse_file(stream.name(), fmt::format("the WAV file has no data chunk among its first {} chunks", kMaxChunks));
}

/// An "auxi" chunk among those that follow `data_bytes` of samples.
std::string trailing_auxi(ByteStream& stream, std::uint64_t data_bytes) {
  std::uint64_t distance = data_bytes + data_bytes % 2;
  for (int chunks = 0; chunks < kMaxChunks; ++chunks) {
    const std::string chunk = stream.look_ahead(distance, kChunkHeaderBytes);
    if (chunk.size() < kChunkHeaderBytes) break;
    const std::uint64_t size = field_at<std::uint32_t>(chunk, 4);
    distance += kChunkHeaderBytes;
    if (chunk.starts_with("auxi")) return stream.look_ahead(distance, std::min(size, kMaxChunkBytes));
    distance += size + size % 2;
  }
  return {};
}

/// Of 24 bits in 32, the standard fills the high bytes and ALSA the low ones.
bool fills_high_bytes(std::string_view samples) {
  bool any_signal = false;
  for (std::size_t at = 0; at + 4 <= samples.size(); at += 4) {
    if (samples[at] != 0) return false;
    any_signal |= field_at<std::uint32_t>(samples, at) != 0;
  }
  return any_signal;
}

/// The samples are those of every data chunk. A segment runs on through them, unless one has a time of its own.
class Wav final : public Container {
 public:
  Wav(ByteStream stream, const StreamClaims& claims)
      : stream_(std::move(stream)), header_(read_wav_header(stream_)), left_(header_.data_bytes) {
    if (stream_.peek(1).empty()) refuse_file(stream_.name(), "it holds no samples");
    const std::optional<SampleFormat> claimed = claims.settle(&StreamFacts::format);
    const bool is_complex = header_.channels % 2 == 0 && (claimed ? claimed->is_complex : header_.channels == 2);
    layout_ = {.name = stream_.name(),
               .kind = header_.is_rf64 ? "RF64" : "WAV",
               .type = header_.type,
               .is_complex = is_complex,
               .channels = header_.channels / (is_complex ? 2 : 1)};
    if (header_.type.padding_bytes > 0 && fills_high_bytes(stream_.peek(kMaxChunkBytes)))
      layout_.type.padding_bytes = 0;
    if (header_.sample_rate_hz > 0) layout_.sample_rate_hz = header_.sample_rate_hz;
    layout_.count_rows(stream_);
    if (stream_.is_named_file() && header_.kiwi.empty()) layout_.header_bytes = stream_.position();

    if (header_.auxi.empty()) header_.auxi = trailing_auxi(stream_, header_.data_bytes);
    first_ = read_auxi(header_.auxi, header_.rcvr, stream_.name());
    clock_.emplace(layout_, first_->time_ns);
    if (const auto time_ns = clock_->place(0, header_.kiwi).time_ns) first_->time_ns = time_ns;
  }

  std::optional<Segment> next_segment() override {
    if (first_) return std::exchange(first_, std::nullopt);
    if (stage_ == Stage::ended) return std::nullopt;
    Segment segment{std::min<std::int64_t>(index_ + std::exchange(done_, 0) / layout_.row_bytes(), kMaxIndex)};
    if (stage_ == Stage::at_stamp) segment = clock_->place(segment.index, header_.kiwi);
    if (stage_ == Stage::at_file) segment.center_frequency_hz = enter_joined_file();
    index_ = segment.index;
    stage_ = Stage::declared;
    return segment;
  }

  std::uint64_t advance(std::uint64_t count, std::byte* into) override {
    std::uint64_t got = 0;
    while (got < count && (stage_ == Stage::declared || stage_ == Stage::undeclared)) {
      const std::uint64_t more = stream_.advance(std::min(count - got, left_), into != nullptr ? into + got : nullptr);
      got += more;
      left_ -= more;
      if (got < count) stage_ = left_ == 0 ? leave_data_chunk() : end_early();
    }
    done_ += got;
    return got;
  }

 private:
  enum class Stage : std::uint8_t { declared, undeclared, at_stamp, at_file, ended };

  [[nodiscard]] Stage end_early() const {
    if (stage_ == Stage::declared) {
      spdlog::warn("{}: cut short: the WAV header declares {} bytes of samples, and there are {}", stream_.name(),
                   header_.data_bytes, header_.data_bytes - left_);
    }
    return Stage::ended;
  }

  /// Whether a chunk, another file or the end of this one lies `distance` bytes on.
  bool is_boundary(std::size_t distance) {
    std::string_view next = stream_.peek(distance + kChunkHeaderBytes);
    if (next.size() <= distance) return true;
    next.remove_prefix(distance);
    // Programs append these without mending the file's size.
    for (const std::string_view tag : {"data", "kiwi", "LIST", "auxi", "id3 ", "ID3", "TAG", "RIFF", "RF64"}) {
      if (next.starts_with(tag)) return true;
    }
    const auto is_id_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == ' ' || c == '_'; };
    return next.size() == kChunkHeaderBytes && std::all_of(next.begin(), next.begin() + 4, is_id_letter) &&
           stream_.position() + kChunkHeaderBytes + field_at<std::uint32_t>(next, 4) <= header_.file_end;
  }

  /// Some writers leave out the byte that pads a chunk of odd size.
  bool reach_boundary(std::uint64_t chunk_bytes) {
    if (chunk_bytes % 2 == 0 || !is_boundary(1)) return is_boundary(0);
    stream_.advance(1);
    return true;
  }

  Stage leave_data_chunk() {
    if (!reach_boundary(header_.data_bytes)) {
      spdlog::warn("{}: the WAV header declares {} bytes of samples, but more follow; reading to the end",
                   stream_.name(), header_.data_bytes);
      left_ = std::numeric_limits<std::uint64_t>::max();
      return Stage::undeclared;
    }
    header_.kiwi.clear();
    while (!starts_as_wav(stream_)) {
      const std::string chunk = stream_.take(kChunkHeaderBytes);
      if (chunk.empty() || chunk.starts_with("ID3") || chunk.starts_with("TAG")) return Stage::ended;
      const std::uint64_t size = field_at<std::uint32_t>(chunk, 4);
      if (chunk.starts_with("data")) {
        left_ = header_.data_bytes = size;
        return header_.kiwi.empty() ? Stage::declared : Stage::at_stamp;
      }
      if (chunk.starts_with("kiwi")) header_.kiwi = stream_.peek(std::min(size, kMaxChunkBytes));
      if (stream_.advance(size) < size || !reach_boundary(size)) {
        spdlog::warn("{}: it is cut short or damaged at byte {}; nothing after that is read", stream_.name(),
                     stream_.position());
        return Stage::ended;
      }
    }
    return Stage::at_file;
  }

  /// Returns its centre frequency.
  std::optional<double> enter_joined_file() {
    const std::uint64_t start = stream_.position();
    const WavHeader before = std::exchange(header_, read_wav_header(stream_));
    if (header_.type != before.type || header_.channels != before.channels ||
        header_.sample_rate_hz != before.sample_rate_hz) {
      refuse_file(stream_.name(),
                  fmt::format("a WAV file of another format or rate starts at byte {}.\nSplit it there", start));
    }
    spdlog::warn("{}: another WAV file starts at byte {}; taking its samples to follow on", stream_.name(), start);
    left_ = header_.data_bytes;
    return read_auxi(header_.auxi, header_.rcvr, fmt::format("byte {}", start)).center_frequency_hz;
  }

  ByteStream stream_;
  /// Its `data_bytes` and `kiwi` are those of the latest data chunk.
  WavHeader header_;
  std::optional<KiwiClock> clock_;
  std::optional<Segment> first_;
  Stage stage_ = Stage::declared;
  /// Of the data chunk, in bytes.
  std::uint64_t left_;
  /// Where the segment starts, and how many of its bytes have been passed.
  std::int64_t index_ = 0;
  std::uint64_t done_ = 0;
};

}  // namespace

bool starts_as_wav(ByteStream& stream) {
  const std::string_view start = stream.peek(kRiffHeaderBytes);
  const std::string_view id = start.substr(0, 4);
  return start.size() == kRiffHeaderBytes && start.ends_with("WAVE") &&
         (id == "RIFF" || id == "RF64" || id == "BW64" || id == "RIFX");
}

ContainerPtr open_wav(ByteStream stream, const ReadOptions& options) {
  return std::make_unique<Wav>(std::move(stream), options.claims);
}

}  // namespace dechirp
