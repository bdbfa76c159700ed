#pragma once

#include "pipeline/workers.hpp"

namespace dechirp {

/// A program does not wait for a hung driver or a dead mount: `run_program` exits without joining these.
inline Workers& program_workers() {
  static Workers workers;
  return workers;
}

}  // namespace dechirp
