#pragma once

#include <algorithm>
#include <span>
#include <tuple>
#include <vector>

#include "kernels/operations/line_bank.hpp"
#include "pipeline/chain_search.hpp"

namespace dechirp {

/// Sorts out the peaks of a bank of lines.
class LineDetector : public ChainDetector {
 public:
  void begin_job(const ChainResults& results) final {
    job_ = &static_cast<const LineResults&>(results);
    sorted_.assign(job_->peaks.begin(), job_->peaks.end());
    std::ranges::sort(sorted_, {}, [](const LinePeak& p) { return std::tuple(p.frame, p.tree, p.trial, p.cell); });
  }

  void read(const Span& span, std::vector<Detection>& found) final {
    read_peaks(span, std::ranges::equal_range(sorted_, span.place, {}, &LinePeak::frame), *job_, found);
  }

 private:
  /// `peaks` are the span's own, by tree, trial and cell.
  virtual void read_peaks(const Span& span, std::span<const LinePeak> peaks, const LineResults& results,
                          std::vector<Detection>& found) = 0;

  const LineResults* job_ = nullptr;
  std::vector<LinePeak> sorted_;
};

}  // namespace dechirp
