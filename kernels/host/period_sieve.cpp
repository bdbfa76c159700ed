#include "kernels/host/period_sieve.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/claimed_lines.hpp"
#include "kernels/host/source_fold.hpp"
#include "signal/significance.hpp"

// A source raises the scores of every period whose harmonics meet its own. So the strongest candidate is folded, moved
// to its fundamental, and given the lines of the spectrum that it explains. The next is the one with the most that
// those lines cannot have given it, and it is folded without them.
namespace dechirp {
namespace {

constexpr std::size_t kMostCandidates = 1U << 15U;
constexpr std::size_t kMostSources = 24;
/// The rest are given up after so many failures in a row. One that needs another trial's series counts for more.
constexpr int kMostFailures = 128;
constexpr int kFailuresInLoad = 16;
/// A ghost's estimate is an upper bound, so a candidate may fall this far under the bar without it.
constexpr double kGhostAllowance = 2;
constexpr double kLeastTurns = 3;

struct Candidate {
  double frequency = 0;
  std::uint32_t trial = 0;
  /// Of a harmonic sum; 0 for a fold.
  float sum = 0;
  std::uint32_t harmonics = 0;
  double sigma = 0;
  /// What is left of that without the lines that have been explained.
  double own_sigma = 0;
};

double sigma_of_sum(double harmonics, double sum) { return gaussian_sigma(log_tail(harmonics, sum)); }

/// Calls `take` with the period and the score of each word that no neighbour beats.
template <class Take>
void for_each_summit(std::span<const std::uint32_t> scores, std::uint32_t first, std::uint32_t periods, Take take) {
  const auto words = scores.subspan(first, (periods + kScorePeriods - 1) / kScorePeriods);
  for (std::uint32_t i = 0; i < words.size(); ++i) {
    if (words[i] == 0) continue;
    const PeriodScore score = PeriodScore::unpack(words[i]);
    const std::uint32_t beside = score.period < kScorePeriods / 2 ? i - 1 : i + 1;
    const bool is_at_edge = score.period == 0 || score.period == kScorePeriods - 1;
    if (!is_at_edge || beside >= words.size() || words[beside] <= words[i])
      take(i * kScorePeriods + score.period, score);
  }
}

std::vector<Candidate> list_candidates(const PeriodBank& bank, std::span<const std::uint32_t> scores) {
  std::vector<Candidate> all;
  for (std::uint32_t harmonics = 1; const HarmonicStage& stage : bank.stages) {
    for_each_summit(scores, stage.first_score, stage.end - stage.first, [&](std::uint32_t top, PeriodScore score) {
      const float sum = score.ratio * stage.bar;
      all.push_back({static_cast<double>(stage.first + top) / harmonics / bank.points, score.trial, sum, harmonics,
                     sigma_of_sum(harmonics, sum)});
    });
    harmonics *= 2;
  }
  for (const FoldRung& rung : bank.rungs) {
    for (const FastFold& fold : rung.folds) {
      const std::uint32_t slides = fold.end_slide - fold.first_slide;
      for_each_summit(scores, fold.first_score, slides, [&](std::uint32_t slide, PeriodScore score) {
        const double period = fold.bins + (fold.first_slide + slide) / (fold.rows - 1.0);
        all.push_back({1 / (period * (1U << rung.level)), score.trial, 0, fold.bins / 2, score.ratio * bank.bar_sigma});
      });
    }
  }
  for (Candidate& one : all) one.own_sigma = one.sigma;
  std::ranges::stable_sort(all, std::greater{}, &Candidate::sigma);
  return all;
}

/// The power of a fit's harmonics, split into the multiples of a factor and the others.
struct Split {
  double multiples = 0;
  double others = 0;
  /// Whether the others are more than noise, and than one or two foreign lines.
  bool has_others = false;
};

Split split_harmonics(std::span<const float> powers, std::uint32_t factor) {
  constexpr float kOneLine = 8;
  constexpr double kLogChance = -12;
  constexpr double kLeastShare = 0.02;
  Split split;
  double capped = 0;
  double count = 0;
  for (std::uint32_t h = 1; h <= powers.size(); ++h) {
    (h % factor == 0 ? split.multiples : split.others) += powers[h - 1] - 1;
    if (h % factor == 0) continue;
    capped += std::min(powers[h - 1], kOneLine);
    ++count;
  }
  split.has_others = count > 0 && split.others > kLeastShare * split.multiples && log_tail(count, capped) < kLogChance;
  return split;
}

/// Those that hold the power of a pulse so wide. A masked one counts as noise.
std::vector<float> harmonic_powers(const HarmonicFolder& folder, double frequency, double duty) {
  std::vector<float> powers;
  for (std::uint32_t h = 1; h <= std::max(1.5 / duty, 4.0) && h * frequency <= 0.5; ++h)
    powers.push_back(folder.is_masked(h * frequency) ? 1 : power_of(folder.amplitude(h * frequency)));
  return powers;
}

/// Down to where no harmonic is left out, then up to where the pulse is strongest. An interpulse can make twice the
/// frequency the stronger, but shows in the odd harmonics.
PulseFit find_fundamental(HarmonicFolder& folder, PulseFit fit, double least_frequency) {
  for (const std::uint32_t factor : {2, 2, 3, 5}) {
    const double lower = fit.frequency / factor;
    if (lower > least_frequency &&
        split_harmonics(harmonic_powers(folder, lower, fit.duty / factor), factor).has_others)
      fit = folder.refine(lower);
  }
  const std::vector<float> powers = harmonic_powers(folder, fit.frequency, fit.duty);
  PulseFit best = fit;
  for (std::uint32_t factor = 2; factor <= powers.size(); ++factor) {
    const Split split = split_harmonics(powers, factor);
    if (split.multiples < split.others || (factor <= 3 && split.has_others)) continue;
    const PulseFit higher = folder.fit(fit.frequency * factor);
    if (higher.sigma > best.sigma) best = higher;
  }
  return best.frequency == fit.frequency ? fit : folder.refine(best.frequency);
}

class PeriodSieve {
 public:
  PeriodSieve(const PeriodBank& bank, const PartReader& read, std::vector<Candidate> candidates, PeriodLook& look)
      : bank_(bank),
        look_(look),
        candidates_(std::move(candidates)),
        folder_(bank, read, candidates_.empty() ? bank.trial_count / 2 : candidates_.front().trial, look),
        lines_(folder_.bins(), folder_.cells()) {
    std::erase_if(candidates_, [&](const Candidate& one) { return one.frequency * look.valid < kLeastTurns; });
  }

