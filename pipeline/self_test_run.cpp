#include "pipeline/self_test_run.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

namespace dechirp {
namespace {

/// Noise on a sloping bandpass, with DC and with impulses that clip 8 bits: something for each step of conditioning.
class ExerciseSignal {
 public:
  ExerciseSignal(const InputPlan& input, const BankPlan& bank, std::uint32_t seed) : input_(input), random_(seed) {
    if (!bank.conditioning || !bank.conditioning->blank_kurtosis) return;
    const double decimation = bank.tuner ? bank.tuner->decimation : 1;
    const Turns step = (bank.tuner ? bank.tuner->shift : 0) + to_turns(0.1 / decimation);
    tone_step_ = unwind(input.conjugate ? step : 0 - step);
    tone_ = kNoise * std::min(1.0, std::sqrt(1000 / (bank.length * decimation)));
  }

  void fill(std::span<std::byte> slot, std::size_t samples) {
    constexpr std::uint32_t kImpulseOdds = 997;
    constexpr Iq kImpulse{127, -128};
    constexpr Iq kOffset{3, -2};
    values_.resize(samples * input_.channels);
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (i % input_.channels == 0) tone_ *= tone_step_;
      const std::uint32_t bits = random_();
      const Iq white = Iq(static_cast<std::int16_t>(bits), static_cast<std::int16_t>(bits >> 16U)) * (kNoise / 0x1p15F);
      values_[i] =
          bits % kImpulseOdds == 0 ? kImpulse : white + 0.3F * std::exchange(last_, white) + kOffset + Iq(tone_);
    }
    pack(input_.format, values_, slot);
  }

 private:
  static constexpr float kNoise = 30;

  const InputPlan& input_;
  std::mt19937 random_;
  Iq last_;
  std::complex<double> tone_;
  std::complex<double> tone_step_;
  std::vector<Iq> values_;
};

class ExerciseRun {
 public:
  ExerciseRun(Backend& backend, const BackendPlan& plan, std::size_t bank, const Exercise& exercise,
              std::chrono::milliseconds patience)
      : backend_(backend),
        plan_(plan),
        index_(bank),
        bank_(plan.banks[bank]),
        exercise_(exercise),
        rehearsal_(std::make_shared<Rehearsal>(exercise.rehearsal)),
        patience_(patience),
        decimation_(bank_.tuner ? bank_.tuner->decimation : 1),
        half_filter_(bank_.tuner ? std::ssize(bank_.tuner->taps) / 2 : 0),
        signal_(plan.input, bank_, exercise.seed) {}

  /// A frame alone and then several in one job, which some back ends treat differently.
  ExerciseResults run() {
    for (std::uint32_t done = 0; done < exercise_.frames;) {
      const std::uint32_t frames = done == 0 ? 1 : std::min(exercise_.job_frames, exercise_.frames - done);
      give_frames(frames, done == 0);
      done += frames;
    }
    while (collected_ < submitted_) collect();
    return std::move(results_);
  }

 private:
  /// The frames always start at the same place, from which they wrap around the rings and past 32 bits.
  void give_frames(std::uint32_t frames, bool with_gap) {
    constexpr std::int64_t kLastPiece = 21;
    const std::int64_t first_sample = (std::int64_t{1} << 33U) - bank_.length / 2;
    const std::int64_t given = std::int64_t{frames - 1} * bank_.hop + exercise_.given_samples;
    std::int64_t next_tuned = first_sample + (bank_.length - exercise_.given_samples) / 2;
    std::int64_t position = next_tuned * decimation_ - half_filter_;
    const std::int64_t gap_end = position + (with_gap ? given / 16 * decimation_ : 0);
    const std::int64_t end = (next_tuned + given - 1) * decimation_ + half_filter_ + 1;
    while (position < end) {
      const std::int64_t edge = position < gap_end ? gap_end : position < end - kLastPiece ? end - kLastPiece : end;
      Job job{.position = position,
              .samples = static_cast<std::uint32_t>(std::min<std::int64_t>(edge - position, plan_.input.slot_samples)),
              .missing = position < gap_end,
              .banks = std::vector<BankJob>(plan_.banks.size()),
              .timed = submitted_ % 3 == 1};
      position += job.samples;
      const std::int64_t tuned_end = std::max(next_tuned, (position - half_filter_ - 1) / decimation_ + 1);
      job.banks[index_] = {.restart = submitted_ == 0,
                           .first_tuned = next_tuned,
                           .tuned = static_cast<std::uint32_t>(bank_.tuner ? tuned_end - next_tuned : 0),
                           .first_sample = first_sample,
                           .frames = position == end ? frames : 0,
                           .rehearsal = rehearsal_};
      next_tuned = tuned_end;
      submit(job);
    }
  }

