#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Reading what people type, and saying what they probably meant.
namespace dechirp::config {

using Words = std::vector<std::string_view>;

std::string_view trimmed(std::string_view text);
Words split(std::string_view text, char separator);
/// Without a byte order mark, and whichever system's line ends it has. Those of Windows leave a blank behind.
Words lines_of(std::string_view text);
/// The whole of `text` as a finite number.
std::optional<double> parse_number(std::string_view text);

/// For a message: cut short, and with control characters spelt out.
std::string shown(std::string_view text);

/// A sentence that offers the choice nearest to `word`, or all of them if none is near.
std::string suggest(std::string_view word, const Words& choices);

}  // namespace dechirp::config
