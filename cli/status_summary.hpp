#pragma once

#include <string>

namespace dechirp {

/// The JSON object of a control socket's status, as lines for people.
std::string summarise_status(const std::string& status_json);

}  // namespace dechirp
