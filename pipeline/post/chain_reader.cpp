#include "pipeline/post/chain_reader.hpp"

#include <algorithm>
#include <utility>

#include "pipeline/chain_search.hpp"
#include "pipeline/post/stages.hpp"

namespace dechirp {
namespace {

class ChainReader final : public SpanReader {
 public:
  ChainReader(const SearchPlan& plan, const EpochContext& context, SearchStatus& status, std::int64_t report_from)
      : plan_(plan),
        context_(context),
        status_(status),
        report_from_(report_from),
        detector_(plan.chain_search->detector(plan, context_, status)),
        stages_(plan, context, status) {}

  void read(std::span<const Span> /*spans*/, const BankResults& results) override {
    status_.peaks_overflowed += results.chain->peaks_overflowed;
    detector_->begin_job(*results.chain);
  }

  void decide(const Span& span) override {
    detector_->read(span, found_);
    publish(span.number);
  }

  void flush() override {
    detector_->flush(found_);
    publish(kEndOfSpans);
  }

  void hand_over() override { flush(); }

 private:
  [[nodiscard]] double time_s(std::int64_t index) const {
    return static_cast<double>(index) / plan_.stream.sample_rate_hz;
  }

  void publish(std::int64_t span) {
    std::erase_if(found_, [&](const Detection& detection) {
      return !plan_.bank.circular && detection.extent.first + detection.extent.samples <= report_from_;
    });
    for (Detection& detection : found_) {
      detection.search = plan_.settings.name;
      detection.kind = plan_.settings.kind;
      detection.epoch = context_.epoch;
      detection.time_s = time_s(detection.index);
      detection.time_ns = context_.timeline.time_ns(detection.index);
    }
    stages_.pass_on(span, std::exchange(found_, {}));
  }

  const SearchPlan& plan_;
  EpochContext context_;
  SearchStatus& status_;
  std::int64_t report_from_;
  std::unique_ptr<ChainDetector> detector_;
  Stages stages_;
  std::vector<Detection> found_;
};

}  // namespace

std::unique_ptr<SpanReader> make_chain_reader(const SearchPlan& plan, const EpochContext& context, SearchStatus& status,
                                              std::int64_t report_from) {
  return std::make_unique<ChainReader>(plan, context, status, report_from);
}

}  // namespace dechirp
