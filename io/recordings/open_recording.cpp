#include <algorithm>
#include <array>
#include <utility>

#include "dechirp/error.hpp"
#include "io/recordings/file_recording.hpp"
#include "io/recordings/readers/file_name.hpp"
#include "io/recordings/readers/readers.hpp"

// Apart from FileRecording, so that a program that never calls this does not link libarchive.
namespace dechirp {
namespace {

constexpr std::array kCompressedExtensions{".zst", ".gz", ".xz", ".bz2"};

bool is_compressed(const std::string& path) {
  return std::ranges::count(kCompressedExtensions, lower_case_extension(path)) > 0 && is_file(path);
}

/// Samples are often compressed after their description is written.
ByteStream open_plain_or_compressed(const std::string& path) {
  if (is_compressed(path)) return open_compressed(path);
  for (const char* extension : kCompressedExtensions) {
    if (path != "-" && !is_file(path) && is_file(path + extension)) return open_compressed(path + extension);
  }
  return ByteStream(path);
}

}  // namespace

std::unique_ptr<FileRecording> open_recording(const std::string& path, const ReadOptions& options) {
  const bool names_a_pair = path != "-" && !is_file(path) && is_file(path + ".sigmf-meta");
  ByteStream stream(names_a_pair ? path + ".sigmf-meta" : path);
  bool archived = is_archive(stream);
  if (!archived && is_compressed(path)) {
    ByteStream content = open_compressed(path);
    archived = is_archive(content);
    // An archive is walked more than once, and so is decompressed by its reader.
    if (!archived) stream = std::move(content);
  }
  if (archived) return std::make_unique<FileRecording>(open_sigmf_archive(std::move(stream), options), options);
  if (!options.member.empty()) refuse_file(stream.name(), "it is no archive, so leave --member out");
  return std::make_unique<FileRecording>(open_unarchived(std::move(stream), options, open_plain_or_compressed),
                                         options);
}

std::set<std::string> files_of_recording(const std::string& path) {
  OpenedFiles opened;
  try {
    // A pipe must be left unread.
    if (is_file(path) || is_file(path + ".sigmf-meta")) open_recording(path);
  } catch (const InputError&) {
    return opened.paths();
  }
  return opened.paths();
}

}  // namespace dechirp
