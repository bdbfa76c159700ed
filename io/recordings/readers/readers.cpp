#include "io/recordings/readers/readers.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <utility>

#include "io/recordings/readers/file_name.hpp"

namespace dechirp {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kReadableFormats = "SigMF, WAV, PSRDADA, GUPPI raw or bare samples";

/// Files that hold more than samples, and so would be misread as bare ones.
constexpr std::array kContainerExtensions{".wav", ".sigmf", ".dada", ".fil",  ".npy",  ".flac",
                                          ".mp3", ".gz",    ".xz",   ".bz2",  ".zst",  ".zip",
                                          ".tar", ".h5",    ".mat",  ".vdif", ".toml", ".sdriq"};
constexpr std::array kForeignSignatures{std::pair{"\x0c\0\0\0HEADER_START"sv, "a SIGPROC file"},
                                        std::pair{"\x93NUMPY"sv, "a NumPy array"},
                                        std::pair{"\x89HDF\r\n"sv, "an HDF5 file"},
                                        std::pair{"riff\x2e\x91\xcf\x11"sv, "a Wave64 file"},
                                        std::pair{"fLaC\0\0\0\x22"sv, "a FLAC file"},
                                        std::pair{"OggS\0\x02"sv, "an Ogg file"},
                                        std::pair{"\xfd\x37zXZ\0"sv, "compressed by xz"},
                                        std::pair{"\x1f\x8b\x08\0"sv, "compressed by gzip"},
                                        std::pair{"\x1f\x8b\x08\x08"sv, "compressed by gzip"},
                                        std::pair{"\x28\xb5\x2f\xfd"sv, "compressed by zstd"},
                                        std::pair{"PK\x03\x04"sv, "a zip archive"}};

/// No receiver's samples look like text for long.
bool starts_as_text(ByteStream& stream) {
  constexpr std::size_t kTextBytes = 160;
  const std::string_view start = stream.peek(kTextBytes);
  const auto is_text = [](unsigned char letter) { return std::isprint(letter) != 0 || std::isspace(letter) != 0; };
  return start.size() == kTextBytes && std::all_of(start.begin(), start.end(), is_text) &&
         start.find_first_of(" \n") != std::string_view::npos;
}

void refuse_other_formats(ByteStream& stream, const std::string& extension) {
  const auto refuse = [&](const std::string& why) {
    refuse_file(stream.name(), fmt::format("{}.\nConvert it to {}", why, kReadableFormats));
  };
  if (starts_as_text(stream)) refuse("it starts with text, so it is not bare samples");
  for (const auto& [signature, what] : kForeignSignatures) {
    if (stream.peek(signature.size()) == signature) refuse(fmt::format("it is {}", what));
  }
  if (std::find(kContainerExtensions.begin(), kContainerExtensions.end(), extension) != kContainerExtensions.end()) {
    refuse_file(stream.name(), fmt::format("it has no header that can be read here, and a {} file is not bare samples."
                                           "\nConvert it to {}; if it really is bare samples, give it on standard "
                                           "input as -",
                                           extension, kReadableFormats));
  }
}

ContainerPtr open_sigmf_pair(ByteStream meta) {
  const std::filesystem::path folder = std::filesystem::path(meta.name()).parent_path();
  // A dataset named "-" is still a file.
  return open_sigmf(std::move(meta),
                    [&](const std::string& name) { return ByteStream(folder / (name == "-" ? "./-" : name)); });
}

}  // namespace

ContainerPtr open_unarchived(ByteStream stream, const ReadOptions& options) {
  if (stream.peek(1).empty()) refuse_file(stream.name(), "it is empty");
  const std::string extension = lower_case_extension(stream.name());
  if (extension == ".sigmf-meta") return open_sigmf_pair(std::move(stream));
  if (extension == ".sigmf-data") {
    const std::string meta = std::filesystem::path(stream.name()).replace_extension(".sigmf-meta");
    if (std::error_code error; std::filesystem::exists(meta, error)) return open_sigmf_pair(ByteStream(meta));
    spdlog::warn("{}: there is no {}, so it is read as bare samples", stream.name(), meta);
  }
  if (starts_as_wav(stream)) return open_wav(std::move(stream), options);
  if (starts_as_guppi(stream)) return open_guppi(std::move(stream), options);
  if (starts_as_dada(stream)) return open_dada(std::move(stream), options);
  refuse_other_formats(stream, extension);
  return open_raw(std::move(stream), options);
}

}  // namespace dechirp
