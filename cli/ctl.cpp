#include "cli/commands.hpp"

namespace dechirp {

void add_ctl(Command& /*program*/) {}

}  // namespace dechirp
