#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace dechirp {

/// A text may hold a path or a name, which must not steer the terminal.
inline std::string without_control_characters(std::string text, std::string_view spared = {}) {
  const auto is_control = [spared](unsigned char letter) {
    return (letter < ' ' || letter == 0x7f) && spared.find(static_cast<char>(letter)) == std::string_view::npos;
  };
  std::ranges::replace_if(text, is_control, '?');
  return text;
}

}  // namespace dechirp
