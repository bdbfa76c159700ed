#include "daemon/http/access.hpp"

#include <algorithm>

#include "daemon/http/sample_routes.hpp"

namespace dechirp::http {
namespace {

bool is_listed_host(const Authority& authority, const HttpSettings& settings) {
  return std::ranges::find(settings.allowed_hosts, authority.host) != settings.allowed_hosts.end();
}

/// Only a name can be pointed somewhere else. The port is free because tunnels change it.
bool is_own_host(const std::optional<Authority>& host, const HttpSettings& settings) {
  return host && (host->is_address() || host->host == "localhost" || is_listed_host(*host, settings));
}

/// A proxy may have replaced the Host that the browser sent.
bool is_own_origin(std::string_view origin, const std::optional<Authority>& host, const HttpSettings& settings) {
  if (!origin.starts_with("http://") && !origin.starts_with("https://")) return false;
  const std::optional<Authority> authority = Authority::parse(origin.substr(origin.find('/') + 2));
  return authority && (authority == host || is_listed_host(*authority, settings));
}

}  // namespace

std::optional<Response> refusal(const Request& request, const HttpSettings& settings) {
  // Browsers always send a Host; some health checkers do not.
  const std::optional<Authority> host = Authority::parse(request.host.value_or("localhost"));
  if (!is_own_host(host, settings)) {
    return Response{403, "The service does not answer to this host name. Add the name to http.allowed_hosts.\n"};
  }
  // An image comes with no Origin, and could hold the place of a page, or keep the service drawing.
  const bool is_costly =
      request.path() == "/stream" || request.path() == kPicturePath || request.path() == kSamplesPath;
  const bool from_elsewhere = request.fetch_site == "cross-site" || request.fetch_site == "same-site";
  if ((request.origin && !is_own_origin(*request.origin, host, settings)) || (from_elsewhere && is_costly)) {
    return Response{403, "Pages of other sites may not read the service. Add a proxy's name to http.allowed_hosts.\n"};
  }
  if (request.method != "GET" && request.method != "HEAD") {
    return Response{405, "The service is read-only over HTTP. Control it with dechirp ctl.\n"};
  }
  return std::nullopt;
}

}  // namespace dechirp::http
