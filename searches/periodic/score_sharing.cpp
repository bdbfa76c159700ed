#include <algorithm>

#include "pipeline/trial_sharing.hpp"
#include "searches/periodic/periodic.hpp"

namespace dechirp::periodic {
namespace {

/// A group is one DM, and its words are the scores that are not 0. Sifting them folds the series of any DM, so it needs
/// the samples again.
class ScoreSharing final : public TrialSharing {
 public:
  [[nodiscard]] std::vector<double> work(const SearchPlan& plan) const override {
    std::vector<double> alike(plan.trials.size(), 1);
    return alike;
  }

  void narrow(SearchPlan& plan, std::uint32_t first, std::uint32_t end) const override {
    PeriodBank& bank = scoring(plan, first, end);
    bank.sifts = false;
  }

  [[nodiscard]] std::vector<std::uint32_t> save(const ChainResults& results, std::uint32_t /*place*/) const override {
    const std::span<const std::uint32_t> scores = static_cast<const PeriodResults&>(results).scores;
    std::vector<std::uint32_t> words;
    for (std::uint32_t place = 0; place < scores.size(); ++place) {
      if (scores[place] != 0) append_words(GivenScore{place, scores[place]}, words);
    }
    return words;
  }

  [[nodiscard]] bool needs_samples() const override { return true; }

  void preload(SearchPlan& plan, const ResultsBySpan& spans) const override {
    PeriodBank& bank = scoring(plan, 0, 0);
    for (const auto& [span, shares] : spans) {
      std::vector<GivenScore>& scores = bank.given_scores[plan.span_start(span) - plan.lead];
      for (const TrialResults& share : shares) {
        for (std::span<const std::uint32_t> words = share.words; !words.empty();) {
          const GivenScore& score = scores.emplace_back(take_words<GivenScore>(words));
          if (score.place >= bank.score_count || PeriodScore::unpack(score.word).trial >= bank.trial_count)
            throw std::out_of_range("a score lies outside what was searched");
        }
      }
    }
  }

 private:
  static PeriodBank& scoring(SearchPlan& plan, std::uint32_t first, std::uint32_t end) {
    auto& bank = plan.bank.edit_chain<PeriodBank>();
    bank.first_scored = first;
    bank.end_scored = end;
    bank.look_frames = bank.span_frames;
    return bank;
  }
};

}  // namespace

const TrialSharing* PeriodicSearch::trial_sharing() const {
  static const ScoreSharing sharing;
  return &sharing;
}

/// The running baseline goes on from span to span, and a span's first lines reach back into the one before. A failover
/// does without both, as it could only warm up on a whole span.
double PeriodicSearch::memory_samples(const SearchPlan& plan) const {
  const auto& bank = plan.bank.chain_of<PeriodBank>();
  if (!bank.has_planes()) return 0;
  const double swept_frames = sweep(std::max(-plan.trials.front(), plan.trials.back())) / bank.lines.cells;
  return (2 * kBaselineLap + swept_frames + 2) * plan.bank.hop * static_cast<double>(plan.decimation());
}

}  // namespace dechirp::periodic
