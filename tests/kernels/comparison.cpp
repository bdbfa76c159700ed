#include "tests/kernels/comparison.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "kernels/host/peak_finder.hpp"
#include "kernels/reference/reference.hpp"
#include "pipeline/planning/frame_cursor.hpp"
#include "tests/support/scenes.hpp"

namespace dechirp::test {
namespace {

constexpr double kTolerance = 1e-4;
constexpr double kHundredthDb = 0.0023;
const std::vector<double> kUnevenCuts{0.013, 1, 1e-9, 0.37, 1, 0.11};

struct BankRecord {
  std::vector<FrameReport> frames;
  /// By span, counted from the start, and trial.
  std::map<std::pair<std::size_t, std::uint32_t>, std::vector<Peak>> peaks;
  std::uint64_t peaks_overflowed = 0;
  std::uint64_t confirmations_skipped = 0;
  std::vector<float> rows;
  std::vector<float> profiles;
};

struct Record {
  std::uint64_t clipped_samples = 0;
  std::vector<BankRecord> banks;
};

void collect(Backend& backend, const BackendPlan& plan, Record& record) {
  const JobResults* results = nullptr;
  while (results == nullptr) results = backend.collect(std::chrono::seconds(1));
  record.clipped_samples += results->clipped_samples;
  for (std::size_t b = 0; b < plan.banks.size(); ++b) {
    const BankResults& from = results->banks[b];
    BankRecord& to = record.banks[b];
    const std::size_t spans_before = to.frames.size() / plan.input.channels / plan.banks[b].integrate;
    for (const Peak& peak : from.peaks) to.peaks[{spans_before + peak.span, peak.trial}].push_back(peak);
    to.frames.insert(to.frames.end(), from.frames.begin(), from.frames.end());
    to.rows.insert(to.rows.end(), from.rows.begin(), from.rows.end());
    to.profiles.insert(to.profiles.end(), from.profiles.begin(), from.profiles.end());
    to.peaks_overflowed += from.peaks_overflowed;
    to.confirmations_skipped += from.confirmations_skipped;
  }
}

/// Keeps both slots busy. Job sizes cycle through `cuts`, as shares of a slot.
Record run(Backend& backend, const BackendPlan& plan, const std::vector<SearchPlan>& searches,
           std::span<const std::byte> wire, Gap gap, const std::vector<double>& cuts) {
  const std::size_t sample_bytes = plan.input.format.bytes() * plan.input.channels;
  const auto end = static_cast<std::int64_t>(wire.size() / sample_bytes);
  std::vector<FrameCursor> cursors;
  std::int64_t position = 0;
  for (std::size_t b = 0; b < searches.size(); ++b) {
    position = std::min(position, cursors.emplace_back(searches[b], plan.banks[b].max_frames).frame_start(0));
  }
  Record record{.banks = std::vector<BankRecord>(searches.size())};
  std::size_t in_flight = 0;
  for (std::size_t jobs = 0; position < end; ++jobs, ++in_flight) {
    if (in_flight == Backend::kSlots) {
      collect(backend, plan, record);
      --in_flight;
    }
    std::int64_t limit = position + std::llround(std::ceil(cuts[jobs % cuts.size()] * plan.input.slot_samples));
    for (const std::int64_t edge : {std::int64_t{0}, gap.first, gap.end, end}) {
      if (edge > position) limit = std::min(limit, edge);
    }
    for (FrameCursor& cursor : cursors) limit = std::min(limit, cursor.prepare(position, position));
    Job job{.position = position,
            .samples = static_cast<std::uint32_t>(limit - position),
            .missing = position < 0 || (position >= gap.first && position < gap.end)};
    for (FrameCursor& cursor : cursors) job.banks.push_back(cursor.advance(limit));
    if (!job.missing) {
      std::ranges::copy(wire.subspan(position * sample_bytes, job.samples * sample_bytes), backend.free_slot().begin());
    }
    backend.submit(job);
    position = limit;
  }
  for (; in_flight > 0; --in_flight) collect(backend, plan, record);
  return record;
}

void expect_same_frames(const BankRecord& actual, const BankRecord& expected) {
  ASSERT_EQ(actual.frames.size(), expected.frames.size());
  for (std::size_t i = 0; i < actual.frames.size(); ++i) {
    const auto counts = [](const FrameReport& r) {
      return std::tuple(r.valid_samples, r.blanked_samples, r.blanked_bins);
    };
    ASSERT_EQ(counts(actual.frames[i]), counts(expected.frames[i])) << "frame report " << i;
    ASSERT_NEAR(actual.frames[i].evidence, expected.frames[i].evidence, 1e-2) << "frame report " << i;
    for (const auto field : {&FrameReport::noise_floor, &FrameReport::noise_ratio, &FrameReport::excised}) {
      const float value = expected.frames[i].*field;
      ASSERT_NEAR(actual.frames[i].*field, value, 1e-3 * value + 1e-6) << "frame report " << i;
    }
  }
  ASSERT_EQ(actual.profiles.size(), expected.profiles.size());
  for (std::size_t i = 0; i < actual.profiles.size(); ++i) {
    if (expected.frames[i / kProfileParts].evidence == 0) continue;
    ASSERT_NEAR(actual.profiles[i], expected.profiles[i], 1e-3 * (1 + expected.profiles[i])) << "profile part " << i;
  }
}

void expect_same_rows(const BankPlan& bank, const BankRecord& actual, const BankRecord& expected) {
  ASSERT_EQ(actual.rows.size(), expected.rows.size());
  const std::size_t values = std::size_t{bank.trial_count()} * bank.cells;
  for (std::size_t first = 0; first < expected.rows.size(); first += values) {
    const double allowed = kTolerance * std::ranges::max(std::span(expected.rows).subspan(first, values));
    for (std::size_t i = first; i < first + values; ++i) {
      if (std::abs(actual.rows[i] - expected.rows[i]) <= allowed) continue;
      FAIL() << "span " << first / values << ", trial " << (i - first) / bank.cells << ", cell " << i % bank.cells
             << " is " << actual.rows[i] << ", not " << expected.rows[i];
    }
  }
}

/// Whether rounding could have decided that `peak` is in one list and not in `others`.
bool is_marginal(const BankPlan& bank, double cell_powers, const Peak& peak, const std::vector<Peak>& others) {
  const Boxcar& boxcar = *std::ranges::find(bank.boxcars, peak.width, &Boxcar::width);
  const auto near = [](double a, double b) { return std::abs(a - b) <= kHundredthDb * std::max(a, b); };
  const auto score = [&](const Peak& p) { return window_score<double>(p.sum, p.width * cell_powers); };
  return near(peak.sum, boxcar.threshold) ||
         near(peak.sum * boxcar.quiet_reference,
              boxcar.threshold * std::min(peak.reference_before, peak.reference_after)) ||
         std::ranges::any_of(others, [&](const Peak& other) { return near(score(peak), score(other)); });
}

void expect_peaks_within(const BankPlan& bank, double cell_powers, const BankRecord& some, const BankRecord& all,
                         const char* lacking) {
  std::map<std::size_t, float> largest;
  for (const auto& [row, peaks] : some.peaks) {
    for (const Peak& peak : peaks) largest[row.first] = std::max(largest[row.first], peak.sum);
  }
  for (const auto& [row, peaks] : some.peaks) {
    const std::vector<Peak> others = all.peaks.contains(row) ? all.peaks.at(row) : std::vector<Peak>{};
    for (const Peak& peak : peaks) {
      SCOPED_TRACE(testing::Message() << "span " << row.first << ", trial " << row.second << ", cell " << peak.cell
                                      << ", width " << peak.width << ", sum " << peak.sum);
      const auto twin = std::ranges::find_if(
          others, [&](const Peak& other) { return other.cell == peak.cell && other.width == peak.width; });
      if (twin == others.end()) {
        ASSERT_TRUE(is_marginal(bank, cell_powers, peak, others)) << lacking << " lacks this peak";
        continue;
      }
      const double allowed = kTolerance * largest[row.first];
      for (const auto field :
           {&Peak::sum, &Peak::reference_before, &Peak::reference_after, &Peak::maximum, &Peak::background}) {
        ASSERT_NEAR(peak.*field, *twin.*field, allowed);
      }
      ASSERT_NEAR(peak.centroid, twin->centroid, 0.01 * peak.width);
      if (peak.maximum_cell != twin->maximum_cell) continue;  // A tie, since the maxima agree.
      ASSERT_NEAR(peak.maximum_before, twin->maximum_before, allowed);
      ASSERT_NEAR(peak.maximum_after, twin->maximum_after, allowed);
    }
  }
}

}  // namespace

void expect_agreement(const BackendCase& backend, const Settings& settings, std::span<const Iq> samples, Gap gap) {
  std::vector<SearchPlan> searches = plan_searches(settings);
  searches.pop_back();  // The spectrum is a drift bank like any other.
  expect_agreement(backend, settings.input, searches, samples, gap);
}

std::uint64_t expect_agreement(const BackendCase& backend, const InputSettings& input,
                               const std::vector<SearchPlan>& searches, std::span<const Iq> samples, Gap gap) {
  const BackendPlan plan = plan_backend(input, searches, 0x1p24);
  const std::vector<std::byte> wire = to_wire(input.format, samples);
  const Record expected = run(*make_reference_backend(plan), plan, searches, wire, gap, {1});
  const Record actual = run(*backend.make(plan), plan, searches, wire, gap, kUnevenCuts);

  EXPECT_EQ(actual.clipped_samples, expected.clipped_samples);
  for (std::size_t b = 0; b < plan.banks.size(); ++b) {
    SCOPED_TRACE(testing::Message() << "bank " << b << " of search " << searches[b].settings.name);
    const BankRecord& ours = actual.banks[b];
    const BankRecord& reference = expected.banks[b];
    EXPECT_FALSE(reference.rows.empty() && reference.peaks.empty());
    expect_same_frames(ours, reference);
    expect_same_rows(plan.banks[b], ours, reference);
    expect_peaks_within(plan.banks[b], searches[b].cell_powers(), reference, ours, "the back end");
    expect_peaks_within(plan.banks[b], searches[b].cell_powers(), ours, reference, "the reference");
    EXPECT_NEAR(ours.peaks_overflowed, reference.peaks_overflowed, 0.01 * reference.peaks_overflowed);
    EXPECT_EQ(ours.confirmations_skipped, reference.confirmations_skipped);
  }
  return expected.banks.front().confirmations_skipped;
}

void expect_identical(const BackendCase& one, const BackendCase& other, const Settings& settings,
                      std::span<const Iq> samples) {
  const std::vector<SearchPlan> searches = plan_searches(settings);
  const BackendPlan plan = plan_backend(settings.input, searches, 0x1p24);
  const std::vector<std::byte> wire = to_wire(settings.input.format, samples);
  const Record first = run(*one.make(plan), plan, searches, wire, {}, {1});
  const Record second = run(*other.make(plan), plan, searches, wire, {}, kUnevenCuts);
  const auto same_peak = [](Peak a, const Peak& b) {
    a.span = b.span;  // It counts within a job.
    return std::bit_cast<std::array<std::byte, sizeof a>>(a) == std::bit_cast<std::array<std::byte, sizeof b>>(b);
  };
  const auto same_row = [&](const auto& a, const auto& b) {
    return a.first == b.first && std::ranges::equal(a.second, b.second, same_peak);
  };
  ASSERT_FALSE(first.banks.front().peaks.empty());
  for (std::size_t b = 0; b < plan.banks.size(); ++b) {
    EXPECT_EQ(first.banks[b].confirmations_skipped, second.banks[b].confirmations_skipped) << "bank " << b;
    EXPECT_TRUE(first.banks[b].rows == second.banks[b].rows) << "bank " << b;
    EXPECT_TRUE(std::ranges::equal(first.banks[b].peaks, second.banks[b].peaks, same_row)) << "bank " << b;
  }
}

}  // namespace dechirp::test
