#include "io/sinks/subscriptions.hpp"

#include <utility>

namespace dechirp {

bool Subscriptions::add(std::string_view prefix) {
  if (prefix.size() > kMaxPrefixBytes || prefixes_.contains(prefix)) return false;
  if (prefixes_.size() == kMaxPrefixes) return !std::exchange(overflowed_, true);
  prefixes_.emplace(prefix);
  return true;
}

bool Subscriptions::remove(std::string_view prefix) { return prefixes_.erase(std::string(prefix)) > 0; }

bool Subscriptions::cover(std::string_view topic) const {
  for (std::size_t length = 0; length <= topic.size(); ++length) {
    if (prefixes_.contains(topic.substr(0, length))) return true;
  }
  return overflowed_;
}

}  // namespace dechirp
