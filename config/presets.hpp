#pragma once

#include <string_view>

#include "config/configuration.hpp"
#include "dechirp/config.hpp"

namespace dechirp {

/// The text of config/NAME.toml, which is compiled in. Throws InputError for an unknown name.
std::string_view preset_text(std::string_view name);
Configuration load_configuration(const ConfigOptions& options);

}  // namespace dechirp
