#pragma once

#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace dechirp {

/// The prefixes that someone has subscribed to, in bounded memory. Past the bound it errs towards "wanted".
class Subscriptions {
 public:
  static constexpr std::size_t kMaxPrefixes = 4096;
  /// Longer than any topic.
  static constexpr std::size_t kMaxPrefixBytes = 128;

  /// These return whether `cover` may now answer otherwise.
  bool add(std::string_view prefix);
  bool remove(std::string_view prefix);

  [[nodiscard]] bool cover(std::string_view topic) const;

 private:
  std::set<std::string, std::less<>> prefixes_;
  /// Some prefix went unrecorded, so there is no telling when its subscriber leaves.
  bool overflowed_ = false;
};

}  // namespace dechirp
