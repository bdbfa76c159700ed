#pragma once

#include <span>
#include <string>

#include "scan/scan.hpp"

namespace dechirp {

/// Throws InputError if no picture of such a name can be drawn.
void check_picture(const std::string& path);

/// The report's waterfall, with the signals marked and labelled.
void draw_scan(const std::string& path, const std::string& title, const ScanReport& report,
               std::span<const Signal> signals);

}  // namespace dechirp
