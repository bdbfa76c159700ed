#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "io/recordings/readers/container.hpp"
#include "io/source.hpp"

namespace dechirp {

/// The chosen stretch and channel of a file in any format, converted to a wire format if it has another.
class FileRecording final : public Source {
 public:
  struct Run {
    Segment start;
    std::int64_t samples = 0;
  };

  /// Moves to the start of the stretch. Throws InputError if the options contradict the file.
  FileRecording(std::unique_ptr<Container> container, const ReadOptions& options);

  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  [[nodiscard]] const FileLayout& layout() const { return container_->layout(); }

  Block read(std::size_t count) override;
  /// The samples in a full block of `read(count)`.
  [[nodiscard]] std::size_t block_samples(std::size_t count) const;
  /// Passes over consecutive samples, without reading them where it can. There are none only at the end.
  Run skip(std::int64_t most = kMaxIndex);

 private:
  void settle_layout(const ReadOptions& options);
  void settle_spectra();
  void seek(const ReadOptions& options);
  /// Returns whether there is a segment that may have samples left.
  bool find_segment();
  /// Moves on by at most `count` rows of this segment, and returns how many.
  std::int64_t advance(std::int64_t count, std::byte* into);
  Run next_run(std::int64_t count, std::byte* into);
  [[nodiscard]] Segment here() const;
  [[noreturn]] void refuse_stretch() const;
  std::span<const std::byte> to_wire(std::size_t rows);

  std::unique_ptr<Container> container_;
  StreamClaims claims_;
  SourceInfo info_;

  /// The last time that the file stated, and at which index; and the last centre frequency.
  Segment stated_;
  std::optional<double> first_center_hz_;
  std::optional<std::int64_t> index_;
  bool in_segment_ = false;
  bool ended_ = false;
  /// In samples from the file's first, gaps included.
  std::int64_t position_ = 0;
  std::int64_t end_ = kMaxIndex;
  std::int64_t rows_passed_ = 0;
  bool gave_samples_ = false;

  std::vector<std::byte> stored_;
  std::vector<std::byte> converted_;
};

/// Opens a file of any supported format, or standard input for "-". Throws InputError if it is unreadable or empty, or
/// if its layout is unknown or contradicts `options`.
std::unique_ptr<FileRecording> open_recording(const std::string& path, const ReadOptions& options = {});

/// The files that make up a recording: its description, its samples, and the later ones of a series. Of one that cannot
/// be opened without options, those up to the refusal.
std::set<std::string> files_of_recording(const std::string& path);

}  // namespace dechirp
