#pragma once

#include <string>
#include <string_view>

#include "signal/results.hpp"

// One line of each text format, with its line break.
namespace dechirp {

/// `object` is a JSON object with at least one key, on one line. It gains `format_version`.
std::string json_row(std::string_view object);

/// Text is quoted as RFC 4180 has it. A spreadsheet would run what starts like a formula, unless an apostrophe leads.
std::string csv_cell(const FieldValue& value);

std::string csv_heading();
std::string csv_row(const Detection& detection);

/// Whether it has a DM and a width, and so the nine columns of heimdall's .cand files.
bool suits_cand(const Detection& detection);
/// `from_spectra` says that the input is one of powers, as heimdall's is.
std::string cand_row(const Detection& detection, bool from_spectra);
/// How many standard deviations a Gaussian exceeds with this probability; 0 for one half or more.
double gaussian_sigmas(double log10_p);

}  // namespace dechirp
