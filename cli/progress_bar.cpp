#include "cli/progress_bar.hpp"

#include <spdlog/sinks/sink.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

namespace dechirp {

/// The terminal's last line. As the log's first sink, it clears itself before each message.
class ProgressBar::Line final : public spdlog::sinks::sink {
 public:
  void show(std::string text) {
    winsize window{};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) text = text.substr(0, window.ws_col - 1);
    std::fprintf(stderr, "\r%s\x1b[K", text.c_str());
    shown_ = true;
  }
  void clear() {
    if (shown_.exchange(false)) std::fputs("\r\x1b[K", stderr);
  }

  void log(const spdlog::details::log_msg& /*message*/) override { clear(); }
  void flush() override {}
  void set_pattern(const std::string& /*pattern*/) override {}
  void set_formatter(std::unique_ptr<spdlog::formatter> /*formatter*/) override {}

 private:
  std::atomic<bool> shown_ = false;
};

ProgressBar::ProgressBar(const SourceInfo& info) : info_(info) {
  if (isatty(STDERR_FILENO) == 0 || info.origin == SourceInfo::Origin::radio) return;
  line_ = std::make_shared<Line>();
  auto& sinks = spdlog::default_logger_raw()->sinks();
  sinks.insert(sinks.begin(), line_);
}

ProgressBar::~ProgressBar() {
  hide();
  if (line_) std::erase(spdlog::default_logger_raw()->sinks(), line_);
}

void ProgressBar::hide() {
  if (line_) line_->clear();
}

void ProgressBar::add(std::int64_t samples) {
  constexpr std::chrono::milliseconds kRedraw{100};
  constexpr std::size_t kBarWidth = 24;
  if (!line_) return;
  samples_ += samples;
  const Clock::time_point now = Clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + kRedraw;
  if (!started_) started_ = now;

  const double elapsed_s = std::chrono::duration<double>(now - *started_).count();
  const double done_s = samples_ / info_.sample_rate_hz.value_or(1);
  std::string text = fmt::format("{:.1f} s", done_s);
  if (elapsed_s > 0) text += fmt::format(", {:.3g} times real time", done_s / elapsed_s);
  if (info_.samples && samples_ > 0) {
    const double share = static_cast<double>(samples_) / static_cast<double>(std::max(*info_.samples, samples_));
    const std::string filled(static_cast<std::size_t>(share * kBarWidth), '#');
    text = fmt::format("[{:<{}}] {:3.0f}%  {}", filled, kBarWidth, 100 * share, text);
    if (elapsed_s > 0) text += fmt::format(", {:.0f} s left", elapsed_s * (1 / share - 1));
  }
  line_->show(std::move(text));
}

}  // namespace dechirp
