#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "config/settings.hpp"
#include "io/zmq/bytes.hpp"
#include "io/zmq/stamp_check.hpp"
#include "io/zmq/tag_header.hpp"
#include "signal/block.hpp"
#include "signal/stamp.hpp"

namespace dechirp {

/// GNU Radio framing. A tag comes once and holds from its item on, so this remembers them until the flowgraph restarts.
class GnuRadioStream {
 public:
  explicit GnuRadioStream(InputSettings input);

  /// Call as messages arrive. The header starts the first part, and items fill the rest of it and any further parts.
  /// Throws InputError for a message that is malformed.
  TaggedItems parse(std::span<const Bytes> parts);
  /// Call in the stream's order. Appends the message's samples, cut wherever a tag applies or a part ends. Throws
  /// InputError for a message that contradicts the input's settings.
  void cut(const TaggedItems& message, bool restarts, std::vector<Block>& blocks);

 private:
  /// What one run of the flowgraph has said.
  struct Run {
    std::optional<double> rate_hz{};
    std::optional<double> center_frequency_hz{};
    std::optional<Stamp> stamp{};
    StampCheck stamps{};
    /// Samples that the radio lost. GNU Radio's indices pass over them, and ours do not.
    std::int64_t overflowed = 0;
  };

  [[nodiscard]] std::int64_t count_items(const TaggedItems& message) const;
  void check_for_vectors(std::int64_t first, std::int64_t count);
  void apply(const StreamTag& tag);
  [[nodiscard]] std::int64_t index_of(std::uint64_t item) const;
  [[nodiscard]] std::optional<std::int64_t> time_at(std::int64_t index) const;
  [[nodiscard]] double rate_hz() const { return run_.rate_hz.value_or(input_.sample_rate_hz); }

  InputSettings input_;
  std::size_t item_bytes_;
  Run run_;
  std::uint64_t next_item_ = 0;
  /// The items of the message that arrived last.
  std::int64_t last_first_ = 0;
  std::int64_t last_count_ = 0;
};

}  // namespace dechirp
