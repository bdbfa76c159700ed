#include "cli/commands.hpp"

namespace dechirp {

void add_record(Command& /*program*/) {}

}  // namespace dechirp