  void sift() {
    for (const double mains_hz : kMainsHz) {
      if (bank_.excises && !candidates_.empty()) claim_mains(mains_hz / bank_.cells_per_s);
    }
    for (int failures = 0; !candidates_.empty() && failures < kMostFailures && look_.sources.size() < kMostSources;) {
      const auto best = std::ranges::max_element(candidates_, {}, &Candidate::own_sigma);
      const int cost = folder_.holds(best->trial) ? 1 : kFailuresInLoad;
      failures = confirm(*best) ? 0 : failures + cost;
    }
    look_.skipped +=
        std::ranges::count_if(candidates_, [&](const Candidate& one) { return one.own_sigma >= bank_.bar_sigma; });
    for (std::size_t s = 0; s < look_.sources.size(); ++s) {
      const auto others = [&](std::size_t bin) { return lines_.owner(bin) != 0 && lines_.owner(bin) != s + 1; };
      refine_trial(look_.sources[s], others);
      folder_.finish(look_.sources[s], others, 0, 0.5);
    }
  }

  /// The best candidate is the source, and without one the middle of the range.
  void follow() {
    const double middle = (bank_.least_frequency + bank_.most_frequency) / 2;
    if (middle * look_.valid < kLeastTurns) return;
    const Candidate best = candidates_.empty() ? Candidate{middle, bank_.trial_count / 2} : candidates_.front();
    look_.sources.push_back({.frequency = best.frequency, .trial = best.trial, .score = best.sigma});
    folder_.finish(
        look_.sources.back(), [](std::size_t) { return false; }, bank_.least_frequency, bank_.most_frequency);
  }

 private:
  [[nodiscard]] bool is_near(double one, double other, double turns) const {
    return std::abs(one - other) * folder_.cells() < turns;
  }

  /// A source that wanders, as the mains or a binary pulsar does, has more than its lines can explain.
  [[nodiscard]] std::size_t owner_for(double frequency) const {
    constexpr double kWander = 2e-4;
    const auto is_kin = [&](const FoldedSource& source) {
      const auto [low, high] = std::minmax(frequency, source.frequency);
      const double factor = std::round(high / low);
      return factor <= 4 && is_near(factor * low, high, 1.5 + kWander * high * folder_.cells());
    };
    return std::ranges::find_if(look_.sources, is_kin) - look_.sources.begin();
  }

