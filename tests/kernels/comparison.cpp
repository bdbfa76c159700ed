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

/// Takes a stream through a back end, and keeps both slots busy. Job sizes cycle through `cuts`, as shares of a slot.
class Feeder {
 public:
  Feeder(Backend& backend, const BackendPlan& plan, const std::vector<SearchPlan>& searches,
         std::vector<std::byte> wire, Gap gap, std::vector<double> cuts)
      : backend_(backend),
        plan_(plan),
        wire_(std::move(wire)),
        gap_(gap),
        cuts_(std::move(cuts)),
        end_(static_cast<std::int64_t>(wire_.size() / plan.input.sample_bytes())),
        record_{.banks = std::vector<BankRecord>(searches.size())} {
    for (std::size_t b = 0; b < searches.size(); ++b) {
      position_ = std::min(position_, cursors_.emplace_back(searches[b], plan.banks[b].max_frames).frame_start(0));
    }
  }

  /// Submits or collects one job, and returns false if there was none left.
  bool step() {
    if (position_ < end_ && submitted_ - collected_ < Backend::kSlots) {
      submit();
    } else if (collected_ < submitted_) {
      collect(backend_, plan_, record_);
      ++collected_;
    } else {
      return false;
    }
    return true;
  }

  const Record& finish() {
    while (step()) continue;
    return record_;
  }

 private:
  void submit() {
    const double cut = cuts_[submitted_++ % cuts_.size()];
    std::int64_t limit = position_ + std::llround(std::ceil(cut * plan_.input.slot_samples));
    for (const std::int64_t edge : {std::int64_t{0}, gap_.first, gap_.end, end_}) {
      if (edge > position_) limit = std::min(limit, edge);
    }
    for (FrameCursor& cursor : cursors_) limit = std::min(limit, cursor.prepare(position_, position_));
    Job job{.position = position_,
            .samples = static_cast<std::uint32_t>(limit - position_),
            .missing = position_ < 0 || (position_ >= gap_.first && position_ < gap_.end)};
    for (FrameCursor& cursor : cursors_) job.banks.push_back(cursor.advance(limit));
    if (!job.missing) {
      const std::size_t bytes = plan_.input.sample_bytes();
      std::ranges::copy(std::span(wire_).subspan(position_ * bytes, job.samples * bytes), backend_.free_slot().begin());
    }
    backend_.submit(job);
    position_ = limit;
  }

  Backend& backend_;
  const BackendPlan& plan_;
  std::vector<std::byte> wire_;
  Gap gap_;
  std::vector<double> cuts_;
  std::int64_t end_;
  Record record_;
  std::vector<FrameCursor> cursors_;
  std::int64_t position_ = 0;
  std::size_t submitted_ = 0;
  std::size_t collected_ = 0;
};

Record run(Backend& backend, const BackendPlan& plan, const std::vector<SearchPlan>& searches,
           const std::vector<std::byte>& wire, Gap gap, const std::vector<double>& cuts) {
  return Feeder(backend, plan, searches, wire, gap, cuts).finish();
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

void expect_same_bits(const Record& first, const Record& second) {
  const auto same_peak = [](Peak a, const Peak& b) {
    a.span = b.span;  // It counts within a job.
    return std::bit_cast<std::array<std::byte, sizeof a>>(a) == std::bit_cast<std::array<std::byte, sizeof b>>(b);
  };
  const auto same_row = [&](const auto& a, const auto& b) {
    return a.first == b.first && std::ranges::is_permutation(a.second, b.second, same_peak);
  };
  ASSERT_FALSE(first.banks.front().peaks.empty());
  EXPECT_EQ(first.clipped_samples, second.clipped_samples);
  for (std::size_t b = 0; b < first.banks.size(); ++b) {
    SCOPED_TRACE(testing::Message() << "bank " << b);
    expect_same_frames(first.banks[b], second.banks[b]);
    EXPECT_EQ(first.banks[b].peaks_overflowed, second.banks[b].peaks_overflowed);
    EXPECT_EQ(first.banks[b].confirmations_skipped, second.banks[b].confirmations_skipped);
    EXPECT_TRUE(first.banks[b].rows == second.banks[b].rows);
    EXPECT_TRUE(std::ranges::equal(first.banks[b].peaks, second.banks[b].peaks, same_row));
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
  expect_same_bits(first, second);
}

Totals expect_identical_together(const BackendCase& alone, const BackendCase& together, const Settings& settings,
                                 const std::vector<std::vector<Iq>>& streams) {
  const std::vector<SearchPlan> searches = plan_searches(settings);
  const BackendPlan plan = plan_backend(settings.input, searches, 0x1p24);
  std::vector<std::unique_ptr<Backend>> backends;
  std::vector<Feeder> feeders;
  std::vector<Record> expected;
  for (std::int64_t s = 0; s < std::ssize(streams); ++s) {
    const std::vector<std::byte> wire = to_wire(settings.input.format, streams[s]);
    const Gap gap{2000 * s, 2300 * s};
    expected.push_back(run(*alone.make(plan), plan, searches, wire, gap, {1}));
    const double share = 900.0 * static_cast<double>(s + 1) / plan.input.slot_samples;
    backends.push_back(together.make(plan));
    feeders.emplace_back(*backends.back(), plan, searches, wire, gap,
                         std::vector{share, 1e-9, 0.4 * share, 2.3 * share});
  }
  for (bool goes_on = true; std::exchange(goes_on, false);) {
    for (Feeder& feeder : feeders) goes_on |= feeder.step();
  }
  Totals totals;
  for (std::size_t s = 0; s < streams.size(); ++s) {
    SCOPED_TRACE(testing::Message() << "stream " << s);
    expect_same_bits(expected[s], feeders[s].finish());
    totals.clipped_samples += expected[s].clipped_samples;
    totals.peaks_overflowed += expected[s].banks.front().peaks_overflowed;
    totals.confirmations_skipped += expected[s].banks.front().confirmations_skipped;
  }
  return totals;
}

}  // namespace dechirp::test
