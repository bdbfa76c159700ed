#include "pipeline/self_test_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <tuple>

#include "kernels/operations/line_bank.hpp"
#include "kernels/simd/simd.hpp"

namespace dechirp {
namespace {

/// Of a sum, or of the noise's deviation if that is more.
constexpr double kLineTolerance = 0.01;
/// A longer frame is given its last spectra alone.
constexpr double kMostGivenValues = 0x1p23;

/// Noise must give many peaks, whatever the threshold.
float test_leniency(const LineBank& lines) {
  constexpr double kPeaks = 100;
  const double sigma = std::sqrt(2 * std::log(std::max(lines.sums_per_frame() / kPeaks, 20.0)));
  const std::vector<float>& gains = lines.trees.front().gains;
  const auto first = std::ranges::find_if(gains, [](float gain) { return gain > 0; });
  const double deviation = std::sqrt(kLineWidths[(first - gains.begin()) % kLineWidths.size()]);
  return static_cast<float>(1 / (0.9 * sigma * deviation * *first));
}

struct LineSums {
  std::vector<float> monitors;
  /// By frame, tree, trial and cell.
  std::map<std::tuple<std::int64_t, std::uint32_t, std::uint32_t, std::uint32_t>, float> peaks;
};

/// Fits every format, with a mean that powers can have.
void fill_with_noise(const InputPlan& input, std::size_t samples, std::mt19937& random, std::span<std::byte> slot) {
  constexpr std::size_t kPiece = 4096;
  std::vector<Iq> values;
  for (std::size_t first = 0; first < samples * input.values(); first += kPiece) {
    values.resize(std::min(kPiece, samples * input.values() - first));
    for (Iq& value : values) {
      const std::uint32_t bits = random();
      value = Iq(static_cast<std::int16_t>(bits), static_cast<std::int16_t>(bits >> 16U)) * (30 / 0x1p15F) +
              (input.carries_powers() ? 64.0F : 0.0F);
    }
    pack(input.format, values, slot.subspan(first * input.format.bytes(), values.size() * input.format.bytes()));
  }
}

void keep_sums(const LineBank& lines, std::int64_t frame, const LineResults& results, LineSums& sums) {
  for (const LinePeak& peak : results.peaks) sums.peaks[{frame, peak.tree, peak.trial, peak.cell}] = peak.sum;
  for (std::size_t t = 0; t < lines.trees.size(); ++t) {
    const auto cells = results.monitors[t].first(lines.trees[t].monitor ? lines.cells >> lines.trees[t].level : 0);
    sums.monitors.insert(sums.monitors.end(), cells.begin(), cells.end());
  }
}

LineSums exercise_lines(Backend& backend, const BackendPlan& plan, std::size_t index,
                        std::chrono::milliseconds patience) {
  const BankPlan& bank = plan.banks[index];
  const std::int64_t hop = bank.hop;
  const std::int64_t decimation = bank.decimation();
  const std::int64_t half_filter = bank.filter_samples() / 2;
  const std::int64_t spectrum = hop / bank.lines->spectra;
  const double spectra = std::ceil(kMostGivenValues / static_cast<double>(spectrum * decimation * plan.input.values()));
  const std::int64_t frames = std::clamp<std::int64_t>(std::llround(spectra) / bank.lines->spectra, 1, 3);
  std::int64_t next_tuned = std::max<std::int64_t>(frames * hop - std::llround(spectra) * spectrum, 0);
  std::int64_t position = next_tuned * decimation - half_filter;

  const auto rehearsal = std::make_shared<const Rehearsal>(Rehearsal{.leniency = test_leniency(*bank.lines)});
  std::mt19937 random;
  LineSums sums;
  for (std::int64_t frame = 0, jobs = 0; frame < frames; ++jobs) {
    const std::int64_t end = ((frame + 1) * hop - 1) * decimation + half_filter + 1;
    Job job{.position = position,
            .samples = static_cast<std::uint32_t>(std::min<std::int64_t>(end - position, plan.input.slot_samples)),
            .banks = std::vector<BankJob>(plan.banks.size())};
    position += job.samples;
    const std::int64_t tuned_end = std::max(next_tuned, (position - half_filter - 1 + decimation) / decimation);
    job.banks[index] = {.restart = jobs == 0,
                        .first_tuned = next_tuned,
                        .tuned = static_cast<std::uint32_t>(bank.channeliser ? tuned_end - next_tuned : 0),
                        .first_sample = (frame + 1) * hop - bank.length,
                        .frames = position == end ? 1U : 0U,
                        .rehearsal = rehearsal};
    next_tuned = tuned_end;
    fill_with_noise(plan.input, job.samples, random, backend.free_slot());
    backend.submit(job);
    const JobResults* results = backend.collect(patience);
    if (results == nullptr) throw BackendError(fmt::format("a job did not finish in {} ms", patience.count()));
    if (position == end) keep_sums(*bank.lines, frame++, *results->banks[index].lines, sums);
  }
  return sums;
}

}  // namespace

void self_test_lines(Backend& backend, const BackendPlan& plan, std::size_t bank, std::chrono::milliseconds patience) {
  if (backend.name() == "cpu") return;
  const LineSums actual = exercise_lines(backend, plan, bank, patience);
  BackendPlan alone{plan.input, {plan.banks[bank]}};
  alone.banks.front().max_frames = 1;
  alone.input.slot_samples =
      std::min<double>(plan.input.slot_samples, std::ceil(kMostGivenValues / plan.input.values()));
  const LineSums expected = exercise_lines(*make_simd_backend(alone, {}), alone, 0, std::chrono::hours(1));

  const auto is_near = [](float ours, float theirs) {
    return std::abs(ours - theirs) <= kLineTolerance * std::max(std::abs(theirs), 1.0F);
  };
  if (const auto [ours, theirs] = std::ranges::mismatch(actual.monitors, expected.monitors, is_near);
      ours != actual.monitors.end()) {
    throw BackendError(
        fmt::format("a wrong answer from the line sums: one is {:.6g}, and the CPU has {:.6g}", *ours, *theirs));
  }
  const auto matched = static_cast<std::size_t>(std::ranges::count_if(actual.peaks, [&](const auto& peak) {
    const auto twin = expected.peaks.find(peak.first);
    return twin != expected.peaks.end() && is_near(peak.second, twin->second);
  }));
  // Rounding tips a few.
  if (const std::size_t most = std::max(actual.peaks.size(), expected.peaks.size()); most - matched > 2 + most / 10) {
    throw BackendError(
        fmt::format("a wrong answer from the peak search: it found {} peaks and the CPU {}, of which {} agree",
                    actual.peaks.size(), expected.peaks.size(), matched));
  }
}

}  // namespace dechirp
