#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <set>

#include "io/packets/packet.hpp"

namespace dechirp::packets {

/// The streams or threads that arrive in place of the wanted ones. They may only be sharing a port, so they are worth
/// naming when the wanted ones have stayed away for a second.
class OtherIds {
 public:
  explicit OtherIds(std::size_t most_named) : most_named_(most_named) {}

  /// Returns true once, when it is time to name them.
  bool add(std::optional<std::uint32_t> id, Clock::time_point now) {
    if (is_named_) return false;
    if (!since_) since_ = now;
    if (id && ids_.size() < most_named_) ids_.insert(*id);
    is_named_ = now - *since_ >= std::chrono::seconds(1);
    return is_named_;
  }

  [[nodiscard]] const std::set<std::uint32_t>& ids() const { return ids_; }

 private:
  std::size_t most_named_;
  std::set<std::uint32_t> ids_;
  std::optional<Clock::time_point> since_;
  bool is_named_ = false;
};

}  // namespace dechirp::packets
