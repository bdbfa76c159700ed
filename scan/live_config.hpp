#pragma once

#include <span>
#include <string>

#include "scan/scan.hpp"

namespace dechirp {

/// The TOML of the cheapest searches that find such signals again in such a stream. There must be a finding.
std::string live_config(const Stream& stream, std::span<const Finding> findings);

}  // namespace dechirp
