#pragma once

#include <string>

#include "dumps/dump_data.hpp"

namespace dechirp {

/// The text of NAME.sigmf-meta, for a dump that has samples.
std::string sigmf_meta(const Dump& dump, const DumpData& data, const std::string& name);

/// The metadata of the dump `name` starts with this, until someone renames or edits it.
std::string sigmf_meta_start(const std::string& name);

}  // namespace dechirp
