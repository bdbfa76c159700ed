#include "cli/signal_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/sinks/signal_words.hpp"

namespace dechirp {
namespace {

constexpr std::string_view kSignalColumns = "{:<10} {:<9} {}{:<8} {:<24} {:<13} {:<20} {}";

std::string search_column(const std::string& search, bool is_shown) {
  return is_shown ? fmt::format("{:<12} ", search) : "";
}

}  // namespace

std::string signal_heading(bool with_search) {
  return fmt::format(kSignalColumns, "start", "length", search_column("search", with_search), "what", "frequency",
                     "rate", "repeats", "SNR");
}

std::string signal_row(const Signal& signal, bool with_search) {
  std::string last = fmt::format("{:4.1f} dB", signal.snr_db);
  if (const std::string values = value_words(signal); !values.empty()) last += "  " + values;
  if (signal.open) last += "  (still going)";
  std::string row =
      fmt::format(kSignalColumns, fmt::format("{:.3f} s", signal.start_s), with_prefix(signal.duration_s, "s"),
                  search_column(signal.search, with_search), signal.class_name, frequency_words(signal),
                  rate_words(signal), repeat_words(signal), last);
  std::ranges::replace_if(
      row, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
  return row;
}

}  // namespace dechirp
