#include "config/hints.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cctype>
#include <charconv>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

namespace dechirp::config {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == to[i - 1] ? 0 : 1)});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

Words split(std::string_view text, char separator) {
  Words parts;
  for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

Words lines_of(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return split(text, text.find('\n') == std::string_view::npos ? '\r' : '\n');
}

std::optional<double> parse_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::string shown(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  std::string result;
  for (const unsigned char byte : text) {
    const bool continues_a_character = byte >> 6U == 2;
    if (result.size() >= kLongest + (continues_a_character ? 3 : 0)) return result + "...";
    result += std::iscntrl(byte) != 0 && byte != '\t' ? fmt::format("\\x{:02x}", byte) : std::string(1, byte);
  }
  return result;
}

std::string suggest(std::string_view word, const Words& choices) {
  const std::string typed = boost::to_lower_copy(shown(word));
  std::optional<std::pair<std::size_t, std::string_view>> best;
  for (const std::string_view choice : choices) {
    const std::size_t distance = edit_distance(typed, boost::to_lower_copy(std::string(choice)));
    // Leaving off a unit, as in "sample_rate", is many edits but one slip.
    const bool is_part =
        typed.size() >= 3 && (choice.find(typed) != std::string_view::npos || typed.starts_with(choice));
    const bool is_near = is_part || distance <= (choice.size() + 2) / 3;
    if (is_near && (!best || distance < best->first)) best = {distance, choice};
  }
  Words endings;
  std::ranges::copy_if(choices, std::back_inserter(endings),
                       [&](std::string_view one) { return one.starts_with(typed + '_'); });
  if (endings.size() > 1) return fmt::format("Did you mean \"{}\"?", fmt::join(endings, "\" or \""));
  if (!best) return fmt::format("Use one of: {}.", fmt::join(choices, ", "));
  return fmt::format("Did you mean \"{}\"?{}", best->second, best->first == 0 ? " Letter case matters." : "");
}

}  // namespace dechirp::config