  void submit(const Job& job) {
    if (submitted_ - collected_ == Backend::kSlots) collect();
    if (!job.missing) signal_.fill(backend_.free_slot(), job.samples);
    backend_.submit(job);
    ++submitted_;
  }

  void collect() {
    const JobResults* job = backend_.collect(patience_);
    if (job == nullptr) throw BackendError("a job did not finish in " + std::to_string(patience_.count()) + " ms");
    ++collected_;
    const BankResults& bank = job->banks[index_];
    const std::size_t frames_before = rehearsal_->absent_frames + results_.frames.size() / plan_.input.channels;
    for (const Peak& peak : bank.peaks) results_.peaks.emplace_back(peak).span += frames_before / bank_.integrate;
    results_.frames.insert(results_.frames.end(), bank.frames.begin(), bank.frames.end());
    results_.rows.insert(results_.rows.end(), bank.rows.begin(), bank.rows.end());
    results_.clipped_samples += job->clipped_samples;
  }

  Backend& backend_;
  const BackendPlan& plan_;
  std::size_t index_;
  const BankPlan& bank_;
  const Exercise& exercise_;
  std::shared_ptr<const Rehearsal> rehearsal_;
  std::chrono::milliseconds patience_;
  std::int64_t decimation_;
  std::int64_t half_filter_;
  ExerciseSignal signal_;
  std::uint64_t submitted_ = 0;
  std::uint64_t collected_ = 0;
  ExerciseResults results_;
};

/// Neighbours at both ends of the bank, where phases are largest, and in its middle.
std::vector<TrialBlock> sample_of_trials(std::uint32_t trials, std::uint32_t most) {
  if (trials <= most) return {{0, trials}};
  if (most < 3) return {{trials - most, most}};
  const std::uint32_t each = most / 3;
  return {{0, each}, {(trials - each) / 2, each}, {trials - each, each}};
}

}  // namespace

Exercise design_exercise(const InputPlan& input, const BankPlan& bank) {
  const std::uint32_t channels = input.channels;
  // Work is counted in points of a transform, each of which costs about as much as 32 of a tuner's taps.
  const double sample_work = channels * (1 + (bank.tuner ? static_cast<double>(bank.tuner->taps.size()) / 32 : 0));
  const double frame_work = bank.length * sample_work;
  const double least_frames = bank.integrate > 1 && frame_work <= 0x1p20 ? 2 : 1;
  Exercise exercise{.frames = static_cast<std::uint32_t>(std::clamp(0x1p17 / frame_work, least_frames, 4.0)),
                    .given_samples = bank.length};
  if (bank.tuner) exercise.given_samples = std::clamp<double>(0x1p21 / sample_work, 32, bank.length);
  if (exercise.frames < bank.integrate) {
    exercise.rehearsal.absent_frames = bank.integrate - exercise.frames;
  } else {
    exercise.frames -= exercise.frames % bank.integrate;
  }
  const std::uint32_t hops_in_slot = input.slot_samples / (bank.tuner ? bank.tuner->decimation : 1) / bank.hop;
  exercise.job_frames = std::min({exercise.frames, bank.max_frames, 1 + hops_in_slot});
  // A device transforms the absent frames too.
  const double points = static_cast<double>(bank.length) * channels;
  const double trials = std::min(0x1p19 / exercise.frames, 0x1p25 / bank.integrate) / points;
  exercise.rehearsal.trials = sample_of_trials(bank.trial_count(), std::clamp(trials, 1.0, 9.0));
  return exercise;
}

ExerciseResults run_exercise(Backend& backend, const BackendPlan& plan, std::size_t bank, const Exercise& exercise,
                             std::chrono::milliseconds patience) {
  return ExerciseRun(backend, plan, bank, exercise, patience).run();
}

}  // namespace dechirp
