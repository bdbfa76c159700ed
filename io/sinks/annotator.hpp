#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

#include "dechirp/signal.hpp"
#include "io/recordings/readers/container.hpp"

namespace dechirp {

/// Marks signals in a recording's SigMF metadata. A file that has none gets a .sigmf-meta beside it, which refers to
/// it.
class Annotator {
 public:
  /// `read` is as the recording is searched, with the claims that were settled on. Throws InputError if SigMF cannot
  /// describe it, or if its metadata cannot be written.
  Annotator(const std::string& recording, const ReadOptions& read);

  /// Replaces the annotations that an earlier call made, keeps all else, and returns the metadata's path.
  [[nodiscard]] std::string write(std::span<const Signal> signals) const;

 private:
  /// Consecutive samples of the file.
  struct Run {
    Segment start;
    std::int64_t samples = 0;
    /// As the search counts them; -1 before the stretch that it reads.
    std::int64_t epoch = 0;
    std::int64_t position = 0;
  };

  void find_runs(const std::string& recording, const ReadOptions& read);
  void choose_path(const std::filesystem::path& recording);
  [[nodiscard]] nlohmann::ordered_json read_or_make() const;
  [[nodiscard]] std::int64_t position(std::int64_t epoch, std::int64_t index) const;

  FileLayout layout_;
  double center_hz_ = 0;
  std::vector<Run> runs_;
  std::filesystem::path path_;
  /// Empty for a SigMF recording.
  std::filesystem::path dataset_;
};

}  // namespace dechirp
