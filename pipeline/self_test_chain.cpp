#include "pipeline/self_test_chain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "kernels/operations/chain.hpp"
#include "kernels/simd/simd.hpp"

namespace dechirp {
namespace {

/// Of a sum, or of the noise's deviation if that is more.
constexpr double kChainTolerance = 0.01;
/// A longer frame of spectra is given its last spectra alone.
constexpr double kMostGivenValues = 0x1p23;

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

ChainDigest exercise_chain(Backend& backend, const BackendPlan& plan, std::size_t index,
                           std::chrono::milliseconds patience) {
  const BankPlan& bank = plan.banks[index];
  const std::int64_t hop = bank.hop;
  const std::int64_t decimation = bank.decimation();
  const std::int64_t half_filter = bank.filter_samples() / 2;
  const Chain& chain = *bank.chain;
  const std::int64_t steps = chain.spectra > 0 ? chain.spectra : hop;
  const std::int64_t step = hop / steps;
  const std::int64_t given = std::ceil(kMostGivenValues / static_cast<double>(step * decimation * plan.input.values()));
  const std::int64_t frames = std::clamp<std::int64_t>(given / steps, 1, 3);
  std::int64_t next_tuned =
      chain.spectra > 0 ? std::max<std::int64_t>(frames * hop - given * step, 0) : hop - bank.length;
  std::int64_t position = next_tuned * decimation - half_filter;

  const auto rehearsal = std::make_shared<const Rehearsal>(Rehearsal{.leniency = chain.test_leniency()});
  std::mt19937 random;
  ChainDigest digest;
  for (std::int64_t frame = 0, jobs = 0; frame < frames; ++jobs) {
    const std::int64_t end = ((frame + 1) * hop - 1) * decimation + half_filter + 1;
    Job job{.position = position,
            .samples = static_cast<std::uint32_t>(std::min<std::int64_t>(end - position, plan.input.slot_samples)),
            .banks = std::vector<BankJob>(plan.banks.size())};
    position += job.samples;
    const std::int64_t tuned_end = std::max(next_tuned, (position - half_filter - 1 + decimation) / decimation);
    job.banks[index] = {.restart = jobs == 0,
                        .first_tuned = next_tuned,
                        .tuned = static_cast<std::uint32_t>(bank.filter_samples() > 0 ? tuned_end - next_tuned : 0),
                        .first_sample = (frame + 1) * hop - bank.length,
                        .frames = position == end ? 1U : 0U,
                        .rehearsal = rehearsal};
    next_tuned = tuned_end;
    fill_with_noise(plan.input, job.samples, random, backend.free_slot());
    backend.submit(job);
    const JobResults* results = backend.collect(patience);
    if (results == nullptr) throw BackendError(fmt::format("a job did not finish in {} ms", patience.count()));
    if (position == end) chain.digest(*results->banks[index].chain, frame++, digest);
  }
  return digest;
}

}  // namespace

void self_test_chain(Backend& backend, const BackendPlan& plan, std::size_t bank, std::chrono::milliseconds patience) {
  if (backend.name() == "cpu") return;
  const ChainDigest actual = exercise_chain(backend, plan, bank, patience);
  BackendPlan alone{plan.input, {plan.banks[bank]}};
  alone.banks.front().max_frames = 1;
  alone.input.slot_samples =
      std::min<double>(plan.input.slot_samples, std::ceil(kMostGivenValues / plan.input.values()));
  const ChainDigest expected = exercise_chain(*make_simd_backend(alone, {}), alone, 0, std::chrono::hours(1));

  const auto is_near = [](float ours, float theirs) {
    return std::abs(ours - theirs) <= kChainTolerance * std::max(std::abs(theirs), 1.0F);
  };
  if (const auto [ours, theirs] = std::ranges::mismatch(actual.values, expected.values, is_near);
      ours != actual.values.end()) {
    throw BackendError(fmt::format("a wrong answer from the {}: one is {:.6g}, and the CPU has {:.6g}",
                                   plan.banks[bank].chain->work_unit(), *ours, *theirs));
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
