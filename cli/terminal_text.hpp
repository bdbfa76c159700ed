#pragma once

#include <algorithm>
#include <string>

namespace dechirp {

/// A row may hold a path or a name, which must not steer the terminal.
inline std::string without_control_characters(std::string row) {
  const auto is_control = [](unsigned char letter) { return letter < ' ' || letter == 0x7f; };
  std::ranges::replace_if(row, is_control, '?');
  return row;
}

}  // namespace dechirp
