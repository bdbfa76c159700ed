#pragma once

#include <string>

#include "io/cutouts/cutout.hpp"

// The HDF5 file of one candidate, as the package `your` writes it for FETCH.
namespace dechirp {

/// The name that `your` would give the file, without ".h5".
std::string candidate_name(const Cutout& cutout);
/// All of the file's bytes.
std::string fetch_file(const Cutout& cutout);

}  // namespace dechirp
