#include "cli/commands.hpp"

namespace dechirp {

void add_info(Command& /*program*/) {}

}  // namespace dechirp
