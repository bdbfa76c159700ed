#pragma once

#include <stdexcept>

namespace dechirp {

/// Wrong usage, configuration or input. The text names the cause and the remedy; programs exit with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace dechirp
