#include "library/shards/trial_share.hpp"

#include <utility>

#include "dechirp/error.hpp"
#include "pipeline/chain_search.hpp"
#include "pipeline/search.hpp"

namespace dechirp {
namespace {

class ResultSaver final : public ChainDetector {
 public:
  ResultSaver(const TrialSharing& sharing, std::uint32_t first_group, TakeTrialResults take)
      : sharing_(sharing), first_group_(first_group), take_(std::move(take)) {}

  void begin_job(const ChainResults& results) override { results_ = &results; }
  void read(const Span& span, std::vector<Detection>& /*found*/) override {
    take_(span.number, {first_group_, sharing_.save(*results_, span.place)});
  }

 private:
  const TrialSharing& sharing_;
  std::uint32_t first_group_;
  TakeTrialResults take_;
  const ChainResults* results_ = nullptr;
};

struct ChainEdit {
  std::function<void(const TrialSharing&, SearchPlan&)> change;
  /// Without it, the search keeps its own detector.
  std::function<std::unique_ptr<ChainDetector>(const TrialSharing&)> make_detector{};
};

/// It is planned whole and changed last, so that its thresholds are those of all the trials.
class EditedChain final : public ChainSearch {
 public:
  EditedChain(std::shared_ptr<const ChainSearch> whole, ChainEdit edit)
      : whole_(std::move(whole)), edit_(std::move(edit)) {}

  void tabulate(SearchPlan& plan) const override {
    whole_->tabulate(plan);
    edit_.change(*whole_->trial_sharing(), plan);
  }
  [[nodiscard]] std::unique_ptr<ChainDetector> detector(const SearchPlan& plan, const EpochContext& context,
                                                        SearchStatus& status) const override {
    return edit_.make_detector ? edit_.make_detector(*whole_->trial_sharing())
                               : whole_->detector(plan, context, status);
  }
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> explain(const SearchPlan& plan) const override {
    return whole_->explain(plan);
  }
  [[nodiscard]] std::string memory_advice(const SearchPlan& plan) const override { return whole_->memory_advice(plan); }

 private:
  std::shared_ptr<const ChainSearch> whole_;
  ChainEdit edit_;
};

class EditedSearch final : public Search {
 public:
  EditedSearch(std::shared_ptr<const Search> whole, ChainEdit edit)
      : whole_(std::move(whole)), edit_(std::move(edit)) {}

  [[nodiscard]] std::shared_ptr<const ChainSearch> outline_chain(SearchPlan& plan) const override {
    return std::make_shared<EditedChain>(whole_->outline_chain(plan), edit_);
  }

 private:
  std::shared_ptr<const Search> whole_;
  ChainEdit edit_;
};

SearchSettings edited(SearchSettings search, ChainEdit edit) {
  search.search = std::make_shared<EditedSearch>(search.search, std::move(edit));
  search.power.reset();
  return search;
}

}  // namespace

SearchSettings narrowed_to(const TrialShare& share, SearchSettings search, TakeTrialResults take) {
  const auto narrow = [share](const TrialSharing& sharing, SearchPlan& plan) {
    sharing.narrow(plan, share.first, share.end);
  };
  const auto make_saver = [share, take = std::move(take)](const TrialSharing& sharing) {
    return std::make_unique<ResultSaver>(sharing, share.first, take);
  };
  return edited(std::move(search), {narrow, make_saver});
}

SearchSettings preloaded_with(const ResultsBySpan& spans, SearchSettings search) {
  const auto preload = [&spans](const TrialSharing& sharing, SearchPlan& plan) {
    try {
      sharing.preload(plan, spans);
    } catch (const std::out_of_range& error) {
      refuse_parts(error.what());
    }
  };
  return edited(std::move(search), {preload});
}

void refuse_parts(std::string_view why) {
  throw InputError("the parts are damaged: " + std::string(why) + ".\nSearch the shards again.");
}

}  // namespace dechirp
