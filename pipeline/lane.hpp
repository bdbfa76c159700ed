#pragma once

#include <memory>
#include <vector>

#include "pipeline/frame_cursor.hpp"
#include "pipeline/span_reader.hpp"
#include "pipeline/status.hpp"

namespace dechirp {

/// A search's counts since start-up.
struct SearchTally {
  SearchStatus status{};
  std::uint64_t samples = 0;
  std::uint64_t blanked_samples = 0;
  std::uint64_t blanked_bins = 0;
};

/// One bank at work in one epoch: which frames go in, and who reads what comes out.
class Lane {
 public:
  /// The plan and the tally, which only a search has, must outlive it.
  Lane(const SearchPlan& plan, FrameCursor cursor, const EpochContext& context, SearchTally* tally);

  FrameCursor& cursor() { return cursor_; }
  [[nodiscard]] bool is_search() const { return tally_ != nullptr; }

  /// Takes the results of a job whose frames started at `first_frame`, and returns the spans that it completed.
  std::span<const Span> read(std::int64_t first_frame, const BankResults& results);
  void flush() { reader_->flush(); }

 private:
  const SearchPlan& plan_;
  FrameCursor cursor_;
  SearchTally* tally_;
  std::unique_ptr<SpanReader> reader_;
  /// Sums over the frames so far.
  Span open_;
  std::vector<Span> spans_;
};

}  // namespace dechirp
