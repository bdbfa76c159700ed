#pragma once

#include <cstdint>

#include "signal/descriptor.hpp"

namespace dechirp {

/// A TCP port on 127.0.0.1 that is set aside for a child process for as long as this object lives.
class DemoPort {
 public:
  /// Takes any free port if `preferred` is in use. Throws std::system_error if there is none.
  explicit DemoPort(std::uint16_t preferred);

  [[nodiscard]] std::uint16_t number() const { return number_; }

 private:
  bool claim(std::uint16_t port);

  OwnedDescriptor tcp_;
  OwnedDescriptor udp_;
  std::uint16_t number_ = 0;
};

}  // namespace dechirp
