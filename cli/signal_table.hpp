#pragma once

#include <string>

#include "dechirp/signal.hpp"

// Signals as lines for people to read.
namespace dechirp {

std::string signal_heading(bool with_search = false);
/// It holds no character that could steer a terminal.
std::string signal_row(const Signal& signal, bool with_search = false);

}  // namespace dechirp
