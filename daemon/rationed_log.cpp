#include "daemon/rationed_log.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <utility>

namespace dechirp {
namespace {

spdlog::level::level_enum to_spdlog(RationedLog::Level level) {
  return std::array{spdlog::level::info, spdlog::level::warn, spdlog::level::err}.at(static_cast<std::size_t>(level));
}

}  // namespace

void RationedLog::add(std::string line) {
  ++count_;
  if (lines_allowed_ > 0 && line != last_logged_) {
    --lines_allowed_;
    spdlog::log(to_spdlog(level_), "{}", line);
    last_logged_ = std::move(line);
  } else {
    ++unlogged_;
    last_unlogged_ = std::move(line);
  }
}

void RationedLog::tick(Clock::time_point now) {
  if (now < next_ration_) return;
  next_ration_ = now + kInterval;
  if (unlogged_ > 0) return flush();
  lines_allowed_ = std::min(lines_allowed_ + 1, kBurst);
  last_logged_.clear();
}

void RationedLog::renew() {
  lines_allowed_ = kBurst;
  last_logged_.clear();
}

void RationedLog::flush() {
  if (unlogged_ == 0) return;
  spdlog::log(to_spdlog(level_), "the last of {} more, {} in all: {}", std::exchange(unlogged_, 0), count_,
              last_unlogged_);
}

}  // namespace dechirp
