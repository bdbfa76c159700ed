#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/limits.hpp"
#include "config/stream_facts.hpp"
#include "io/recordings/readers/byte_stream.hpp"
#include "io/recordings/readers/stored_type.hpp"

namespace dechirp {

/// As `channel`, it takes all of a file's frequency channels together.
inline constexpr std::uint32_t kAllChannels = 0xffffffff;

/// What the user says of a recording, and wants of it.
struct ReadOptions {
  StreamClaims claims{};
  /// Of a file with several frequency channels.
  std::optional<std::uint32_t> channel{};
  /// Of an archive with several recordings.
  std::string member{};
  /// Counted from the first sample, gaps included.
  double start_s = 0;
  std::optional<double> duration_s{};
  /// Whether bare samples of which nothing is said are what rtl_sdr writes by default.
  bool assume_rtl_sdr = false;
  /// From the command line, in place of those of `claims`.
  std::optional<PacketSettings> packets{};
  /// To which the wanted packets of a capture were sent.
  std::optional<std::uint32_t> port{};
};

/// What a file says of itself. Its samples are stored as rows, of which one frequency channel is read:
///
///     row:  | frequency channel 0 | frequency channel 1 | ...      each: [channel][I, Q]
struct FileLayout {
  /// For messages.
  std::string name;
  /// Such as "WAV".
  std::string kind;
  StoredType type{};
  bool is_complex = true;
  std::uint32_t channels = 1;
  std::uint32_t row_channels = 1;
  std::uint32_t row_channel = 0;
  std::optional<double> sample_rate_hz{};
  std::optional<bool> lower_sideband{};
  /// About how many rows there are. A pipe does not know.
  std::optional<std::uint64_t> rows{};
  /// Whether the format has frequency channels to choose from.
  bool has_channels = false;
  /// Above 1 for values of 2 or 4 bits, which `type` and the sizes below describe as they are once unpacked.
  std::size_t values_per_byte = 1;
  /// Whatever else a reader of `dechirp info` may want, as names and values.
  std::vector<std::pair<std::string, std::string>> notes{};
  /// With these, a sample is a whole spectrum: [channel][frequency channel][I, Q].
  std::optional<FrequencyChannels> spectra{};
  std::optional<Observation> observation{};
  /// Above 1, so many channels at a time are stored as [frequency channel][channel] instead.
  std::uint32_t interleaved_channels = 1;
  /// Where the rows start, in a plain file that has them all in one piece.
  std::optional<std::uint64_t> header_bytes{};

  [[nodiscard]] std::size_t sample_bytes() const {
    return type.bytes * (is_complex ? 2 : 1) * channels * (spectra ? spectra->count : 1);
  }
  [[nodiscard]] std::size_t row_bytes() const { return sample_bytes() * row_channels; }
  /// Sets `rows` for samples that fill the rest of `stream`.
  void count_rows(const ByteStream& stream) {
    if (const auto left = stream.left()) rows = *left * values_per_byte / row_bytes();
  }
};

/// The start of consecutive samples with one tuning.
struct Segment {
  /// 0 to kMaxIndex.
  std::int64_t index = 0;
  /// Without these, they follow from the segment before.
  std::optional<std::int64_t> time_ns{};
  std::optional<double> center_frequency_hz{};
};

/// One file format: it finds the stored samples. Converting, stamping and choosing them is FileRecording's part.
class Container {
 public:
  virtual ~Container() = default;
  [[nodiscard]] const FileLayout& layout() const { return layout_; }

  /// Moves to the first segment, or to the next once `advance` has reached the end of this one.
  virtual std::optional<Segment> next_segment() = 0;
  /// As ByteStream's, within the segment.
  virtual std::uint64_t advance(std::uint64_t count, std::byte* into) = 0;

 protected:
  FileLayout layout_;
};

/// Throws InputError as "name: why."
[[noreturn]] void refuse_file(std::string_view name, std::string_view why);
/// For a format whose library opens the file itself.
void require_named_file(const ByteStream& stream, std::string_view format);
/// A file's own text, made safe and short for a message.
std::string printable(std::string_view text);

}  // namespace dechirp
