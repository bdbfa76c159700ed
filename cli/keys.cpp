#include "cli/commands.hpp"

namespace dechirp {

void add_keys(Command& /*program*/) {}

}  // namespace dechirp
