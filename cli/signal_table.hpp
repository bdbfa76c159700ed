#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "dechirp/signal.hpp"

namespace dechirp {

/// Signals as lines for people to read. Rows are printed as they come, so a column appears when a row first has
/// something for it, and widens when a row needs more room. Either calls for a new heading.
class SignalTable {
 public:
  /// It names no search, and its columns are there from the start.
  static SignalTable for_scan();

  /// It holds no character that could steer a terminal.
  std::string row(const Signal& signal);
  /// The latest row, under a line of headings if it has changed the columns.
  std::string headed(const std::string& row);

 private:
  static constexpr std::size_t kColumns = 9;
  using Cells = std::array<std::string, kColumns>;

  [[nodiscard]] std::string line(const Cells& cells) const;

  bool names_searches_ = true;
  /// With the gap that follows, and 0 for a column that is not shown.
  std::array<std::size_t, kColumns> widths_{};
  std::string heading_;
};

}  // namespace dechirp
