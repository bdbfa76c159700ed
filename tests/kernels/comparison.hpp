#pragma once

#include <span>

#include "pipeline/planning/plan.hpp"
#include "tests/kernels/conformance.hpp"

namespace dechirp::test {

/// The samples [first, end) are not sent.
struct Gap {
  std::int64_t first = 0;
  std::int64_t end = 0;
};

/// Runs the searches and their power arrays over `samples`, [sample][channel], on the back end in jobs of many sizes
/// and on the reference in full ones. Rows must agree to 1e-4 of their span's largest power, and peaks wherever they
/// are not within 0.01 dB of a threshold or a tie. The reference must find at least one peak.
void expect_agreement(const BackendCase& backend, const Settings& settings, std::span<const Iq> samples, Gap gap = {});
/// The same for searches that are planned already. Returns the confirmations that the first of them skipped.
std::uint64_t expect_agreement(const BackendCase& backend, const InputSettings& input,
                               const std::vector<SearchPlan>& searches, std::span<const Iq> samples, Gap gap = {});

/// Runs them on `one` in full jobs and on `other` in jobs of many sizes. Rows and peaks must agree to the bit.
void expect_identical(const BackendCase& one, const BackendCase& other, const Settings& settings,
                      std::span<const Iq> samples);

/// Over all streams, for the first search.
struct Totals {
  std::uint64_t clipped_samples = 0;
  std::uint64_t peaks_overflowed = 0;
  std::uint64_t confirmations_skipped = 0;
};

/// The same for each of several streams: by itself, and taking turns with the others, each with its own gap and cuts.
Totals expect_identical_together(const BackendCase& alone, const BackendCase& together, const Settings& settings,
                                 const std::vector<std::vector<Iq>>& streams);

}  // namespace dechirp::test
