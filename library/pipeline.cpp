#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <cmath>
#include <mutex>
#include <utility>

#include "dechirp/dechirp.hpp"
#include "library/offline.hpp"

namespace dechirp {
namespace {

/// spdlog's own default logger, which has no name, writes to stdout. One that the caller has chosen stays.
void keep_log_off_stdout() {
  if (!spdlog::default_logger()->name().empty()) return;
  const auto log = std::make_shared<spdlog::logger>("dechirp", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  log->set_level(spdlog::level::warn);
  spdlog::set_default_logger(log);
}

}  // namespace

struct Pipeline::State final : ResultSink {
  State(const ConfigOptions& config, const std::optional<std::string>& recording) : search(config, recording) {}
  void on_detection(const Detection& detection) override { found.push_back(detection); }
  void on_signal(const Signal& signal) override { joined.push_back(signal); }
  void on_profile(const Profile& profile) override {
    constexpr std::size_t kMostProfiles = 1024;
    if (profiles.size() == kMostProfiles) profiles.erase(profiles.begin());
    profiles.push_back(profile);
  }
  void on_event(const Event& event) override { log_search_event(event); }

  std::vector<Detection> hand_over() {
    signals = std::exchange(joined, {});
    return std::exchange(found, {});
  }

  /// Since the last call that returned, and the signals of that call.
  std::vector<Detection> found;
  std::vector<Signal> joined;
  std::vector<Signal> signals;
  std::vector<Profile> profiles;
  OfflineSearch search;
  Engine engine = search.start(*this);
};

Pipeline::Pipeline(const ConfigOptions& config, const std::optional<std::string>& recording,
                   std::function<void()> keep_going) {
  static std::once_flag once;
  std::call_once(once, keep_log_off_stdout);
  state_ = std::make_unique<State>(config, recording);
  if (keep_going) state_->search.keep_going = std::move(keep_going);
}

Pipeline::~Pipeline() = default;

std::vector<Detection> Pipeline::push(std::span<const std::byte> samples, const BlockHeader& header) {
  if (const std::size_t size = state_->search.settings.input.sample_bytes(); samples.size() % size != 0) {
    throw InputError(fmt::format("{} bytes are not whole samples of {} bytes each.", samples.size(), size));
  }
  if (header.index.value_or(0) < 0 || header.index > kMaxIndex || header.time_ns.value_or(0) < 0 ||
      !std::isfinite(header.center_frequency_hz.value_or(0))) {
    throw InputError("index must be from 0 to 2^53, time_ns 0 or more, and center_frequency_hz finite.");
  }
  // Only a stream that states its indices can have a gap, and an empty block learns the next one.
  const std::int64_t index = header.index ? *header.index : state_->engine.push({});
  state_->search.push(state_->engine, {samples, index, header.time_ns, header.center_frequency_hz});
  state_->search.drain(state_->engine);
  return state_->hand_over();
}

std::vector<Detection> Pipeline::end() {
  state_->search.finish(state_->engine);
  return state_->hand_over();
}

const std::vector<Signal>& Pipeline::signals() const { return state_->signals; }
std::vector<Profile> Pipeline::take_profiles() { return std::exchange(state_->profiles, {}); }

Report Pipeline::report() const {
  const InputSettings& input = state_->search.settings.input;
  const Status now = state_->engine.status();
  Report report{input.format.name(),   input.channels,      now.backend,         now.device,      now.samples_received,
                now.samples_processed, now.samples_dropped, now.samples_pending, now.samples_lost};
  if (input.spectra) report.frequency_channels = input.spectra->count;
  for (const SearchStatus& search : now.searches) {
    report.peaks_overflowed += search.peaks_overflowed;
    report.detections_capped += search.detections_capped;
    report.signals_cut_short += search.signals_cut_short;
    report.confirmations_skipped += search.confirmations_skipped;
  }
  return report;
}

}  // namespace dechirp
