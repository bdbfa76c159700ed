#include <filesystem>
#include <utility>

#include "io/recordings/file_recording.hpp"
#include "io/recordings/readers/readers.hpp"

// Apart from FileRecording, so that a program that never calls this does not link libarchive.
namespace dechirp {

std::unique_ptr<FileRecording> open_recording(const std::string& path, const ReadOptions& options) {
  std::error_code error;
  const bool names_a_pair = path != "-" && !std::filesystem::is_regular_file(path, error) &&
                            std::filesystem::is_regular_file(path + ".sigmf-meta", error);
  ByteStream stream(names_a_pair ? path + ".sigmf-meta" : path);
  const bool archived = is_archive(stream);
  if (!archived && !options.member.empty()) refuse_file(stream.name(), "it is no archive, so leave --member out");
  const auto open = archived ? open_sigmf_archive : open_unarchived;
  return std::make_unique<FileRecording>(open(std::move(stream), options), options);
}

}  // namespace dechirp
