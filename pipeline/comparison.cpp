#include "pipeline/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <future>
#include <iterator>
#include <limits>
#include <optional>

#include "kernels/host/peak_finder.hpp"
#include "kernels/simd/simd.hpp"
#include "pipeline/workers.hpp"

namespace dechirp {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kInterval{1};
/// Rounding gives a hundredth of this.
constexpr double kLargestComparisonError = 0.01;
/// Trial-samples of a frame: few where the rows cross the bus, and enough to outweigh conditioning where it is timed.
constexpr std::size_t kProbeWork = 1U << 16U;
constexpr std::size_t kTimedWork = 1U << 24U;
/// A clear peak is 1.5 dB over its threshold. One with this share of its score, about 1.5 dB less, is as strong.
constexpr float kClearPeak = 1.41F;
constexpr double kLeastScoreShare = 0.7;
/// Misses in a row: one by the search, and two by its twin.
constexpr int kMissesToFail = 3;

/// Keeps at most `most`, evenly spaced and with the last among them. Returns their spacing.
template <class T>
std::size_t thin(std::vector<T>& values, std::size_t most) {
  const std::size_t stride = (values.size() + most - 1) / most;
  std::vector<T> kept;
  for (std::size_t i = (values.size() - 1) % stride; i < values.size(); i += stride) kept.push_back(values[i]);
  values = std::move(kept);
  return stride;
}

void thin_trials(QuadraticPhases& trials, std::size_t most) { thin(trials.rates, most / trials.oversample); }
void thin_trials(PhaseFilters& trials, std::size_t most) {
  const std::size_t stride = thin(trials.scales, most);
  if (trials.step) *trials.step *= static_cast<double>(stride);
}
void thin_trials(MatchedFilters& trials, std::size_t most) {
  thin(trials.responses, most / 2);
  thin(trials.dopplers, most / trials.responses.size());
  thin(trials.slides, most / trials.responses.size());
}

/// A bank of lines has no frame that stands alone.
bool has_probe(const BankPlan& bank) { return !bank.chain && !bank.returns_rows(); }

/// Searches single frames. It blanks nothing, because rounding can tip that decision either way.
BankPlan twin_of(BankPlan bank) {
  bank.integrate = bank.max_frames = 1;
  if (bank.conditioning) {
    bank.conditioning->impulse_limit = 0;
    bank.conditioning->blank_kurtosis = false;
  }
  return bank;
}

BankPlan sample_of(const BankPlan& search, std::size_t work) {
  BankPlan bank = twin_of(search);
  std::visit([&](auto& trials) { thin_trials(trials, std::max<std::size_t>(work / bank.length, 4)); }, bank.trials);
  bank.screen.reset();
  return bank;
}

/// Its rows are compared cell by cell, and rounding can tip excision too.
BankPlan probe_of(const BankPlan& search) {
  BankPlan probe = sample_of(search, kProbeWork);
  probe.boxcars.clear();
  probe.excision.reset();
  return probe;
}

double largest_error(std::span<const float> live, std::span<const float> cpu) {
  const double strongest = std::max(std::ranges::max(cpu), 1.0F);
  double largest = 0;
  for (std::size_t i = 0; i < cpu.size(); ++i) {
    const double error = std::abs(live[i] - cpu[i]) / strongest;
    if (!std::isfinite(error)) return std::numeric_limits<float>::max();
    largest = std::max(largest, error);
  }
  return largest;
}

/// What a screened bank made of one frame.
struct ScreenedFrame {
  std::vector<Peak> peaks;
  /// The budget was spent, so that only some peak is promised.
  bool skipped = false;
  /// Some of the frame was blanked or excised, or it had no noise estimate, so the CPU searches other values.
  bool altered = false;
};

ScreenedFrame last_frame_of(const BankResults& results, std::uint32_t channels) {
  const std::size_t span = results.frames.size() / channels - 1;
  const auto is_altered = [](const FrameReport& report) {
    return report.blanked_samples > 0 || report.blanked_bins > 0 || report.excised > 0 || report.evidence == 0;
  };
  ScreenedFrame frame{.peaks = {},
                      .skipped = results.confirmations_skipped > 0,
                      .altered = std::ranges::any_of(results.frames.last(channels), is_altered)};
  std::ranges::copy_if(results.peaks, std::back_inserter(frame.peaks),
                       [&](const Peak& peak) { return peak.span == span; });
  return frame;
}

enum class ScreenCheck : std::uint8_t { none, found, missed, in_doubt };

/// `exhaustive` are the peaks of `bank`, which has some of the screened bank's trials.
ScreenCheck check_screen(const BankPlan& bank, std::uint32_t channels, std::span<const Peak> exhaustive,
                         const ScreenedFrame& screened) {
  const auto score = [&](const Peak& peak) { return window_score<double>(peak.sum, 1.0 * peak.width * channels); };
  double best = 0;
  for (const Peak& peak : exhaustive) {
    const float threshold = std::ranges::find(bank.boxcars, peak.width, &Boxcar::width)->threshold;
    if (peak.sum >= kClearPeak * threshold) best = std::max(best, score(peak));
  }
  if (best == 0) return ScreenCheck::none;
  const auto is_as_strong = [&](const Peak& peak) { return score(peak) >= kLeastScoreShare * best; };
  if (std::ranges::any_of(screened.peaks, is_as_strong)) return ScreenCheck::found;
  if (screened.skipped && !screened.peaks.empty()) return ScreenCheck::none;
  return screened.altered ? ScreenCheck::in_doubt : ScreenCheck::missed;
}

struct Verdict {
  double error = 0;
  ScreenCheck screen = ScreenCheck::none;
};

/// A job as one probe saw it.
struct KeptJob {
  Job job;
  BankJob probe;
  std::vector<std::byte> wire;
};

/// One thread of the CPU back end, with two banks for each search: its probe, and a larger sample to time.
class Rerunner {
 public:
  Rerunner(const BackendPlan& plan, std::shared_ptr<ComparisonLog> log) : plan_{plan.input}, log_(std::move(log)) {
    for (const BankPlan& bank : plan.banks) {
      if (has_probe(bank)) plan_.banks.insert(plan_.banks.end(), {probe_of(bank), sample_of(bank, kTimedWork)});
    }
    backend_ = make_simd_backend(plan_, {.threads = 1});
  }

