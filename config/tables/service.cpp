#include "config/settings.hpp"
#include "config/value.hpp"

namespace dechirp::config {

void read_service(const Value& top, const std::string& /*folder*/, Settings& /*settings*/) {
  if (const auto table = top.find("service"))
    table->fail("is not supported by this version", "Remove the [service] table.");
}

}  // namespace dechirp::config
