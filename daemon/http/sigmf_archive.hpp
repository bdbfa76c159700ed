#pragma once

#include <string>

#include "dumps/dump.hpp"

namespace dechirp::http {

/// The bytes of NAME.sigmf, a tar file of the two files that the dump would be on disk. `name` is under 80 bytes.
std::string sigmf_archive(const Dump& dump, const std::string& name);

}  // namespace dechirp::http