  /// Only the last job has a frame, which gave `live_rows`, and `screened` if the search has a screen.
  Verdict rerun(std::size_t search, const std::deque<KeptJob>& jobs, std::span<const float> live_rows,
                const std::optional<ScreenedFrame>& screened) {
    const std::size_t probe = 2 * search;
    const std::size_t timed = probe + 1;
    std::span<const float> rows;
    for (const KeptJob& kept : jobs) {
      Job job = kept.job;
      job.banks.resize(plan_.banks.size());
      job.banks[probe] = job.banks[timed] = kept.probe;
      job.banks[timed].frames = 0;
      std::ranges::copy(kept.wire, backend_->free_slot().begin());
      rows = run(job).banks[probe].rows;
    }
    const double error = largest_error(live_rows, rows);

    Job job{.banks = std::vector<BankJob>(plan_.banks.size())};
    job.banks[timed] = {.first_sample = jobs.back().probe.first_sample, .frames = 1};
    const Clock::time_point start = Clock::now();
    const std::span<const Peak> peaks = run(job).banks[timed].peaks;
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    const BankPlan& bank = plan_.banks[timed];
    const ScreenCheck screen =
        screened ? check_screen(bank, plan_.input.channels, peaks, *screened) : ScreenCheck::none;
    const bool missed = screen == ScreenCheck::missed;
    log_->add({1, error, static_cast<double>(bank.trial_count()) * bank.length * plan_.input.channels, elapsed.count(),
               missed || screen == ScreenCheck::found ? 1U : 0U, missed ? 1U : 0U});
    return {error, screen};
  }

  [[nodiscard]] std::size_t memory_bytes() const { return backend_->memory_bytes(); }

