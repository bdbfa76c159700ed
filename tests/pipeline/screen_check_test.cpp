// `compute.compare` checks a screened search against exhaustive rows.
#include <gmock/gmock.h>

#include <numbers>

#include "kernels/reference/reference.hpp"
#include "tests/pipeline/faulty_device.hpp"
#include "tests/support/search_run.hpp"

namespace dechirp::test {
namespace {

class ScreenCheck : public testing::Test {
 protected:
  static constexpr std::int64_t kPoints = 4096;

  static Settings settings() {
    return one_search("kind = 'drift'\nfft_length = 4096\nhop = 4096\nrate_hz_per_s = { min = -2e8, max = 2e8 }",
                      {"compute.compare=true"});
  }

  /// One frame of noise and a chirp of 26 dB, both times `gain`.
  void push_frame(SearchRun& run, float gain = 1) {
    std::vector<Iq> samples = samples_of(quiet_scene(++seed_), kPoints);
    for (std::int64_t n = 0; n < kPoints; ++n) {
      const double time_s = (static_cast<double>(n) - kPoints / 2.0) / 2.5e6;
      samples[n] += Iq(std::polar(20.0 / 64, std::numbers::pi * time_s * (6e5 + 5e7 * time_s)));
      samples[n] *= gain;
    }
    run.push(samples);
    run.settle();
  }

  /// Pushes frames, every third of them times `gain`, until `count` more have been rerun or the device has failed.
  ComparisonStatus rerun(SearchRun& run, std::uint64_t count, float gain = 1) {
    const std::uint64_t wanted = run.pipeline().status().compare.value().frames + count;
    while (true) {
      const Status status = run.pipeline().status();
      if (status.compare.value().frames >= wanted || status.failovers > 0) return status.compare.value();
      push_frame(run, seed_ % 3 == 0 ? gain : 1);
    }
  }

 private:
  std::uint64_t seed_ = 0;
};

TEST_F(ScreenCheck, PassesAnHonestScreenEvenWhileItsNoiseEstimateLags) {
  Settings unexcised = settings();
  unexcised.searches[0].excise = false;  // Excision follows a fall in gain at once.
  SearchRun run(unexcised, [](const BackendPlan& plan) { return make_reference_backend(plan); });
  const ComparisonStatus steady = rerun(run, 1);
  EXPECT_GE(steady.screen_checked, 1);
  EXPECT_EQ(steady.screen_missed, 0);

  for (int i = 0; i < 32; ++i) push_frame(run);
  for (int tries = 0; tries < 40 && rerun(run, 1, 0.1F).screen_missed == 0;) ++tries;
  const ComparisonStatus lagging = rerun(run, 3, 0.1F);
  EXPECT_GE(lagging.screen_missed, 1);
  EXPECT_GT(lagging.screen_checked - lagging.screen_missed, steady.screen_checked);
  EXPECT_EQ(run.pipeline().status().failovers, 0);
}

TEST_F(ScreenCheck, ADeviceThatLosesPeaksHandsOverToTheCpu) {
  FaultyDevice device;
  SearchRun run(settings(), device.maker());
  device.set(FaultyDevice::Fault::blind);
  EXPECT_EQ(rerun(run, 5).screen_missed, 3);
  EXPECT_EQ(run.pipeline().status().failovers, 1);
}

}  // namespace
}  // namespace dechirp::test
