#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "pipeline/planning/frame_cursor.hpp"
#include "pipeline/sensitivity_meter.hpp"
#include "pipeline/span_reader.hpp"
#include "signal/status.hpp"

namespace dechirp {

/// A search's counts since start-up.
struct SearchTally {
  SearchStatus status{};
  std::uint64_t samples = 0;
  std::uint64_t blanked_samples = 0;
  std::uint64_t blanked_bins = 0;
  double excised_samples = 0;
  /// Whether anybody takes its power arrays.
  bool wants_power = false;
};

/// One bank at work in one epoch: which frames go in, and who reads what comes out.
class BankState {
 public:
  /// The input samples before which a search has reported all, and before which its spans have ended.
  struct Progress {
    std::int64_t reported = 0;
    std::int64_t covered = 0;
  };

  /// Starts at the first span that reads nothing before `from`. The tally, which only a search has, must outlive it.
  BankState(std::shared_ptr<const SearchPlan> plan, std::uint32_t max_frames, std::int64_t from,
            const EpochContext& context, SearchTally* tally);

  [[nodiscard]] const SearchPlan& plan() const { return *plan_; }
  FrameCursor& cursor() { return cursor_; }
  [[nodiscard]] bool is_search() const { return tally_ != nullptr; }
  [[nodiscard]] bool wants_power() const { return is_search() && tally_->wants_power; }

  /// Takes the results of a job whose frames started at `first_frame`, and returns the spans that it completed and
  /// that had not been read before. Each is then to be decided, while those results last.
  std::span<const Span> read(std::int64_t first_frame, const BankResults& results);
  void decide(const Span& span) { reader_->decide(span); }
  void flush() { reader_->flush(); }
  void hand_over() { reader_->hand_over(); }

  /// Goes on with a back end that holds nothing yet. The cursor returns to the first span that has not been read.
  void resume(std::uint32_t max_frames);
  /// Takes over from a search that got that far.
  void follow(Progress progress);
  /// Its own, or its forerunner's; none if neither has read anything.
  [[nodiscard]] std::optional<Progress> progress() const;

 private:
  /// Each returns how many frames the job had.
  std::size_t make_spans(std::int64_t first_frame, const BankResults& results);
  std::size_t make_spans(std::int64_t first_frame, const ChainResults& results);
  void add_to_span(const FrameReport& report);
  void tally(std::span<const FrameReport> inputs);

  std::shared_ptr<const SearchPlan> plan_;
  EpochContext context_;
  FrameCursor cursor_;
  SearchTally* tally_;
  std::unique_ptr<SpanReader> reader_;
  SensitivityMeter sensitivity_;
  /// Earlier frames have been read or are not wanted. They may still be computed, to rebuild the noise estimate.
  std::int64_t unread_frame_;
  bool has_read_ = false;
  std::optional<Progress> followed_;
  /// Sums over the frames so far.
  Span open_;
  std::vector<Span> spans_;
};

}  // namespace dechirp