 private:
  const JobResults& run(const Job& job) {
    backend_->submit(job);
    while (true) {
      if (const JobResults* results = backend_->collect(std::chrono::seconds(1))) return *results;
    }
  }

  BackendPlan plan_;
  std::shared_ptr<ComparisonLog> log_;
  std::unique_ptr<Backend> backend_;
};

class ComparingBackend final : public Backend {
 public:
  ComparingBackend(std::unique_ptr<Backend> live, const BackendPlan& plan, std::shared_ptr<ComparisonLog> log,
                   bool enforces)
      : live_(std::move(live)),
        sample_bytes_(plan.input.sample_bytes()),
        channels_(plan.input.channels),
        first_probe_(plan.banks.size()),
        enforces_(enforces),
        rerunner_(plan, std::move(log)) {
    for (std::size_t b = 0; b < plan.banks.size(); ++b) {
      const BankPlan& bank = plan.banks[b];
      if (!has_probe(bank)) continue;
      searches_.push_back(
          {b, bank.length, bank.hop, bank.decimation(), bank.tuner ? std::ssize(bank.tuner->taps) / 2 : 0});
    }
    banks_ = first_probe_ + searches_.size();
    for (Search& search : searches_) {
      if (plan.banks[search.bank].screen) search.twin = banks_++;
    }
  }

  [[nodiscard]] std::string name() const override { return live_->name(); }
  [[nodiscard]] std::string device() const override { return live_->device(); }
  [[nodiscard]] std::string method(std::size_t bank) const override { return live_->method(bank); }
  [[nodiscard]] std::size_t memory_bytes() const override { return live_->memory_bytes() + rerunner_.memory_bytes(); }
  std::span<std::byte> free_slot() override { return live_->free_slot(); }
  [[nodiscard]] std::uint64_t others_served() const override { return live_->others_served(); }
  void keep_warm() noexcept override { live_->keep_warm(); }

  void submit(const Job& job) override {
    job_ = job;
    job_.banks.resize(banks_);
    const bool keeping = is_due();
    if (keeping) {
      job_.banks[first_probe_ + search_] = plan_probe(job);
      if (const Search& search = searches_[search_]; search.misses > 0) {
        job_.banks[search.screened_bank()] = job_.banks[first_probe_ + search_];
      }
    }
    const auto wire = live_->free_slot().first(job.missing ? 0 : job.samples * sample_bytes_);
    live_->submit(job_);
    if (keeping) {
      kept_.push_back(
          {{job.position, job.samples, job.missing}, job_.banks[first_probe_ + search_], {wire.begin(), wire.end()}});
      if (kept_.back().probe.frames > 0) probed_job_ = submitted_;
    }
    ++submitted_;
  }

  const JobResults* collect(std::chrono::microseconds patience) override {
    const JobResults* results = live_->collect(patience);
    if (results == nullptr || collected_++ != probed_job_) return results;
    const std::span<const float> rows = results->banks[first_probe_ + search_].rows;
    std::optional<ScreenedFrame> screened;
    if (const Search& search = searches_[search_]; search.twin) {
      screened = last_frame_of(results->banks[search.screened_bank()], channels_);
    }
    rerun_ = std::async(std::launch::async, &Rerunner::rerun, &rerunner_, search_, std::move(kept_),
                        std::vector(rows.begin(), rows.end()), std::move(screened));
    kept_.clear();
    probed_job_.reset();
    return results;
  }

 private:
  struct Search {
    std::size_t bank;
    std::int64_t length;
    std::int64_t hop;
    std::int64_t decimation;
    std::int64_t half_filter;
    std::optional<std::size_t> twin{};
    /// In a row. The search's own blanking and noise estimate may explain the first, so its twin takes the next turn.
    int misses = 0;

    [[nodiscard]] std::size_t screened_bank() const { return misses > 0 ? twin.value() : bank; }
  };

  bool is_due() {
    if (rerun_.valid() && is_ready(rerun_)) judge(rerun_.get());
    return !searches_.empty() && !probed_job_ && !rerun_.valid() && Clock::now() >= due_;
  }

