#include "config/settings.hpp"
#include "config/value.hpp"

namespace dechirp::config {

void read_http(const Value& top, const std::string& /*folder*/, Settings& /*settings*/) {
  if (const auto table = top.find("http")) table->fail("is not supported by this version", "Remove the [http] table.");
}

}  // namespace dechirp::config
