#include <algorithm>

#include "pipeline/trial_sharing.hpp"
#include "searches/drift/drift_lines.hpp"

namespace dechirp::drift {
namespace {

/// A group is a tree. Its words are the frame's report, and then its peaks.
class TreeSharing final : public TrialSharing {
 public:
  [[nodiscard]] std::vector<double> work(const SearchPlan& plan) const override {
    const LineBank& lines = plan.bank.chain_of<LineBank>();
    std::vector<double> sums;
    sums.reserve(lines.trees.size());
    for (const LineTree& tree : lines.trees)
      sums.push_back(static_cast<double>(tree.trials.size()) * (lines.cells >> tree.level));
    return sums;
  }

  void narrow(SearchPlan& plan, std::uint32_t first, std::uint32_t end) const override {
    std::vector<LineTree>& trees = plan.bank.edit_chain<LineBank>().trees;
    trees = std::vector(trees.begin() + first, trees.begin() + end);
  }

  [[nodiscard]] std::vector<std::uint32_t> save(const ChainResults& results, std::uint32_t place) const override {
    const auto& sums = static_cast<const LineResults&>(results);
    std::vector<std::uint32_t> words;
    append_words(sums.frames[place], words);
    for (const LinePeak& peak : sums.peaks) {
      if (peak.frame == place) append_words(peak, words);
    }
    return words;
  }

  [[nodiscard]] std::shared_ptr<const ChainResults> join(const SearchPlan& plan,
                                                         std::span<const TrialResults> shares) const override {
    const LineBank& lines = plan.bank.chain_of<LineBank>();
    const auto joined = std::make_shared<Joined>();
    for (const TrialResults& share : shares) {
      std::span<const std::uint32_t> words = share.words;
      joined->frame = take_words<LineFrame>(words);
      while (!words.empty()) {
        LinePeak& peak = joined->all_peaks.emplace_back(take_words<LinePeak>(words));
        peak.frame = 0;
        peak.tree += share.first_group;
        if (peak.trial >= lines.trees.at(peak.tree).trials.size() || peak.boxcar >= kLineWidths.size())
          throw std::out_of_range("a peak lies outside what was searched");
      }
    }
    joined->set_frames({&joined->frame, 1}, 1);
    joined->peaks = joined->all_peaks;
    return joined;
  }

 private:
  struct Joined : LineResults {
    LineFrame frame;
    std::vector<LinePeak> all_peaks;
  };
};

}  // namespace

const TrialSharing* DriftLines::trial_sharing() const {
  static const TreeSharing sharing;
  return &sharing;
}

}  // namespace dechirp::drift