  [[nodiscard]] HarmonicFolder::Mask claimed() const {
    return [this](std::size_t bin) { return lines_.owner(bin) != 0; };
  }

  /// A harmonic sum that owes nothing to other sources has passed its own test, if it is there to be seen again.
  [[nodiscard]] bool sum_stands(const HarmonicFolder& folder, const Candidate& candidate) const {
    if (candidate.sum == 0 || candidate.own_sigma < candidate.sigma) return false;
    double sum = 0;
    for (std::uint32_t h = 1; h <= candidate.harmonics; ++h) sum += power_of(folder.amplitude(h * candidate.frequency));
    return sigma_of_sum(candidate.harmonics, sum) >= bank_.bar_sigma - kGhostAllowance;
  }

  /// Scores are too coarse to tell trials apart that smear a pulse by under half its width, and a fold is not.
  void refine_trial(FoldedSource& source, const HarmonicFolder::Mask& others) {
    constexpr int kMostSteps = 4;
    std::vector<double> sweeps;
    for (const LineTree& tree : bank_.lines.trees)
      std::ranges::transform(tree.trials, std::back_inserter(sweeps), &LineTrial::sweep);
    if (sweeps.size() == 1 || source.duty == 0) return;
    std::map<std::uint32_t, double> sigmas;
    const auto sigma_at = [&](std::uint32_t trial) {
      if (!sigmas.contains(trial))
        sigmas[trial] = HarmonicFolder(folder_.whitened(trial), folder_.cells(), others).fit(source.frequency).sigma;
      return sigmas[trial];
    };
    double step = source.duty / source.frequency / 4;
    for (int round = 0; round < kMostSteps; ++round) {
      const std::uint32_t from = source.trial;
      for (const double sweep : {sweeps[from] - step, sweeps[from] + step}) {
        const auto nearest = std::ranges::min_element(sweeps, {}, [&](double one) { return std::abs(one - sweep); });
        const auto trial = static_cast<std::uint32_t>(nearest - sweeps.begin());
        if (trial != source.trial && sigma_at(source.trial) < sigma_at(trial)) source.trial = trial;
      }
      if (source.trial == from) step /= 2;
    }
  }

  /// Taming makes a bright pulse and its interpulse alike.
  PulseFit fundamental_of(HarmonicFolder& folder, const PulseFit& fit, std::uint32_t trial) {
    const double least = kLeastTurns / look_.valid;
    if (!folder_.may_be_tamed(fit)) return find_fundamental(folder, fit, least);
    HarmonicFolder untamed(folder_.whitened(trial, false), folder_.cells(), claimed());
    const PulseFit whole = untamed.refine(fit.frequency);
    if (whole.sigma <= fit.sigma) return find_fundamental(folder, fit, least);
    PulseFit found = find_fundamental(untamed, whole, least);
    // Its lines are claimed as the search saw them, and taming sharpens a pulse's edges.
    found.duty = std::min(found.duty, fit.duty * found.frequency / fit.frequency);
    return found;
  }

  /// Returns whether it led to a new source.
  bool confirm(const Candidate candidate) {
    const std::span<const Iq> spectrum = folder_.whitened(candidate.trial);
    HarmonicFolder folder(spectrum, folder_.cells(), claimed());
    const PulseFit first = folder.refine(candidate.frequency);
    // Refining gives noise more chances than the search had, so what only a ghost lifted over the bar must do better.
    const double bar = bank_.bar_sigma + (candidate.own_sigma < bank_.bar_sigma ? 1 : 0);
    const bool stands = first.sigma >= bar || sum_stands(folder, candidate);
    const PulseFit fit = stands ? fundamental_of(folder, first, candidate.trial) : first;
    const std::size_t owner = owner_for(fit.frequency);
    const bool is_new = stands && owner == look_.sources.size();
    if (is_new)
      look_.sources.push_back(
          {.frequency = fit.frequency, .trial = candidate.trial, .duty = fit.duty, .score = candidate.sigma});
    // A candidate that another source had drawn away is tried again without that.
    if (!is_new || is_near(fit.frequency, first.frequency, 1))
      std::erase_if(candidates_, [&](const Candidate& one) { return is_near(one.frequency, candidate.frequency, 1); });
    if (!stands) return false;
    lines_.claim(folder, spectrum, fit, 0, owner + 1);
    discount_candidates(folder);
    return is_new;
  }

