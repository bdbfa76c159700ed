#pragma once

#include "kernels/operations/line_bank.hpp"
#include "pipeline/planning/plan.hpp"

// Which frequency channels a bank of lines searches. `channels` are those of the spectra that it is given.
namespace dechirp {

/// Those in the search's `band`, which also become its passband.
void select_channels(SearchPlan& plan, const FrequencyChannels& channels, LineBank& lines);

/// Leaves out all that overlap `mask_hz`, or a channel of the input that `mask_file` lists.
void mask_channels(const SearchPlan& plan, const FrequencyChannels& channels, LineBank& lines);

}  // namespace dechirp
