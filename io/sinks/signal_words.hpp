#pragma once

#include <string>
#include <string_view>

#include "dechirp/signal.hpp"

// A signal's numbers as people write them, for tables and labels. Each is empty if the signal has no such number.
namespace dechirp {

/// To so many significant digits, as "46.7 kHz/s" or "250 us".
std::string with_prefix(double value, std::string_view unit, int digits = 3);

/// "1 to 15 kHz", "868.1 MHz" for a carrier, or "125 kHz at 868.1 MHz" where the edges would look alike.
std::string frequency_words(const Signal& signal);
/// "+46.7 kHz/s", but not of a carrier.
std::string rate_words(const Signal& signal);
/// "19, every 1.000 s".
std::string repeat_words(const Signal& signal);
/// "38.8 dB", or "17.6 sigma" where decibels would not tell how far it stands out, as of a sum of many cells.
std::string snr_words(const Signal& signal);
/// Its `values`, as their kinds show them.
std::string value_words(const Signal& signal);

}  // namespace dechirp