  void discount_candidates(const HarmonicFolder& folder) {
    for (Candidate& one : candidates_) one.own_sigma = own_sigma(folder, one);
    std::erase_if(candidates_, [&](const Candidate& one) { return one.own_sigma < bank_.bar_sigma - kGhostAllowance; });
  }

  /// The mains wander too much to fold well, so they go first, by their line. That must stand alone, as no harmonic of
  /// a slower pulsar does.
  void claim_mains(double frequency) {
    constexpr double kAround = 0.55;
    constexpr float kAlone = 3;
    if (frequency * (1 + kMainsWander) >= 0.5 || frequency * look_.valid < 1 / kMainsWander / 2) return;
    const double turns = 1 + kMainsWander * frequency * folder_.cells();
    const auto own =
        std::ranges::find_if(candidates_, [&](auto& one) { return is_near(one.frequency, frequency, turns); });
    const std::span<const Iq> spectrum =
        folder_.whitened((own != candidates_.end() ? *own : candidates_.front()).trial);
    const HarmonicFolder folder(spectrum, folder_.cells(), claimed());
    const auto strongest = [&](double from, double to) {
      return lines_.strongest(spectrum, folder.bin_of(from * frequency), folder.bin_of(std::min(to * frequency, 0.5)));
    };
    const auto [bin, power] = strongest(1 - kMainsWander, 1 + kMainsWander);
    const float around = std::max(strongest(1 - kAround, 1 - 3 * kMainsWander).second,
                                  strongest(1 + 3 * kMainsWander, 1 + kAround).second);
    if (power < kPowerKnee || power < kAlone * around) return;
    const PulseFit line{.frequency = static_cast<double>(bin) / folder.bin_of(0.5) / 2, .duty = 0.5};
    look_.sources.push_back({.frequency = line.frequency,
                             .trial = own != candidates_.end() ? own->trial : 0,
                             .score = own != candidates_.end() ? own->sigma : 0});
    lines_.claim(folder, spectrum, line, kMainsWander / 3, look_.sources.size());
    discount_candidates(folder);
  }

  /// A boxcar weighs its first harmonics about equally, and at worst the explained ones are all in phase.
  [[nodiscard]] double own_sigma(const HarmonicFolder& folder, const Candidate& candidate) const {
    double amplitudes = 0;
    double powers = 0;
    double ghost = 0;
    for (std::uint32_t h = 1; h <= candidate.harmonics; ++h) {
      const float amplitude = lines_.amplitude(std::lround(folder.bin_of(h * candidate.frequency)));
      if (amplitude == 0) continue;
      amplitudes += amplitude;
      powers += std::max(amplitude * amplitude - 1, 0.01F);
      ghost = std::max(ghost, amplitudes * std::sqrt(2.0 / h));
    }
    if (ghost == 0) return candidate.sigma;
    return candidate.sum > 0 ? sigma_of_sum(candidate.harmonics, candidate.sum - powers) : candidate.sigma - ghost;
  }

  const PeriodBank& bank_;
  PeriodLook& look_;
  std::vector<Candidate> candidates_;
  SourceFolder folder_;
  ClaimedLines lines_;
};

}  // namespace

bool is_worth_a_look(const BankPlan& bank, const StoreJob& store, const PeriodResults& results) {
  const auto is_valid = [](const FrameShares& shares) { return shares.valid > 0; };
  return store.look && (store.look->frames == bank.integrate || std::ranges::any_of(results.shares, is_valid));
}

void sift_periods(const PeriodBank& bank, const BankJob& job, const StoreJob& store,
                  std::span<const std::uint32_t> scores, const PartReader& read, PeriodResults& results) {
  if (job.rehearsal || !bank.sifts) {
    results.scores = scores;
    return;
  }
  PeriodLook& look = results.look.emplace(store.look.value());
  std::vector<std::uint32_t> joined;
  if (const auto given = bank.given_scores.find(look.first_sample); given != bank.given_scores.end()) {
    joined.assign(scores.begin(), scores.end());
    for (const auto [place, word] : given->second) joined[place] = std::max(joined[place], word);
    scores = joined;
  }
  std::vector<Candidate> candidates = list_candidates(bank, scores);
  if (candidates.empty() && !bank.follows) return;
  results.peaks_overflowed = candidates.size() - std::min(candidates.size(), kMostCandidates);
  candidates.resize(candidates.size() - results.peaks_overflowed);
  PeriodSieve sieve(bank, read, std::move(candidates), look);
  if (bank.follows) {
    sieve.follow();
  } else {
    sieve.sift();
  }
}

}  // namespace dechirp
