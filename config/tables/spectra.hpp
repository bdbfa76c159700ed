#pragma once

#include "config/tables/sockets.hpp"

// The keys of [input] that describe a telescope's band and where it points.
namespace dechirp::config {

/// Adds `spectra` to the claims.
void read_spectra_claims(const Value& table, StreamClaims& claims);

/// Sets the channels, and with them the centre frequency; the observation; and the length. `input` has its format.
void settle_spectra(const Value& table, const StreamFacts& recording, InputSettings& input);

}  // namespace dechirp::config
