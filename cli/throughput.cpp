#include "cli/throughput.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <stdexcept>
#include <utility>

#include "cli/noise_loop.hpp"
#include "dechirp/error.hpp"
#include "kernels/operations/chain.hpp"
#include "pipeline/engine.hpp"
#include "pipeline/planning/plan.hpp"
#include "program/workers.hpp"

namespace dechirp {
namespace {

using Clock = Engine::Clock;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t kDetectionsKept = 64;
constexpr double kWarmUpShare = 0.2;

class FirstDetections final : public ResultSink {
 public:
  void on_detection(const Detection& detection) override {
    if (kept.size() < kDetectionsKept) kept.push_back(detection);
  }
  std::vector<Detection> kept;
};

/// A search of lines is not finished with a sample until its longest line has passed, which may take a minute of the
/// stream. Its frames tell at once how far it has got.
double samples_searched(const std::vector<SearchPlan>& searches, const Status& status) {
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t s = 0; s < searches.size(); ++s) {
    const BankPlan& bank = searches[s].bank;
    const std::uint64_t by_frames = status.searches[s].frames * bank.hop * bank.decimation();
    // So do those of a span that takes minutes, where its one trial is no work beside its channeliser.
    const bool goes_by_frames = bank.chain && (!bank.circular || (bank.channeliser && bank.trial_count() == 1));
    least = std::min(least, static_cast<double>(goes_by_frames ? by_frames : status.samples_processed));
  }
  return least;
}

/// Keeps a pipeline fed, a full slot at a time.
class Driver {
 public:
  Driver(Engine& pipeline, const Settings& settings, const std::vector<SearchPlan>& searches, const TimedStream& stream)
      : pipeline_(pipeline),
        searches_(searches),
        slot_(pipeline.footprint().slot_samples),
        noise_(stream.loop.empty()
                   ? std::make_shared<NoiseLoop>(settings.input, stream.steady, noise_period(settings), slot_)
                   : std::make_shared<NoiseLoop>(settings.input, stream.loop, slot_)),
        opening_(stream.opening),
        sample_bytes_(settings.input.sample_bytes()),
        planted_samples_((opening_.size() + stream.loop.size()) / sample_bytes_) {}

  /// Returns just as a job has finished some samples, once `time` and two such jobs have passed.
  Status run(Seconds time) {
    const Clock::time_point start = Clock::now();
    for (int jobs = 0;;) {
      while (pipeline_.has_room()) pipeline_.push(next_block());
      pipeline_.advance(std::chrono::milliseconds(100));
      Status status = pipeline_.status();
      const double searched = samples_searched(searches_, status);
      if (std::exchange(searched_, searched) == searched) continue;
      if (++jobs >= 2 && Clock::now() - start >= time && status.samples_processed >= planted_samples_) return status;
    }
  }

 private:
  /// The noise has an owner, as a message from ZeroMQ has, so it is copied once.
  Block next_block() {
    if (opened_ < opening_.size()) {
      const std::size_t bytes = std::min(slot_ * sample_bytes_, opening_.size() - opened_);
      return {.samples = opening_.subspan(std::exchange(opened_, opened_ + bytes), bytes)};
    }
    return {.samples = noise_->block(std::exchange(index_, index_ + slot_), slot_), .owner = noise_};
  }

  Engine& pipeline_;
  const std::vector<SearchPlan>& searches_;
  std::int64_t slot_;
  std::shared_ptr<const NoiseLoop> noise_;
  std::span<const std::byte> opening_;
  std::size_t sample_bytes_;
  /// These are searched before any timing starts.
  std::uint64_t planted_samples_;
  std::size_t opened_ = 0;
  std::int64_t index_ = 0;
  double searched_ = 0;
};

}  // namespace

/// An odd period keeps the frames from repeating too. Spectra are too large for a cache long before that.
std::int64_t noise_period(const Settings& settings) {
  constexpr std::int64_t kSpectraBytes = 1 << 27;
  std::int64_t period = settings.input.spectra ? kSpectraBytes / settings.input.sample_bytes() : 1 << 20;
  for (const SearchPlan& search : outline_searches(settings)) {
    if (search.role != SearchPlan::Role::detections || (settings.input.spectra && !search.bank.circular)) continue;
    period = std::max(period, search.bank.span_length() * search.decimation());
  }
  return std::min<std::int64_t>(period, 1 << 25) + 1;
}

Throughput measure_throughput(const Settings& settings, double seconds, const TimedStream& stream) {
  if (settings.searches.empty()) throw InputError("there is no [[search]] to time.\nAdd one.");
  std::vector<SearchPlan> searches = outline_searches(settings);
  std::erase_if(searches, [](const SearchPlan& plan) { return plan.role != SearchPlan::Role::detections; });

  // The least buffer holds two slots, which is enough to keep every job full.
  Settings flat_out = settings;
  flat_out.input.on_overload = InputSettings::Overload::wait;
  flat_out.input.buffer_s = 0;
  flat_out.compute.failover = false;
  FirstDetections sink;
  Engine pipeline(flat_out, sink, {.workers = &program_workers(), .diagnoses = false});
  Driver driver(pipeline, settings, searches, stream);

  const Status before = driver.run(Seconds(kWarmUpShare * seconds));
  const Clock::time_point start = Clock::now();
  const Status after = driver.run(Seconds(seconds));
  const double elapsed_s = Seconds(Clock::now() - start).count();

  const double samples = samples_searched(searches, after) - samples_searched(searches, before);
  Throughput throughput{samples / elapsed_s, 0, after, pipeline.footprint(), std::move(sink.kept)};
  for (std::size_t s = 0; s < searches.size(); ++s) {
    const BankPlan& bank = searches[s].bank;
    const auto frames = static_cast<double>(after.searches[s].frames - before.searches[s].frames);
    const auto hop = static_cast<double>(bank.hop * searches[s].decimation());
    const auto searched = static_cast<double>(after.searches[s].frames + bank.integrate + 1);
    if (searched * hop < static_cast<double>(after.samples_processed)) {
      throw std::runtime_error(fmt::format("search \"{}\" took {} frames from {} samples, which is too few.",
                                           after.searches[s].name, after.searches[s].frames, after.samples_processed));
    }
    throughput.trial_samples_per_s += frames * trial_samples_per_frame(bank, settings.input.channels) / elapsed_s;
  }
  return throughput;
}

}  // namespace dechirp
