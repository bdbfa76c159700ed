#include "config/settings.hpp"
#include "config/value.hpp"

namespace dechirp::config {

void read_dump(const Value& top, const std::string& /*folder*/, Settings& /*settings*/) {
  if (const auto table = top.find("dump")) table->fail("is not supported by this version", "Remove the [dump] table.");
}

}  // namespace dechirp::config
