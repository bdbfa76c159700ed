#include "daemon/dumps/dumper.hpp"

namespace dechirp {

std::unique_ptr<Dumper> start_dumper(const Settings&, const Pipeline&, ResultSink&, std::function<void()>) {
  return nullptr;
}

}  // namespace dechirp
