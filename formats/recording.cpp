#include "formats/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <utility>

#include "formats/byte_stream.hpp"
#include "formats/raw.hpp"
#include "formats/wav.hpp"
#include "signal/error.hpp"

namespace dechirp {
namespace {

/// Files that hold more than samples, and so would be misread as bare ones.
constexpr std::array kContainerExtensions{".wav",  ".sigmf", ".sigmf-meta", ".dada", ".fil", ".npy",
                                          ".flac", ".mp3",   ".gz",         ".zip",  ".toml"};

void refuse_containers(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (std::find(kContainerExtensions.begin(), kContainerExtensions.end(), extension) != kContainerExtensions.end()) {
    throw InputError(
        fmt::format("{}: it has no WAV header, and a {} file is not bare samples.\nConvert it to either; "
                    "if it really is bare samples, give it on standard input as -.",
                    path, extension));
  }
}

/// PSRDADA, GUPPI and CSV files start with text, and no receiver's samples look like it for long.
void refuse_text(ByteStream& stream) {
  constexpr std::size_t kTextBytes = 160;
  const std::string_view start = stream.peek(kTextBytes);
  const auto is_text = [](unsigned char letter) { return std::isprint(letter) != 0 || std::isspace(letter) != 0; };
  if (start.size() == kTextBytes && std::all_of(start.begin(), start.end(), is_text) &&
      start.find_first_of(" \n") != std::string_view::npos) {
    throw InputError(fmt::format(
        "{}: it starts with text, so it is not bare samples.\nConvert it to WAV or to bare samples.", stream.name()));
  }
}

StreamFacts strongest(const StreamClaims& claims) {
  const auto pick = [&](auto fact) { return claims.forced.*fact ? claims.forced.*fact : claims.assumed.*fact; };
  return {pick(&StreamFacts::format), pick(&StreamFacts::sample_rate_hz), pick(&StreamFacts::center_frequency_hz),
          pick(&StreamFacts::channels)};
}

}  // namespace

std::unique_ptr<Recording> open_recording(const std::string& path, const StreamClaims& claims) {
  ByteStream stream(path);
  if (stream.peek(1).empty()) throw InputError(fmt::format("{}: it is empty.", stream.name()));
  if (starts_as_wav(stream)) return open_wav(std::move(stream), strongest(claims), claims.forced);
  refuse_text(stream);
  refuse_containers(path);
  return open_raw(std::move(stream), strongest(claims));
}

}  // namespace dechirp
