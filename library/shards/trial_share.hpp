#pragma once

#include <functional>

#include "config/settings.hpp"
#include "library/shards/division.hpp"
#include "pipeline/trial_sharing.hpp"

// Searches that an ordinary engine runs for a shard by trial, or for its merge.
namespace dechirp {

using TakeTrialResults = std::function<void(std::int64_t span, const TrialResults& results)>;

/// The same search with only that share of its trials. It decides nothing, and hands on what they find in each span.
SearchSettings narrowed_to(const TrialShare& share, SearchSettings search, TakeTrialResults take);

/// The same search, with the shards' results in place of its own trials'. They must outlive it.
SearchSettings preloaded_with(const ResultsBySpan& spans, SearchSettings search);

[[noreturn]] void refuse_parts(std::string_view why);

}  // namespace dechirp
