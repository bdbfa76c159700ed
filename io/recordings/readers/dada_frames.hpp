#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/recordings/readers/dada_header.hpp"

namespace dechirp {

/// Parts a PSRDADA observation into frames, each a header and its samples. They may be files side by side, or follow
/// each other in one. Members throw InputError.
class DadaFrames {
 public:
  /// Enters the first frame.
  explicit DadaFrames(ByteStream stream);

  [[nodiscard]] const Keywords& header() const { return header_; }
  [[nodiscard]] std::size_t files() const { return later_files_.size() + 1; }
  /// About how many bytes of samples all the frames hold. A pipe does not know.
  [[nodiscard]] std::optional<std::uint64_t> bytes() const { return bytes_; }

  /// As ByteStream's, within the frame.
  std::uint64_t advance(std::uint64_t count, std::byte* into);
  /// Enters the next frame, if there is one, once `advance` has reached the end of this.
  bool next();

 private:
  void enter();
  void find_later_files();
  /// How many of the next `count` bytes come before a header.
  std::size_t before_header(std::size_t count);

  ByteStream stream_;
  /// How a header of this observation starts.
  std::string first_word_;
  Keywords header_;
  std::vector<std::string> later_files_;
  std::size_t next_file_ = 0;
  std::optional<std::uint64_t> bytes_;
  /// Where the frame ends in the file, if that is known. Otherwise the samples are searched for the next header.
  std::optional<std::uint64_t> end_;
};

}  // namespace dechirp
