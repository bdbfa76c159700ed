#include "pipeline/lane.hpp"

#include <algorithm>

#include "pipeline/arrays.hpp"
#include "pipeline/detection/detector.hpp"

namespace dechirp {

Lane::Lane(const SearchPlan& plan, FrameCursor cursor, const EpochContext& context, SearchTally* tally)
    : plan_(plan),
      cursor_(cursor),
      tally_(tally),
      reader_(tally != nullptr ? make_detector(plan, context, tally->status) : make_array_reader(plan, context)) {}

std::span<const Span> Lane::read(std::int64_t first_frame, const BankResults& results) {
  const BankPlan& bank = plan_.bank;
  const std::size_t frames = results.frames.size() / plan_.channels;
  spans_.clear();
  for (std::size_t i = 0; i < frames; ++i) {
    for (const FrameReport& report : results.frames.subspan(i * plan_.channels, plan_.channels)) {
      open_.valid_fraction += report.valid_samples;
      if (report.valid_samples > 0 && (report.evidence > 0 || !bank.conditioning)) {
        ++open_.cell_powers;
        open_.doubt += report.evidence > 0 ? 1 / report.evidence : 0;
      }
      if (tally_ == nullptr) continue;
      tally_->samples += bank.length;
      tally_->blanked_samples += report.blanked_samples;
      tally_->blanked_bins += report.blanked_bins;
    }
    const std::int64_t frame = first_frame + static_cast<std::int64_t>(i);
    if ((frame + 1) % bank.integrate != 0) continue;
    spans_.push_back({.number = frame / bank.integrate,
                      .place = static_cast<std::uint32_t>(spans_.size()),
                      .valid_fraction = open_.valid_fraction / (plan_.cell_powers() * bank.length),
                      .cell_powers = open_.cell_powers,
                      .doubt = open_.doubt / std::max(open_.cell_powers, 1.0)});
    open_ = {};
  }
  if (tally_ != nullptr) tally_->status.frames += frames;
  if (!spans_.empty()) reader_->read(spans_, results);
  return spans_;
}

}  // namespace dechirp
