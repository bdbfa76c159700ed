#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/fft.hpp"
#include "pipeline/planning/plan.hpp"
#include "tests/support/search_run.hpp"

namespace dechirp::test {
namespace {

using testing::SizeIs;

constexpr double kDmStep = 0.0552;

Settings dispersion(const std::vector<std::string>& overrides = {}) {
  return one_search("kind = 'dispersion'\ndm = { min = 555, max = 560 }", overrides);
}

std::vector<Iq> noise_with(std::vector<PlantedPulse> pulses, std::int64_t count, std::uint64_t seed = 1) {
  Scene scene = quiet_scene(seed);
  scene.pulses = std::move(pulses);
  return samples_of(scene, count);
}

/// A pulse from nothing but the textbook delay: each sample's frequency is that which arrives then, and the phase is
/// the running sum of those frequencies.
void add_whistle(std::vector<Iq>& samples, double index, double dm, double energy) {
  constexpr double kRate = 2.5e6;
  constexpr double kCenterMhz = 1420;
  const auto offset_hz = [&](double sample) {
    return 1e6 *
           (1 / std::sqrt((sample - index) / kRate / (4149.378 * dm) + 1 / (kCenterMhz * kCenterMhz)) - kCenterMhz);
  };
  const double amplitude = std::sqrt(energy * (offset_hz(index) - offset_hz(index + 1)) / kRate);
  double turns = 0;
  for (std::size_t n = 0; n < samples.size(); ++n) {
    if (std::abs(offset_hz(n)) >= kRate / 2) continue;
    samples[n] += Iq(std::polar(amplitude, 2 * std::numbers::pi * turns));
    turns += offset_hz(n + 0.5) / kRate;
  }
}

TEST(Dispersion, FindsAPulseOnceWhereverItFallsAgainstBlocksAndFrames) {
  const Settings settings = dispersion();
  const double hop = plan_searches(settings).front().bank.hop;
  SearchRun run(settings);
  std::uint64_t seed = 0;
  for (const double place : {6000.0, 7500.0, 9999.5, hop - 5100, hop - 257, hop - 2, hop - 1, hop - 0.5, hop, hop + 0.3,
                             hop + 1, hop + 255, hop + 256, hop + 5000.7, 2 * hop - 0.2, 2 * hop + 31}) {
    for (const auto& [snr_db, frames_before] : {std::pair{31.0, 0}, {45.0, 0}, {70.0, 5}}) {
      const double index = place + frames_before * hop;
      auto samples = noise_with({}, 55'000 + frames_before * 22'500, ++seed);
      add_whistle(samples, index, 557.3, std::pow(10, snr_db / 10));
      run.detections.clear();
      for (std::size_t n = 0; n < samples.size(); n += 2500) run.push(std::span(samples).subspan(n, 2500));
      run.pipeline().finish();
      ASSERT_THAT(run.detections, SizeIs(1)) << snr_db << " dB at " << index;
      EXPECT_NEAR(run.detections[0].index, index, 1);
      EXPECT_NEAR(run.detections[0].number("dm"), 557.3, kDmStep) << snr_db << " dB at " << index;
      EXPECT_DOUBLE_EQ(run.detections[0].valid_fraction, 1);
    }
  }
}

TEST(Dispersion, AStrongPulseInAWideBankHidesNoOtherAndLeavesNoGhost) {
  const Settings settings = dispersion({"search.s.dm={min=-830, max=830, step=2}", "search.s.min_width=1"});
  const std::vector<PlantedPulse> planted{
      {20'000, -300, 300}, {40'000, 558, 1e6}, {43'000, 558, 500}, {52'000, 100, 400}};
  const auto found = SearchRun(settings).search(noise_with(planted, 80'000));
  ASSERT_THAT(found, SizeIs(4));
  for (int i = 0; i < 4; ++i) {
    EXPECT_NEAR(found[i].index, planted[i].index, 1);
    EXPECT_NEAR(found[i].number("dm"), planted[i].dm, 0.1);
  }
}

TEST(Dispersion, AWidePulseOfNoiseIsFoundOnceAtItsWidth) {
  for (const int width : {8, 50, 400, 3000}) {
    // To excision, one that outlasts both the widest boxcar and a frame is a change of gain.
    SearchRun run(
        dispersion({"search.s.dm={min=-20, max=20}", width > 512 ? "search.s.excise=false" : "search.s.excise=true"}));
    for (const float gain : {5.0F, 30.0F}) {
      auto samples = noise_with({}, 30'000, width);
      for (int n = 0; n < width; ++n) samples[20'000 + n] *= gain;
      const auto found = run.search(samples);
      ASSERT_THAT(found, SizeIs(1)) << width << " samples, times " << gain;
      EXPECT_NEAR(found[0].index, 20'000 + width / 2.0, width / 2.0);
      EXPECT_NEAR(std::log2(found[0].number("width")), std::log2(std::min(width, 512)), 1.3);
    }
  }
}

TEST(Dispersion, AStrongPulseDoesNotRaiseItsOwnNoiseEstimate) {
  const auto found = SearchRun(dispersion({"search.s.dm=[557.3]", "search.s.max_width=1"}))
                         .search(noise_with({{150'000, 557.3, 1e7}}, 200'000));
  ASSERT_THAT(found, SizeIs(1));
  EXPECT_NEAR(found[0].snr_db, 70, 0.3);
}

TEST(Dispersion, FramesJoinUpAsOneLongTransformEvenAtTinyDms) {
  constexpr std::uint32_t kLength = 32768;
  for (const double dm : {0.0, 0.01}) {
    const std::string trials = "[" + std::to_string(dm) + "]";
    const Settings settings =
        dispersion({"search.s.dm=" + trials, "search.s.power={normalize=false, trials=" + trials + "}"});
    const double hop = plan_searches(settings).front().bank.hop;
    SearchRun run(settings);
    run.pipeline().want_power("s", true);
    for (const double index : {hop - 1, hop - 0.5, hop, hop + 1.25}) {
      const auto samples = noise_with({{index, dm, 1e5}}, kLength);
      run.powers.clear();
      ASSERT_THAT(run.search(samples), SizeIs(1));

      AlignedVector<std::complex<double>> whole(samples.begin(), samples.end());
      AlignedVector<std::complex<double>> spectrum(kLength);
      Fft<double>(kLength, Direction::forward)(whole.data(), spectrum.data());
      for (std::uint32_t k = 0; k < kLength; ++k) {
        const double f = 2.5 * static_cast<double>(signed_bin(k, kLength)) / kLength;
        spectrum[k] *= std::polar(1.0 / kLength,
                                  -2 * std::numbers::pi * 1e6 / 2.41e-4 * dm * f * f / (1420.0 * 1420 * (1420 + f)));
      }
      Fft<double>(kLength, Direction::inverse)(spectrum.data(), whole.data());
      const double largest = std::norm(*std::ranges::max_element(whole, {}, [](auto z) { return std::norm(z); }));
      for (std::size_t n = 0; n < 2 * run.powers[0].power.size(); ++n) {
        const KeptArray& array = run.powers[n / run.powers[0].power.size()];
        ASSERT_NEAR(array.power[n - array.index], std::norm(whole[n]), 1e-4 * largest) << n;
      }
    }
  }
}

TEST(Dispersion, ASeriesIsContiguousAndHasANoiseMeanOfOne) {
  SearchRun run(dispersion({"search.s.dm=[100]", "search.s.power={trials=[100], average=1000}"}));
  run.pipeline().want_power("s", true);
  auto samples = noise_with({}, 300'000);
  colour(samples);
  run.search(samples);
  std::vector<float> series;
  for (const KeptArray& array : run.powers) {
    ASSERT_EQ(array.index, 1000 * std::ssize(series));
    ASSERT_EQ(std::get<TimeAxis>(array.axis).index_step, 1000);
    series.insert(series.end(), array.power.begin(), array.power.end());
  }
  EXPECT_NEAR(std::accumulate(&series[50], &series[290], 0.0) / 240, 1, 0.01);
}

TEST(Dispersion, ABandCountsInputSamplesFromItsOwnCentre) {
  const auto found =
      SearchRun(dispersion({"search.s.dm={min=540, max=570}", "search.s.band={center_hz=1420.5e6, width_hz=5e5}"}))
          .search(noise_with({{30'000, 557.3, 1e5}}, 60'000));
  ASSERT_THAT(found, SizeIs(1));
  EXPECT_NEAR(found[0].index, 30'000 + 2.5e6 * 4149.378 * 557.3 * (1 / (1420.5 * 1420.5) - 1 / (1420.0 * 1420)), 2);
}

}  // namespace
}  // namespace dechirp::test
