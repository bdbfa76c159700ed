#include "io/sources/radio.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <thread>
#include <utility>

#include "io/recordings/utc.hpp"
#include "io/sources/radio_timeline.hpp"
#include "io/sources/soapy_receiver.hpp"

namespace dechirp {
namespace {

/// How long one wait lasts, and so how soon a request to stop is seen.
constexpr std::chrono::milliseconds kRadioWait{100};
/// Many drivers only fall silent when their radio is unplugged.
constexpr double kLongestRadioSilenceS = 3;
constexpr double kFirstReopenWaitS = 0.1;
constexpr double kLongestReopenWaitS = 10;
/// A HackRF's ring is 4 MB.
constexpr std::size_t kMostBacklogBytes = 64U << 20U;
/// No crystal strays this far between two corrections.
constexpr double kNotableClockStepS = 0.01;

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Radio final : public Source {
 public:
  Radio(const RadioOptions& options, const std::atomic<bool>& stop)
      : options_(options),
        stop_(stop),
        receiver_(std::make_unique<SoapyReceiver>(options)),
        info_(receiver_->info()),
        rate_hz_(info_.sample_rate_hz.value_or(1)),
        timeline_(rate_hz_) {
    spdlog::info("the radio gives {} at {} samples/s, tuned to {} Hz", info_.format.name(), rate_hz_,
                 info_.center_frequency_hz.value_or(0));
    if (options.stream.sample_rate_hz.value_or(rate_hz_) != rate_hz_) {
      spdlog::warn("that is not the rate asked for; the service needs input.sample_rate_hz = {}", rate_hz_);
    }
    if (options.duration_s) info_.samples = std::llround(std::min<double>(*options.duration_s * rate_hz_, kMaxIndex));
    // A radio that comes back must carry on the same stream.
    options_.stream.format = info_.format;
    options_.stream.sample_rate_hz = options.stream.sample_rate_hz.value_or(rate_hz_);
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  Block read(std::size_t count) override {
    const std::int64_t end = info_.samples.value_or(kMaxIndex);
    Block block;
    bytes_.clear();
    for (std::int64_t held = 0; held < static_cast<std::int64_t>(count) && next_index_ < end;) {
      // Samples in hand do not wait for a radio that has failed.
      if (unread_.empty() && !receive(held == 0)) break;
      if (held == 0) {
        const long double into_transfer_s = (next_index_ - place_.index) / static_cast<long double>(rate_hz_);
        block = {{}, next_index_, seconds_after(place_.time_ns, into_transfer_s), center_hz_};
      }
      if (block.index != next_index_ - held || next_index_ >= end) break;
      const auto taken = std::min<std::size_t>(
          {count - held, unread_.size() / info_.sample_bytes(), static_cast<std::size_t>(end - next_index_)});
      const std::span<const std::byte> samples = unread_.first(taken * info_.sample_bytes());
      bytes_.insert(bytes_.end(), samples.begin(), samples.end());
      unread_ = unread_.subspan(samples.size());
      held += static_cast<std::int64_t>(taken);
      next_index_ += static_cast<std::int64_t>(taken);
    }
    block.samples = bytes_;
    return block;
  }

 private:
  /// Returns whether there are samples.
  bool receive(bool may_reopen) {
    while (!stop_ && (receiver_ || may_reopen)) {
      try {
        if (!receiver_) reopen();
        return receive_from_open_radio();
      } catch (const std::exception& error) {
        const std::string_view why = error.what();
        spdlog::warn("the radio failed ({}); reopening it in {} s", why.substr(0, why.find(".\n")), reopen_wait_s_);
        receiver_.reset();
        timeline_.note_reopening();
      }
    }
    return false;
  }

  void reopen() {
    const double due_s = steady_seconds() + reopen_wait_s_;
    reopen_wait_s_ = std::min(2 * reopen_wait_s_, kLongestReopenWaitS);
    while (!stop_ && steady_seconds() < due_s) std::this_thread::sleep_for(kRadioWait);
    if (stop_) return;
    receiver_ = std::make_unique<SoapyReceiver>(options_);
    if (receiver_->info().sample_rate_hz != rate_hz_) throw std::runtime_error("it came back at another rate");
    spdlog::info("the radio is open again");
  }

  /// After an overflow a driver may still hold a ring of old buffers. Without timestamps, only a transfer that had to
  /// be waited for shows how old they are, so they are gathered up to that one and placed together.
  bool receive_from_open_radio() {
    backlog_.clear();
    double asked_s = steady_seconds();
    for (double heard_s = asked_s; !stop_;) {
      const SoapyReceiver::Transfer transfer = receiver_->receive(kRadioWait);
      const double now_s = steady_seconds();
      std::span<const std::byte> samples = transfer.samples;
      if (!samples.empty()) transfer_s_ = samples_in(samples) / rate_hz_;
      const bool is_fresh = !samples.empty() && now_s - asked_s > transfer_s_ / 2;
      const bool is_stamped = transfer.hardware_ns && !timeline_.ignores_stamps();
      const bool gathers = !backlog_.empty() || (overflowed_ && !is_stamped);
      if (gathers) {
        backlog_.insert(backlog_.end(), samples.begin(), samples.end());
        const bool is_whole = is_fresh || transfer.overflowed || backlog_.size() >= kMostBacklogBytes;
        samples = is_whole ? std::span(backlog_) : std::span<const std::byte>();
      }
      if (!samples.empty()) {
        const auto hardware_ns = gathers ? std::nullopt : transfer.hardware_ns;
        accept(samples, {samples_in(samples), hardware_ns, now_s, now_ns(), is_fresh});
      }
      if (transfer.overflowed) timeline_.note_overflow();
      overflowed_ |= transfer.overflowed;
      if (!samples.empty()) return true;
      if (!transfer.samples.empty()) heard_s = now_s;
      if (!transfer.samples.empty() || transfer.overflowed) asked_s = steady_seconds();
      if (now_s - heard_s > kLongestRadioSilenceS + transfer_s_) throw std::runtime_error("it gives no samples");
    }
    return false;
  }

  [[nodiscard]] std::int64_t samples_in(std::span<const std::byte> bytes) const {
    return static_cast<std::int64_t>(bytes.size() / info_.sample_bytes());
  }

  void accept(std::span<const std::byte> samples, const RadioTimeline::Arrival& arrival) {
    const bool ignored_stamps = timeline_.ignores_stamps();
    place_ = timeline_.place(arrival);
    if (timeline_.ignores_stamps() && !ignored_stamps) {
      spdlog::info("the radio's timestamps disagree with its count of samples, so the host's clock stands in");
    }
    if (std::abs(place_.clock_step_s) > kNotableClockStepS) {
      spdlog::warn(
          "UTC steps by {:+.3f} s at index {}, to follow the host's clock: the radio lost samples without saying so, "
          "or "
          "that clock was set",
          place_.clock_step_s, place_.index);
    }
    if (place_.lost > 0) report_gap(arrival.host_s);
    if (std::exchange(overflowed_, false) && place_.lost == 0) {
      spdlog::warn("the radio reports an overflow at index {}, though its timestamps show no loss there", next_index_);
    }
    unread_ = samples;
    next_index_ = place_.index;
    center_hz_ = receiver_->info().center_frequency_hz;
    reopen_wait_s_ = kFirstReopenWaitS;
  }

  /// At most once a second, as a host that is too slow overflows without pause. The service reports each gap.
  void report_gap(double now_s) {
    lost_ += place_.lost;
    ++gaps_;
    if (now_s < next_report_s_) return;
    next_report_s_ = now_s + 1;
    spdlog::warn("gap: the radio lost {}{} samples from index {}; {} in {} gap(s) so far",
                 place_.estimated ? "about " : "", place_.lost, next_index_, lost_, gaps_);
  }

  RadioOptions options_;
  const std::atomic<bool>& stop_;
  std::unique_ptr<SoapyReceiver> receiver_;
  SourceInfo info_;
  double rate_hz_;
  RadioTimeline timeline_;
  double reopen_wait_s_ = kFirstReopenWaitS;

  /// Of the last transfer. What is left of it starts at `next_index_`.
  RadioTimeline::Place place_;
  std::optional<double> center_hz_;
  double transfer_s_ = 0;
  std::span<const std::byte> unread_;
  std::int64_t next_index_ = 0;
  std::vector<std::byte> bytes_;
  std::vector<std::byte> backlog_;

  bool overflowed_ = false;
  std::int64_t lost_ = 0;
  std::int64_t gaps_ = 0;
  double next_report_s_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_radio(const RadioOptions& options, const std::atomic<bool>& stop) {
  return std::make_unique<Radio>(options, stop);
}

}  // namespace dechirp
