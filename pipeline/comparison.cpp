#include "pipeline/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <future>
#include <limits>
#include <optional>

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
}

/// Searches single frames. It blanks nothing, because rounding can tip that decision either way.
BankPlan sample_of(BankPlan bank, std::size_t work) {
  std::visit([&](auto& trials) { thin_trials(trials, std::max<std::size_t>(work / bank.length, 4)); }, bank.trials);
  bank.integrate = bank.max_frames = 1;
  bank.screen.reset();
  if (bank.conditioning) {
    bank.conditioning->impulse_limit = 0;
    bank.conditioning->blank_kurtosis = false;
  }
  return bank;
}

BankPlan probe_of(const BankPlan& search) {
  BankPlan probe = sample_of(search, kProbeWork);
  probe.boxcars.clear();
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
      if (!bank.returns_rows()) plan_.banks.insert(plan_.banks.end(), {probe_of(bank), sample_of(bank, kTimedWork)});
    }
    backend_ = make_simd_backend(plan_, {.threads = 1});
  }

  /// Only the last job has a frame, which gave `live_rows`. Returns their error.
  double rerun(std::size_t search, const std::deque<KeptJob>& jobs, std::span<const float> live_rows) {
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
    run(job);
    const BankPlan& bank = plan_.banks[timed];
    log_->add({1, error, static_cast<double>(bank.trial_count()) * bank.length * plan_.input.channels,
               std::chrono::duration<double>(Clock::now() - start).count()});
    return error;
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
        sample_bytes_(plan.input.format.bytes() * plan.input.channels),
        first_probe_(plan.banks.size()),
        enforces_(enforces),
        rerunner_(plan, std::move(log)) {
    for (std::size_t b = 0; b < plan.banks.size(); ++b) {
      const BankPlan& bank = plan.banks[b];
      if (bank.returns_rows()) continue;
      searches_.push_back(
          {b, bank.length, bank.hop, bank.decimation(), bank.tuner ? std::ssize(bank.tuner->taps) / 2 : 0});
    }
  }

  [[nodiscard]] std::string name() const override { return live_->name(); }
  [[nodiscard]] std::string device() const override { return live_->device(); }
  [[nodiscard]] std::string method(std::size_t bank) const override { return live_->method(bank); }
  [[nodiscard]] std::size_t memory_bytes() const override { return live_->memory_bytes() + rerunner_.memory_bytes(); }
  std::span<std::byte> free_slot() override { return live_->free_slot(); }
  void keep_warm() noexcept override { live_->keep_warm(); }

  void submit(const Job& job) override {
    job_ = job;
    job_.banks.resize(first_probe_ + searches_.size());
    const bool keeping = is_due();
    if (keeping) job_.banks[first_probe_ + search_] = plan_probe(job);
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
    rerun_ = std::async(std::launch::async, &Rerunner::rerun, &rerunner_, search_, std::move(kept_),
                        std::vector(rows.begin(), rows.end()));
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
  };

  bool is_due() {
    if (rerun_.valid() && is_ready(rerun_)) judge(rerun_.get());
    return !searches_.empty() && !probed_job_ && !rerun_.valid() && Clock::now() >= due_;
  }

  /// One odd frame is not held against a device: the same search is tried again at once.
  void judge(double error) {
    const bool failed = enforces_ && error > kLargestComparisonError;
    if (std::exchange(failed_last_, failed) && failed) {
      throw BackendError(fmt::format(
          "its powers differ from the CPU's by {:.2g} of the strongest, so its latest results are suspect", error));
    }
    if (failed) return;
    search_ = (search_ + 1) % searches_.size();
    due_ = Clock::now() + kInterval / searches_.size();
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
  std::size_t first_probe_;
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
  std::future<double> rerun_;
};

}  // namespace

void ComparisonLog::add(const Totals& more) {
  const std::lock_guard lock(mutex_);
  totals_ = {totals_.frames + more.frames, std::max(totals_.max_error, more.max_error),
             totals_.trial_samples + more.trial_samples, totals_.seconds + more.seconds};
}

ComparisonLog::Totals ComparisonLog::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

BackendPlan with_probes(BackendPlan plan) {
  for (std::size_t b = 0, banks = plan.banks.size(); b < banks; ++b) {
    if (!plan.banks[b].returns_rows()) plan.banks.push_back(probe_of(plan.banks[b]));
  }
  return plan;
}

std::unique_ptr<Backend> make_comparing_backend(std::unique_ptr<Backend> live, const BackendPlan& plan,
                                                std::shared_ptr<ComparisonLog> log, bool enforces) {
  return std::make_unique<ComparingBackend>(std::move(live), plan, std::move(log), enforces);
}

}  // namespace dechirp
