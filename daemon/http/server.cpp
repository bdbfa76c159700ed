#include "daemon/http/server.hpp"

namespace dechirp {

std::unique_ptr<HttpServer> start_http_server(const Settings& /*settings*/) { return nullptr; }

}  // namespace dechirp
