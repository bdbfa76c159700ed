#include "kernels/host/line_sums.hpp"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <numbers>
#include <numeric>

#include "kernels/host/arithmetic.hpp"

namespace dechirp {

float LineScorer::score_of(float sum, std::uint32_t level) const {
  const float noise = screen_.noise * static_cast<float>(1U << level);
  return (sum - noise) / (screen_.bars[level] - noise);
}

float LineScorer::sum_for(float score, std::uint32_t level) const {
  const float noise = screen_.noise * static_cast<float>(1U << level);
  return noise + score * (screen_.bars[level] - noise);
}

float LineScorer::loudness(std::uint32_t run) const {
  constexpr std::uint32_t kBins = 2 * kRunBins;
  float louder = 0;
  for (const std::uint32_t first : {kRunBins * run - 2 * kBins, kRunBins * (run + 1) + kBins}) {
    float sum = 0;
    for (std::uint32_t segment = 0; segment < screen_.segments(); ++segment) {
      for (std::uint32_t i = 0; i < kBins; ++i) sum += powers_[segment * pitch_ + ((first + i) & (screen_.length - 1))];
    }
    louder = std::max(louder, sum);
  }
  return std::max(1.0F, louder / (kBins * kQuietReference * screen_.noise));
}

/// Each segment's value is turned to the phase at its centre, and from there by what a trial and a frequency predict.
bool LineScorer::adds_coherently(std::uint32_t line, std::uint32_t bin) const {
  const CoherentTest& test = screen_.coherent_test.value();
  const std::uint32_t segments = screen_.segments();
  const double points = screen_.segment_points;
  const auto turned = [](double turns) { return std::polar(1.0, -2 * std::numbers::pi * turns); };
  // With few polarisations, the heap is not needed.
  std::array<std::byte, 2048> stack{};
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  std::pmr::vector<std::complex<double>> values(std::size_t{channels_} * segments, &memory);
  std::pmr::vector<std::complex<double>> per_trial(segments, &memory);
  const double first_trial = line * screen_.line_trials - std::floor(screen_.group_trials() / 2.0);
  for (std::uint32_t m = 0; m < segments; ++m) {
    if (screen_.weights[m] == 0) continue;
    const double centre = 1.0 * bin * m * points - screen_.shifts[line * segments + m] * (points - 1) / 2;
    const std::complex<double> turn = turned(centre / screen_.length + first_trial * test.step_turns[m]);
    for (std::uint32_t channel = 0; channel < channels_; ++channel)
      values[channel * segments + m] = times(value_(channel, m, shifted(line, m, bin)), turn);
    per_trial[m] = turned(test.step_turns[m]);
  }
  const std::complex<double> lowest = turned(-0.5 * points / screen_.length);
  const std::complex<double> per_step = turned(points / screen_.length / test.steps);
  for (std::uint32_t member = 0; member < screen_.line_trials; ++member) {
    std::complex<double> per_segment = lowest;
    for (std::uint32_t step = 0; step < 2 * test.steps; ++step, per_segment = times(per_segment, per_step)) {
      double power = 0;
      for (std::uint32_t channel = 0; channel < channels_; ++channel) {
        std::complex<double> sum;
        for (std::uint32_t m = segments; m-- > 0;) sum = times(sum, per_segment) + values[channel * segments + m];
        power += power_of(sum);
      }
      if (power >= test.bar) return true;
    }
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = times(values[i], per_trial[i % segments]);
  }
  return false;
}

void LineScorer::score_run(std::uint32_t line, std::uint32_t run, const float* sums, LineScore& score) const {
  float loud = 0;
  const auto loudness_here = [&] { return loud > 0 ? loud : loud = loudness(run); };
  for (std::uint32_t level = 1; level < std::min<std::size_t>(screen_.bars.size(), 3); ++level) {
    for (std::uint32_t first = 0; first < kRunBins; first += level) {
      const float wide = score_of(std::accumulate(sums + first, sums + first + 2 * level, 0.0F), level);
      if (wide < 1) continue;
      score.strongest = std::max(score.strongest, wide);
      if (wide < kFaintScore && loudness_here() < kLoudReference) score.isolated = std::max(score.isolated, wide);
    }
  }

  const float* best = std::max_element(sums, sums + kRunBins);
  const float single = score_of(*best, 0);
  if (single < 1) return;
  const std::uint32_t bin = kRunBins * run + (best - sums);
  const bool is_sure = single >= kSureScore || loudness_here() >= kLoudReference;
  if (screen_.coherent_test && !is_sure && !adds_coherently(line, bin)) return;
  score.strongest = std::max(score.strongest, single);
  const float contrast = score_of(*best / loudness_here(), 0);
  if (contrast < 1) return;
  for (std::uint32_t segment = 0; segment < screen_.segments(); ++segment) {
    if (powers_[segment * pitch_ + shifted(line, segment, bin)] > screen_.largest_share() * *best) return;
  }
  score.isolated = std::max(score.isolated, contrast);
}

/// A boxcar is two neighbouring `halves`, and those that start at even places are the next level's.
void LineScorer::score_wide_boxcars(std::span<float> run_sums, LineScore& score) const {
  std::span<float> halves = run_sums;
  for (std::uint32_t level = 3; level < screen_.bars.size(); ++level) {
    const auto half = [&](std::size_t i) { return i < halves.size() ? halves[i] : 0; };
    const auto sum_from = [&](std::size_t first) { return half(first) + half(first + 1); };
    const float bar = screen_.bars[level];
    const float faint = sum_for(kFaintScore, level);
    const float quiet = sum_for(kQuietScore, level);
    float strongest = 0;
    float isolated = 0;
    for (std::size_t first = 0; first < halves.size(); ++first) {
      const float sum = sum_from(first);
      if (sum < bar) continue;
      strongest = std::max(strongest, sum);
      if (sum < faint && sum_from(first - 3) < quiet && sum_from(first + 3) < quiet) isolated = std::max(isolated, sum);
    }
    if (strongest > 0) score.strongest = std::max(score.strongest, score_of(strongest, level));
    if (isolated > 0) score.isolated = std::max(score.isolated, score_of(isolated, level));
    for (std::size_t first = 0; first < halves.size(); first += 2) halves[first / 2] = sum_from(first);
    halves = halves.first((halves.size() + 1) / 2);
  }
}

LineScore LineScorer::score(std::uint32_t line) const {
  LineScore score;
  std::vector<float> run_sums;
  for (std::uint32_t run = 0; run < screen_.bins / kRunBins; ++run) {
    std::array<float, kRunBins + 2> sums{};
    for (std::uint32_t i = 0; i < sums.size(); ++i) {
      for (std::uint32_t segment = 0; segment < screen_.segments(); ++segment) {
        sums[i] += powers_[segment * pitch_ + shifted(line, segment, kRunBins * run + i)];
      }
    }
    score_run(line, run, sums.data(), score);
    run_sums.push_back(std::accumulate(sums.begin(), sums.begin() + kRunBins, 0.0F));
  }
  score_wide_boxcars(run_sums, score);
  return score;
}

/// Of lines with equal merit, the first.
template <class Merit>
static void keep_best(std::vector<std::uint32_t>& lines, std::size_t count, const Merit& merit) {
  if (lines.size() <= count) return;
  std::ranges::nth_element(lines, lines.begin() + count, {},
                           [&](std::uint32_t line) { return std::pair(-merit(line), line); });
  lines.resize(count);
}

void choose_rows(const BankPlan& bank, std::span<const LineScore> scores, Confirmations& chosen) {
  const Screen& screen = bank.screen.value();
  const auto isolated = [&](std::uint32_t line) { return line < scores.size() ? scores[line].isolated : 0; };
  const auto summit = [&](std::uint32_t line) {
    return isolated(line) >= isolated(line - 1) && isolated(line) > isolated(line + 1) ? isolated(line) : 0;
  };
  const auto standing = [&](std::uint32_t line) {
    return std::max(summit(line),
                    kNeighbourStanding * std::min(std::max(summit(line - 1), summit(line + 1)), kFaintScore));
  };
  const auto strongest = [&](std::uint32_t line) { return line < scores.size() ? scores[line].strongest : 0; };
  const auto is_local_maximum = [&](std::uint32_t line) {
    for (std::uint32_t step = 1; step <= kMaximumReach; ++step) {
      if (strongest(line) < strongest(line - step) || strongest(line) <= strongest(line + step)) return false;
    }
    return true;
  };
  const auto trials_of = [&](std::uint32_t line) {
    return std::min(screen.line_trials, screen.grid_trials - line * screen.line_trials);
  };
  const std::uint32_t runs = bank.trial_count() / screen.grid_trials;

  std::vector<std::uint32_t>& lines = chosen.lines;
  lines.clear();
  chosen.skipped = 0;
  for (std::uint32_t line = 0; line < scores.size(); ++line) {
    if (scores[line].strongest == 0) continue;
    lines.push_back(line);
    chosen.skipped += runs * trials_of(line);
  }
  if (lines.size() > screen.budget) {
    std::vector<std::uint32_t> alone = lines;
    std::erase_if(alone, [&](std::uint32_t line) { return standing(line) == 0; });
    std::vector<std::uint32_t> maxima;
    std::ranges::copy_if(lines, std::back_inserter(maxima), is_local_maximum);
    const std::size_t strong =
        std::ranges::count_if(alone, [&](std::uint32_t line) { return summit(line) >= kFaintScore; });
    const std::uint32_t best = std::ranges::max(lines, {}, strongest);
    const bool is_blurred = isolated(best) < kFaintScore;
    keep_best(lines, screen.budget / (strongest(best) < kFaintScore ? 1 : is_blurred ? 2 : 8), strongest);
    const std::size_t for_maxima = std::min<std::size_t>(screen.budget / 8, screen.budget - lines.size());
    keep_best(maxima, for_maxima, strongest);
    keep_best(alone, std::min(screen.budget - lines.size() - for_maxima, 3 * strong + screen.budget / 4), standing);
    lines.insert(lines.end(), maxima.begin(), maxima.end());
    lines.insert(lines.end(), alone.begin(), alone.end());
    std::ranges::sort(lines);
    lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  }

  chosen.rows.clear();
  for (std::uint32_t run = 0; run < runs; ++run) {
    for (const std::uint32_t line : lines) {
      chosen.rows.push_back({run * screen.grid_trials + line * screen.line_trials, trials_of(line)});
      chosen.skipped -= trials_of(line);
    }
  }
}

}  // namespace dechirp
