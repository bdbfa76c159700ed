#include "daemon/rejections.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace dechirp {

void Rejections::add(const std::string& why) {
  ++count_;
  if (lines_allowed_ > 0 && why != last_logged_) {
    --lines_allowed_;
    last_logged_ = why;
    spdlog::warn("rejected a message: {}", why);
  } else {
    ++unlogged_;
    last_unlogged_ = why;
  }
}

void Rejections::tick() {
  if (unlogged_ > 0) {
    spdlog::warn("rejected {} more message(s), {} in all; the last: {}", unlogged_, count_, last_unlogged_);
  }
  unlogged_ = 0;
  lines_allowed_ = std::min(lines_allowed_ + 1, kBurst);
}

}  // namespace dechirp
