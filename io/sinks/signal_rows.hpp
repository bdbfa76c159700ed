#pragma once

#include <string>

#include "dechirp/signal.hpp"

// Signals as CSV. Each line has its line break.
namespace dechirp {

std::string signal_csv_heading();
/// All but its track.
std::string signal_csv_row(const Signal& signal);

}  // namespace dechirp
