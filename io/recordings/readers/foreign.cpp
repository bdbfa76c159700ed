#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "io/recordings/readers/file_name.hpp"
#include "io/recordings/readers/readers.hpp"

namespace dechirp {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kReadableFormats = "SigMF, WAV, PSRDADA, GUPPI raw, SIGPROC or bare samples";

/// Files that hold more than samples, or pack them, and so would be misread as bare ones.
constexpr std::array kContainerExtensions{".wav", ".sigmf", ".dada", ".fil", ".tim", ".npy",  ".flac", ".mp3",  ".gz",
                                          ".xz",  ".bz2",   ".zst",  ".zip", ".tar", ".h5",   ".mat",  ".pcap", ".toml",
                                          ".m4",  ".m5a",   ".m5b",  ".cs4", ".cu4", ".cs12", ".cu12", ".fits", ".sf"};

/// A question mark stands for any byte.
constexpr std::array kForeignSignatures{std::pair{"\0\0\0\x0cHEADER_START"sv, "a big-endian SIGPROC file"},
                                        std::pair{"BLUEEEEI"sv, "a MIDAS Blue file"},
                                        std::pair{"BLUEIEEE"sv, "a MIDAS Blue file"},
                                        std::pair{"\xed\xde\xad\xab"sv, "a Mark 5B file"},
                                        std::pair{"ZIQ_"sv, "SatDump's ZIQ"},
                                        std::pair{"ZIQ2"sv, "SatDump's ZIQ"},
                                        std::pair{"{TYPE:"sv, "a Rohde & Schwarz waveform"},
                                        std::pair{"RSASIQHT"sv, "a Tektronix SIQ file"},
                                        std::pair{"TDSm???\0"sv, "a TDMS file"},
                                        std::pair{"MATLAB ?.? MAT"sv, "a MATLAB file"},
                                        std::pair{"FORM????AIF"sv, "an AIFF file"},
                                        std::pair{".snd\0"sv, "a Sun AU file"},
                                        std::pair{"dns.???\0"sv, "a Sun AU file"},
                                        std::pair{"caff\0\1"sv, "a CAF file"},
                                        std::pair{"NIST_1A"sv, "a NIST SPHERE file"},
                                        std::pair{"riff\x2e\x91\xcf\x11"sv, "a Wave64 file"},
                                        std::pair{"wvpk???\0"sv, "a WavPack file"},
                                        std::pair{"fLaC?\0\0\x22"sv, "a FLAC file"},
                                        std::pair{"OggS\0\x02"sv, "an Ogg file"},
                                        std::pair{"ID3?\0\0"sv, "an MP3 file"},
                                        std::pair{"\0\0\0?ftyp"sv, "an MP4 file"},
                                        std::pair{"\xfd\x37zXZ\0"sv, "compressed by xz"},
                                        std::pair{"\x1f\x8b\x08\0"sv, "compressed by gzip"},
                                        std::pair{"\x1f\x8b\x08\x08"sv, "compressed by gzip"},
                                        std::pair{"BZh?1AY&SY"sv, "compressed by bzip2"},
                                        std::pair{"\x28\xb5\x2f\xfd"sv, "compressed by zstd"},
                                        std::pair{"\x04\x22\x4d\x18"sv, "compressed by lz4"},
                                        std::pair{"7z\xbc\xaf\x27\x1c"sv, "a 7-Zip archive"},
                                        std::pair{"Rar!\x1a\x07"sv, "a RAR archive"},
                                        std::pair{"PK\x03\x04"sv, "a zip archive"}};

/// Holds two frames of any VLBI format, wherever the first starts.
constexpr std::size_t kVlbiWindowBytes = 330'000;

/// No receiver's samples look like text for long.
bool starts_as_text(ByteStream& stream) {
  constexpr std::size_t kTextBytes = 160;
  const std::string_view start = stream.peek(kTextBytes);
  const auto is_text = [](unsigned char letter) { return std::isprint(letter) != 0 || std::isspace(letter) != 0; };
  return start.size() == kTextBytes && std::all_of(start.begin(), start.end(), is_text) &&
         start.find_first_of(" \n") != std::string_view::npos;
}

/// A frame is 20,000 bits of each track. Its header has a 0 and then 32 ones in every track, from the 64th bit.
bool has_mark4_frames(std::string_view bytes) {
  for (const std::size_t word_bytes : {1, 2, 4, 8}) {
    const std::string sync = std::string(word_bytes, '\0') + std::string(32 * word_bytes, '\xff');
    const std::size_t frame_bytes = 20'000 * word_bytes;
    const std::size_t first = bytes.find(sync);
    // A saturated receiver's ones go on, where a header has its date.
    if (first >= frame_bytes || bytes.find_first_not_of('\xff', first + sync.size()) > first + 40 * word_bytes)
      continue;
    const bool is_one_frame = first == 63 * word_bytes && bytes.size() == frame_bytes;
    if (is_one_frame || bytes.find(sync, first + 1) == first + frame_bytes) return true;
  }
  return false;
}

bool has_mark5b_frames(std::string_view bytes) {
  constexpr std::size_t kFrameBytes = 10'016;
  constexpr std::string_view kSync = "\xed\xde\xad\xab";
  const std::size_t first = bytes.find(kSync);
  return first < kFrameBytes && bytes.find(kSync, first + 1) == first + kFrameBytes;
}

[[noreturn]] void refuse_format(const ByteStream& stream, std::string_view why) {
  refuse_file(stream.name(), fmt::format("{}.\nConvert it to {}", why, kReadableFormats));
}

}  // namespace

void refuse_foreign_signature(ByteStream& stream) {
  const auto matches = [](char wanted, char found) { return wanted == '?' || wanted == found; };
  for (const auto& [signature, what] : kForeignSignatures) {
    if (std::ranges::equal(signature, stream.peek(signature.size()), matches)) {
      refuse_format(stream, fmt::format("it is {}", what));
    }
  }
}

void refuse_unless_bare(ByteStream& stream) {
  if (starts_as_text(stream)) refuse_format(stream, "it starts with text, so it is not bare samples");
  // A pipe gives none, and is spared the wait for so many bytes.
  const std::string window = stream.look_ahead(0, kVlbiWindowBytes);
  if (has_mark4_frames(window)) refuse_format(stream, "it is a Mark 4 file");
  if (has_mark5b_frames(window)) refuse_format(stream, "it is a Mark 5B file");

  const std::string extension = lower_case_extension(stream.name());
  if (std::ranges::find(kContainerExtensions, extension) == kContainerExtensions.end()) return;
  refuse_file(stream.name(), fmt::format("it has no header that can be read here, and a {} file is not bare samples."
                                         "\nConvert it to {}; if it really is bare samples, give it on standard "
                                         "input as -",
                                         extension, kReadableFormats));
}

}  // namespace dechirp
