#include "cli/signal_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cli/terminal_text.hpp"
#include "io/sinks/signal_words.hpp"

namespace dechirp {
namespace {

constexpr auto kSignalHeadings = std::to_array<std::string_view>(
    {"start", "length", "search", "what", "frequency", "rate", "repeats", "SNR", "details"});
/// More than the one space that parts two columns, so that a digit or two more needs no new heading.
constexpr std::size_t kSignalColumnGap = 3;

std::string details_of(const Signal& signal) {
  const std::string values = value_words(signal);
  return signal.open ? values + (values.empty() ? "" : "  ") + "(still going)" : values;
}

}  // namespace

SignalTable SignalTable::for_scan() {
  SignalTable table;
  table.names_searches_ = false;
  table.widths_ = {11, 10, 0, 9, 25, 14, 21, 9, 0};
  return table;
}

std::string SignalTable::row(const Signal& signal) {
  const Cells cells{fmt::format("{:.3f} s", signal.start_s),
                    with_prefix(signal.duration_s, "s"),
                    names_searches_ ? signal.search : "",
                    signal.class_name,
                    frequency_words(signal),
                    rate_words(signal),
                    repeat_words(signal),
                    snr_words(signal),
                    details_of(signal)};
  for (std::size_t i = 0; i < kColumns; ++i) {
    if (!cells[i].empty() && cells[i].size() >= widths_[i])
      widths_[i] = std::max(cells[i].size(), kSignalHeadings[i].size()) + kSignalColumnGap;
  }
  return without_control_characters(line(cells));
}

std::string SignalTable::headed(const std::string& row) {
  Cells headings;
  std::ranges::copy(kSignalHeadings, headings.begin());
  const std::string before = std::exchange(heading_, line(headings));
  return heading_ == before ? row : heading_ + "\n" + row;
}

std::string SignalTable::line(const Cells& cells) const {
  std::string text;
  for (std::size_t i = 0; i < kColumns; ++i) {
    if (widths_[i] > 0) text += fmt::format("{:<{}}", cells[i], widths_[i]);
  }
  return text.erase(text.find_last_not_of(' ') + 1);
}

}  // namespace dechirp