  /// One odd frame is not held against a device: the same search is tried again at once.
  void judge(const Verdict& verdict) {
    judge_screen(verdict.screen);
    const double error = verdict.error;
    const bool failed = enforces_ && error > kLargestComparisonError;
    if (std::exchange(failed_last_, failed) && failed) {
      throw BackendError(fmt::format(
          "its powers differ from the CPU's by {:.2g} of the strongest, so its latest results are suspect", error));
    }
    if (failed) return;
    search_ = (search_ + 1) % searches_.size();
    due_ = Clock::now() + kInterval / searches_.size();
  }

  void judge_screen(ScreenCheck check) {
    int& misses = searches_[search_].misses;
    const bool counts = check == ScreenCheck::missed || (check == ScreenCheck::in_doubt && misses == 0);
    misses = counts ? std::min(misses + 1, kMissesToFail) : 0;
    if (enforces_ && misses == kMissesToFail) {
      throw BackendError("its screen keeps missing peaks that the CPU finds, so its latest results are suspect");
    }
  }

  /// The probe tunes along with its search, and takes the job's last frame once the kept jobs hold all of it.
  BankJob plan_probe(const Job& job) {
    const Search& search = searches_[search_];
    const BankJob& live = job.banks[search.bank];
    if (live.restart || (!kept_.empty() && kept_.back().job.position + kept_.back().job.samples != job.position)) {
      kept_.clear();
    }
    const std::int64_t reach = search.length * search.decimation + 2 * search.half_filter;
    while (kept_.size() > 1 && kept_[1].job.position <= job.position - reach) kept_.pop_front();

    BankJob probe{.restart = true, .first_tuned = live.first_tuned, .tuned = live.tuned};
    if (live.frames == 0) return probe;
    probe.first_sample = live.first_sample + (live.frames - 1) * search.hop;
    const std::int64_t kept_from = kept_.empty() ? job.position : kept_.front().job.position;
    probe.frames = probe.first_sample * search.decimation - search.half_filter >= kept_from ? 1 : 0;
    return probe;
  }

  std::unique_ptr<Backend> live_;
  std::size_t sample_bytes_;
  std::uint32_t channels_;
  std::size_t first_probe_;
  std::size_t banks_ = 0;
  bool enforces_;
  std::vector<Search> searches_;
  Job job_;
  std::uint64_t submitted_ = 0;
  std::uint64_t collected_ = 0;

  /// Whose turn it is, and from when.
  std::size_t search_ = 0;
  Clock::time_point due_;
  bool failed_last_ = false;
  std::deque<KeptJob> kept_;
  std::optional<std::uint64_t> probed_job_;
  Rerunner rerunner_;
  /// Last, because its end waits for the thread.
  std::future<Verdict> rerun_;
};

}  // namespace

void ComparisonLog::add(const Totals& more) {
  const std::lock_guard lock(mutex_);
  totals_ = {totals_.frames + more.frames,
             std::max(totals_.max_error, more.max_error),
             totals_.trial_samples + more.trial_samples,
             totals_.seconds + more.seconds,
             totals_.screen_checked + more.screen_checked,
             totals_.screen_missed + more.screen_missed};
}

ComparisonLog::Totals ComparisonLog::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

BackendPlan with_probes(BackendPlan plan) {
  const std::size_t banks = plan.banks.size();
  for (std::size_t b = 0; b < banks; ++b) {
    if (has_probe(plan.banks[b])) plan.banks.push_back(probe_of(plan.banks[b]));
  }
  for (std::size_t b = 0; b < banks; ++b) {
    if (has_probe(plan.banks[b]) && plan.banks[b].screen) plan.banks.push_back(twin_of(plan.banks[b]));
  }
  return plan;
}

std::unique_ptr<Backend> make_comparing_backend(std::unique_ptr<Backend> live, const BackendPlan& plan,
                                                std::shared_ptr<ComparisonLog> log, bool enforces) {
  return std::make_unique<ComparingBackend>(std::move(live), plan, std::move(log), enforces);
}

}  // namespace dechirp
