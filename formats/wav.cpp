#include "formats/wav.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <utility>
#include <vector>

#include "formats/raw.hpp"
#include "signal/error.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kFileHeaderBytes = 12;
constexpr std::size_t kChunkHeaderBytes = 8;
/// Enough for the longest "fmt " chunk and for the sizes in "ds64".
constexpr std::size_t kDescriptionBytes = 40;
constexpr std::uint16_t kIntegerTag = 1;
constexpr std::uint16_t kFloatTag = 3;
constexpr std::uint16_t kExtensibleTag = 0xFFFE;
constexpr std::uint32_t kUnknownSize = 0xFFFFFFFF;

/// A little-endian field, which is 0 if `bytes` ends before it does.
template <class T>
T field(std::string_view bytes, std::size_t offset) {
  T value = 0;
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

struct WavHeader {
  bool is_float = false;
  std::uint32_t channels = 0;
  std::uint32_t sample_rate_hz = 0;
  /// Of one channel's value.
  std::size_t value_bytes = 0;
  /// Both as declared, which a crashed or streaming writer leaves wrong.
  std::uint64_t file_bytes = 0;
  std::uint64_t data_bytes = 0;

  /// Nothing if the wire has no such type.
  [[nodiscard]] std::optional<Component> component() const {
    if (is_float) return value_bytes == 4 ? std::optional(Component::f32) : std::nullopt;
    if (value_bytes > 2) return std::nullopt;
    return value_bytes == 1 ? Component::u8 : Component::i16;
  }
};

[[noreturn]] void refuse(const ByteStream& stream, std::string_view why) {
  throw InputError(fmt::format("{}: {}.", stream.name(), why));
}

void read_description(const ByteStream& stream, std::string_view chunk, WavHeader& header) {
  auto tag = field<std::uint16_t>(chunk, 0);
  if (tag == kExtensibleTag) tag = field<std::uint16_t>(chunk, 24);
  const auto frame_bytes = field<std::uint16_t>(chunk, 12);
  const auto bits = field<std::uint16_t>(chunk, 14);
  header.is_float = tag == kFloatTag;
  header.channels = field<std::uint16_t>(chunk, 2);
  header.sample_rate_hz = field<std::uint32_t>(chunk, 4);
  header.value_bytes = (bits + 7) / 8;
  if (!(tag == kIntegerTag && bits >= 8 && bits <= 32) && !(header.is_float && (bits == 32 || bits == 64))) {
    refuse(stream,
           fmt::format("WAV encoding {} with {} bits is not supported.\nConvert it to PCM or float", tag, bits));
  }
  if (header.channels == 0 || frame_bytes != header.channels * header.value_bytes) {
    refuse(stream, fmt::format("the WAV header is damaged: {} channels of {} bits do not make {} bytes",
                               header.channels, bits, frame_bytes));
  }
}

/// Leaves `stream` at the first sample.
WavHeader read_header(ByteStream& stream) {
  const std::string start = stream.take(kFileHeaderBytes);
  if (start.starts_with("RIFX")) refuse(stream, "big-endian WAV is not supported.\nConvert it to ordinary WAV");
  WavHeader header{.file_bytes = field<std::uint32_t>(start, 4) + kChunkHeaderBytes};
  std::optional<std::uint64_t> long_data_bytes;
  while (true) {
    const std::string chunk = stream.take(kChunkHeaderBytes);
    if (chunk.size() < kChunkHeaderBytes) refuse(stream, "the WAV file ends before its data chunk");
    const std::uint64_t size = field<std::uint32_t>(chunk, 4);
    if (chunk.starts_with("data")) {
      if (header.channels == 0) refuse(stream, "the WAV file has no fmt chunk before its data chunk");
      header.data_bytes = size == kUnknownSize ? long_data_bytes.value_or(0) : size;
      return header;
    }
    const std::string_view body = stream.peek(std::min<std::uint64_t>(size, kDescriptionBytes));
    if (chunk.starts_with("fmt ")) read_description(stream, body, header);
    if (chunk.starts_with("ds64")) {
      header.file_bytes = field<std::uint64_t>(body, 0) + kChunkHeaderBytes;
      long_data_bytes = field<std::uint64_t>(body, 8);
    }
    stream.skip(size + size % 2);
  }
}

RecordingInfo interpret(const ByteStream& stream, const WavHeader& header, const StreamFacts& stated,
                        const StreamFacts& forced) {
  const bool is_complex =
      header.channels % 2 == 0 && (stated.format ? stated.format->is_complex : header.channels == 2);
  RecordingInfo info{.format = {header.component().value_or(Component::f32), is_complex},
                     .channels = header.channels / (is_complex ? 2 : 1),
                     .sample_rate_hz = stated.sample_rate_hz,
                     .center_frequency_hz = stated.center_frequency_hz};
  if (!forced.sample_rate_hz && header.sample_rate_hz > 0) info.sample_rate_hz = header.sample_rate_hz;
  if (info.channels > kMaxChannels) {
    refuse(stream, fmt::format("it has {} channels, and the limit is {}", info.channels, kMaxChannels));
  }
  if (forced.format.value_or(info.format) != info.format || forced.channels.value_or(info.channels) != info.channels) {
    refuse(stream, fmt::format("the WAV header gives {} channel(s) of {}, not {} of {}.\nLeave the format and channels "
                               "out, or give a real format to read I and Q as two channels",
                               info.channels, info.format.name(), forced.channels.value_or(info.channels),
                               forced.format.value_or(info.format).name()));
  }
  return info;
}

float to_float(const std::byte* value, const WavHeader& header) {
  if (header.is_float) {
    double wide = 0;
    std::memcpy(&wide, value, sizeof wide);
    return static_cast<float>(wide);
  }
  std::uint32_t bits = 0;
  std::memcpy(&bits, value, header.value_bytes);
  return static_cast<float>(static_cast<std::int32_t>(bits << (32 - 8 * header.value_bytes))) * 0x1p-31F;
}

class WavRecording final : public Recording {
 public:
  WavRecording(ByteStream stream, const StreamFacts& stated, const StreamFacts& forced)
      : stream_(std::move(stream)),
        header_(read_header(stream_)),
        info_(interpret(stream_, header_, stated, forced)),
        declared_left_(header_.data_bytes) {
    if (stream_.peek(1).empty() || (declared_left_ == 0 && !samples_follow())) refuse(stream_, "it holds no samples");
  }

  [[nodiscard]] const RecordingInfo& info() const override { return info_; }

  std::span<const std::byte> read(std::size_t count) override {
    const std::size_t frame_bytes = header_.channels * header_.value_bytes;
    bytes_.resize(count * frame_bytes);
    const std::size_t size = whole_sample_bytes(read_data(bytes_), frame_bytes, stream_.name());
    if (header_.component()) return {bytes_.data(), size};
    floats_.resize(size / header_.value_bytes);
    for (std::size_t i = 0; i < floats_.size(); ++i) floats_[i] = to_float(&bytes_[i * header_.value_bytes], header_);
    return std::as_bytes(std::span(floats_));
  }

 private:
  enum class Stage : std::uint8_t { declared, undeclared, ended };

  std::size_t read_data(std::span<std::byte> bytes) {
    std::size_t got = 0;
    if (stage_ == Stage::declared) {
      const std::size_t wanted = std::min<std::uint64_t>(bytes.size(), declared_left_);
      got = stream_.read(bytes.first(wanted));
      declared_left_ -= got;
      if (got < wanted) {
        spdlog::warn("{}: cut short: the WAV header declares {} bytes of samples, and there are {}", stream_.name(),
                     header_.data_bytes, header_.data_bytes - declared_left_);
        stage_ = Stage::ended;
      } else if (declared_left_ == 0) {
        stage_ = samples_follow() ? Stage::undeclared : Stage::ended;
        if (stage_ == Stage::undeclared) {
          spdlog::warn("{}: the WAV header declares {} bytes of samples, but more follow; reading to the end",
                       stream_.name(), header_.data_bytes);
        }
      }
    }
    return stage_ == Stage::undeclared ? got + stream_.read(bytes.subspan(got)) : got;
  }

  /// At the declared end of the data: whether what comes next is neither the end of the file nor another chunk.
  bool samples_follow() {
    const std::size_t pad = header_.data_bytes % 2;
    std::string_view next = stream_.peek(pad + kChunkHeaderBytes);
    if (next.size() <= pad) return false;
    next.remove_prefix(pad);
    // Taggers append these without mending the file's size.
    for (const std::string_view tag : {"LIST", "id3 ", "ID3", "TAG"}) {
      if (next.starts_with(tag)) return false;
    }
    const auto is_id_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == ' ' || c == '_'; };
    return next.size() < kChunkHeaderBytes || !std::all_of(next.begin(), next.begin() + 4, is_id_letter) ||
           stream_.position() + kChunkHeaderBytes + field<std::uint32_t>(next, 4) > header_.file_bytes;
  }

  ByteStream stream_;
  WavHeader header_;
  RecordingInfo info_;
  Stage stage_ = Stage::declared;
  std::uint64_t declared_left_;
  std::vector<std::byte> bytes_;
  std::vector<float> floats_;
};

}  // namespace

bool starts_as_wav(ByteStream& stream) {
  const std::string_view start = stream.peek(kFileHeaderBytes);
  return start.size() == kFileHeaderBytes && start.ends_with("WAVE") &&
         (start.starts_with("RIFF") || start.starts_with("RF64") || start.starts_with("RIFX"));
}

std::unique_ptr<Recording> open_wav(ByteStream stream, const StreamFacts& stated, const StreamFacts& forced) {
  return std::make_unique<WavRecording>(std::move(stream), stated, forced);
}

}  // namespace dechirp
