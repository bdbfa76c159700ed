#pragma once

#include <optional>

#include "config/tables/http.hpp"
#include "daemon/http/site.hpp"

namespace dechirp::http {

/// Why a request may not be answered, if it may not. This keeps other sites' pages from reading the service through
/// a visitor's browser, directly or by pointing a name of theirs at its address.
std::optional<Response> refusal(const Request& request, const HttpSettings& settings);

}  // namespace dechirp::http
