#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <random>

#include "kernels/simd/simd.hpp"
#include "signal/significance.hpp"
#include "tests/support/planting.hpp"
#include "tests/support/search_run.hpp"

// The screened search against the exhaustive one, on the same samples.
namespace dechirp::test {
namespace {

using testing::SizeIs;

constexpr double kRounding = 1e-4;

struct Case {
  const char* name = "";
  bool is_drift = true;
  std::uint32_t length = 4096;
  /// `--set` arguments.
  std::vector<std::string> keys{};
  /// What signals lose to the grids, the window or real samples, on average.
  double loss_db = 1.3;
  bool has_gaps = false;
  std::uint32_t trials = 256;
};

const std::vector<Case> kChirpCases{
    {"256", true, 256},
    {"1024", true, 1024},
    {"4000", true, 4000},
    {"4096"},
    {"32768", true, 32768},
    {"131072", true, 131072},
    {"13 dB", true, 4096, {"search.s.threshold_db=13"}},
    {"14 dB, 16384", true, 16384, {"search.s.threshold_db=14"}},
    {"17 dB", true, 4096, {"search.s.threshold_db=17"}},
    {"20 dB", true, 1024, {"search.s.threshold_db=20"}},
    {"Hann", true, 4096, {"search.s.window=hann"}, 2.3},
    {"oversample 2", true, 2048, {"search.s.oversample=2"}, 0.5},
    {"2 polarisations", true, 2048, {"input.channels=2"}},
    {"real samples", true, 2048, {"input.format=rf32_le"}, 4.3},
    {"band", true, 1024, {"search.s.band={center_hz=1420.4e6, width_hz=5e5}"}},
    {"gaps", true, 4096, {}, 2.3, true},
};

const std::vector<Case> kPulseCases{
    {"1024, widths 1-32", false, 1024, {"search.s.max_width=32"}},
    {"4000", false, 4000},
    {"4096", false},
    {"32768", false, 32768},
    {"width 1", false, 2048, {"search.s.max_width=1"}},
    {"widths 1-8", false, 2048, {"search.s.max_width=8"}},
    {"widths 4-64", false, 4096, {"search.s.min_width=4", "search.s.max_width=64"}},
    {"widths 16-256", false, 16384, {"search.s.min_width=16", "search.s.max_width=256"}},
    {"13.5 dB", false, 4096, {"search.s.threshold_db=13.5"}},
    {"17 dB", false, 4096, {"search.s.threshold_db=17"}},
    {"2 polarisations", false, 2048, {"input.channels=2", "search.s.max_width=128"}},
    {"real samples", false, 4096, {"input.format=rf32_le"}, 4},
    {"band", false, 2048, {"search.s.band={center_hz=1420.4e6, width_hz=5e5}", "search.s.max_width=128"}},
    {"2.5 MHz at 6 MHz", false, 4096, {"input.center_frequency_hz=6e6"}},
    {"gaps", false, 4096, {}, 1.3, true},
};

/// DECHIRP_SCREEN_SCALE multiplies the number of frames.
double run_scale() {
  const char* scale = std::getenv("DECHIRP_SCREEN_SCALE");
  return scale != nullptr ? std::stod(scale) : 1;
}

/// Its trials are at the default step, and its frames do not overlap unless they must.
Settings settings_of(const Case& test, bool screen = true) {
  Settings settings = one_search(
      test.is_drift
          ? fmt::format("kind = 'drift'\nfft_length = {0}\nhop = {0}\nrate_hz_per_s = {{ min = 0, max = 10 }}",
                        test.length)
          : fmt::format("kind = 'dispersion'\nfft_length = {}\ndm = {{ min = 0, max = 1e-8 }}", test.length),
      test.keys);
  const double step = outline_searches(settings).front().trials.at(1);
  const double first = test.is_drift ? -0.5 * test.trials : 0;
  settings.searches[0].trials = TrialGrid{first * step, (first + test.trials - 1) * step};
  settings.searches[0].screen = screen;
  return settings;
}

std::vector<Iq> noise_for(const SearchPlan& plan, std::int64_t frames, std::uint64_t seed) {
  return samples_of(quiet_scene(seed), plan.span_start(frames) * plan.decimation() * plan.stream.channels);
}

/// One signal in each frame, since more would confirm each other's rows.
std::vector<Iq> marginal_signals(const Case& test, const SearchPlan& plan, std::int64_t frames, std::mt19937& random) {
  const auto between = [&](double least, double most) { return std::lerp(least, most, random() / 0x1p32); };
  std::vector<Iq> samples = noise_for(plan, frames, random());
  for (std::int64_t frame = 0; frame < frames; ++frame) {
    const Boxcar& boxcar = plan.bank.boxcars[random() % plan.bank.boxcars.size()];
    const double excess = boxcar.threshold - boxcar.width * plan.cell_powers();
    const double gain_db = test.loss_db + between(-1.5, 0.5) - (boxcar.width > 1 ? 0.5 : 0);
    plant(plan,
          {frame, between(0, 1), between(0.01, 0.99), excess * std::pow(10, gain_db / 10),
           static_cast<std::uint32_t>(std::lround(boxcar.width * between(0.7, 1.4)))},
          samples);
  }
  return samples;
}

/// With gaps, up to 70% of a frame is lost every 2.3 frames.
std::vector<Detection> search_samples(const Case& test, SearchRun& run, std::span<const Iq> samples) {
  if (!test.has_gaps) return run.search(samples);
  run.detections.clear();
  std::mt19937 random(1);
  const std::int64_t period = 2.3 * test.length;
  for (std::int64_t first = 0; first < std::ssize(samples); first += period) {
    const std::int64_t count = period - 1 - random() % (7 * test.length / 10);
    run.push(samples.subspan(first, std::min(count, std::ssize(samples) - first)), {.index = first});
  }
  run.pipeline().finish();
  return run.detections;
}

/// In input samples.
double width_of(const Detection& detection) {
  return detection.find("width") != nullptr ? detection.number("width") : 1;
}

/// The strongest that could be the same signal, perhaps at a neighbouring trial.
const Detection* twin_of(const SearchPlan& plan, const Detection& detection, const std::vector<Detection>& others) {
  const Detection* twin = nullptr;
  for (const Detection& other : others) {
    const auto apart = [&](const char* field) { return std::abs(other.number(field) - detection.number(field)); };
    const bool is_near =
        plan.bank.rows_are_spectra()
            ? other.index == detection.index &&
                  apart("frequency_hz") * plan.bank.length < 4 * plan.passband.sample_rate_hz
            : std::abs(other.index - detection.index) <= 8 * plan.decimation() + width_of(other) + width_of(detection);
    if (is_near && (twin == nullptr || other.log10_p < twin->log10_p)) twin = &other;
  }
  return twin;
}

/// Of the exhaustive search's detections.
struct Tally {
  int found = 0;
  int lost = 0;
  /// Kept, but from a row that is not the best.
  int weaker = 0;
  /// 1 dB or more over the threshold.
  int clear = 0;
  int clear_lost = 0;

  void add(const SearchPlan& plan, const std::vector<Detection>& exhaustive, const std::vector<Detection>& screened) {
    for (const Detection& detection : exhaustive) {
      const Detection* twin = twin_of(plan, detection, screened);
      const Boxcar& boxcar =
          *std::ranges::find(plan.bank.boxcars, std::ceil(width_of(detection) / plan.decimation()), &Boxcar::width);
      const double clear_log_p = log_tail(boxcar.width * plan.cell_powers(), std::pow(10, 0.1) * boxcar.threshold);
      const bool is_clear = detection.log10_p * std::numbers::ln10 <= clear_log_p;
      ++found;
      lost += twin == nullptr;
      weaker += twin != nullptr && twin->log10_p > detection.log10_p * (1 - kRounding);
      clear += is_clear;
      clear_lost += is_clear && twin == nullptr;
    }
  }
};

void expect_nothing_added(const SearchPlan& plan, const std::vector<Detection>& exhaustive,
                          const std::vector<Detection>& screened) {
  for (const Detection& detection : screened) {
    const Detection* twin = twin_of(plan, detection, exhaustive);
    ASSERT_NE(twin, nullptr) << testing::PrintToString(detection);
    ASSERT_GE(detection.log10_p, twin->log10_p * (1 + kRounding)) << testing::PrintToString(detection);
  }
}

/// A case takes about a second, in helpings that fit in memory.
std::int64_t helping_frames(const Case& test) { return std::min(1000U, (1U << 22U) / test.length) / 2; }

void expect_same_search(const std::vector<Case>& cases) {
  constexpr const char* kRow = "{:<20} {:>10} {:>7} {:>5} {:>7.2f} {:>7} {:>10} {:>5}\n";
  const auto print = [&](const char* name, const std::string& segments, const Tally& t) {
    fmt::print(fmt::runtime(kRow), name, segments, t.found, t.lost, 100 - 100.0 * t.lost / t.found, t.weaker, t.clear,
               t.clear_lost);
  };
  fmt::print("case                   segments   found  lost  kept %  weaker  1 dB over  lost\n");
  Tally all;
  for (const Case& test : cases) {
    SCOPED_TRACE(test.name);
    const SearchPlan plan = plan_searches(settings_of(test)).front();
    ASSERT_TRUE(plan.bank.screen);
    SearchRun exhaustive_run(settings_of(test, false));
    SearchRun screened_run(settings_of(test));
    std::mt19937 random(all.found);
    Tally tally;
    for (int helping = 0; helping < run_scale(); ++helping) {
      const std::vector<Iq> samples = marginal_signals(test, plan, helping_frames(test), random);
      const std::vector<Detection> exhaustive = search_samples(test, exhaustive_run, samples);
      const std::vector<Detection> screened = search_samples(test, screened_run, samples);
      expect_nothing_added(plan, exhaustive, screened);
      tally.add(plan, exhaustive, screened);
      all.add(plan, exhaustive, screened);
    }
    const Screen& screen = plan.bank.screen.value();
    print(test.name, fmt::format("{}{}", screen.coherent_test ? "coherent " : "", screen.segments()), tally);
    // One case alone is allowed its counting error.
    EXPECT_LE(tally.lost, 0.005 * tally.found + 1 + 2 * std::sqrt(0.005 * tally.found));
  }
  print("all", "", all);
  EXPECT_GE(all.found, 2000);
  EXPECT_LT(all.clear, all.found * 2 / 3) << "the signals are not marginal";
  EXPECT_LE(all.lost, 0.005 * all.found);
  EXPECT_EQ(all.clear_lost, 0);
}

TEST(Screen, KeepsMarginalChirpsAndAddsNone) { expect_same_search(kChirpCases); }

TEST(Screen, KeepsMarginalPulsesAndAddsNone) { expect_same_search(kPulseCases); }

SearchStatus status_of(SearchRun& run) { return run.pipeline().status().searches.front(); }

/// With no budget, every row on a bright line is counted as skipped.
double bright_share(const Case& test, std::span<const Iq> noise) {
  SearchRun run(settings_of(test), [](BackendPlan plan) {
    plan.banks.front().screen.value().budget = 0;
    return make_simd_backend(plan, {.threads = 1});
  });
  run.search(noise);
  return static_cast<double>(status_of(run).confirmations_skipped) / status_of(run).frames /
         plan_searches(settings_of(test)).front().bank.trial_count();
}

TEST(Screen, NoiseConfirmsWhatThePlannerExpectsAndSkipsNothing) {
  fmt::print("case                  expected %  confirmed %\n");
  for (const std::vector<Case>& cases : {kChirpCases, kPulseCases}) {
    for (const Case& test : cases) {
      if (test.has_gaps) continue;
      SCOPED_TRACE(test.name);
      const SearchPlan plan = plan_searches(settings_of(test)).front();
      const std::int64_t frames = helping_frames(test) * std::min(run_scale(), 8.0) / 2;
      const std::vector<Iq> noise = noise_for(plan, frames, 7);
      const Screen& screen = plan.bank.screen.value();
      const double share = bright_share(test, noise);
      fmt::print("{:<20} {:>11.3f} {:>12.3f}\n", test.name, 100 * screen.confirmed_share, 100 * share);
      // Bright lines come in twos and threes.
      const double doubt = 3 * std::sqrt(3 * std::max(share, screen.confirmed_share) / frames / screen.lines());
      EXPECT_LT(share, 1.5 * screen.confirmed_share + doubt + 0.002);
      EXPECT_GT(share, screen.confirmed_share / 2 - doubt - 0.002);

      SearchRun run(settings_of(test));
      run.search(noise);
      // Now and then, noise that nearly reaches a wide boxcar's threshold brightens most lines.
      EXPECT_LE(status_of(run).confirmations_skipped, plan.max_width > 32 ? frames * test.trials / 2000 : 0);
    }
  }
}

/// Frames with a signal of 60 dB, and a weak one that is far from it in every segment. A pulse of that energy in every
/// frame would be taken for the noise, so pulses come in every fourth.
void expect_weak_found_beside_strong(const Case& test, std::uint32_t weak_width) {
  constexpr int kFrames = 16;
  const int period = test.is_drift ? 1 : 4;
  const SearchPlan plan = plan_searches(settings_of(test)).front();
  const Boxcar& boxcar = *std::ranges::find(plan.bank.boxcars, weak_width, &Boxcar::width);
  std::vector<Iq> samples = noise_for(plan, kFrames * period + 1, 3);
  for (int i = 0; i < kFrames; ++i) {
    const int frame = (i + 1) * period - 1;
    plant(plan, {frame, 0.31 + 0.0037 * i, 0.2 + 0.0011 * i, 1e6}, samples);
    plant(plan, {frame, 0.9 - 0.0113 * i, 0.7 + 0.0013 * i, 2.5 * (boxcar.threshold - weak_width), weak_width},
          samples);
  }
  const std::vector<Detection> exhaustive = SearchRun(settings_of(test, false)).search(samples);
  SearchRun run(settings_of(test));
  const std::vector<Detection> screened = run.search(samples);
  EXPECT_GT(status_of(run).confirmations_skipped, kFrames * test.trials / 4);

  const auto is_strong = [](const Detection& detection) { return detection.log10_p < -1e4; };
  EXPECT_EQ(std::ranges::count_if(screened, is_strong), kFrames);
  EXPECT_GE(exhaustive.size(), 2 * kFrames - 4);
  expect_nothing_added(plan, exhaustive, screened);
  for (const Detection& detection : exhaustive) {
    const Detection* twin = twin_of(plan, detection, screened);
    EXPECT_NE(twin, nullptr) << testing::PrintToString(detection);
    if (twin == nullptr || !is_strong(detection)) continue;
    EXPECT_NEAR(twin->snr_db, detection.snr_db, 0.1);
  }
}

TEST(Screen, AWeakChirpIsFoundBesideAStrongOneInEveryFrame) {
  expect_weak_found_beside_strong({.length = 8192, .keys = {"search.s.window=hann"}, .trials = 1024}, 1);
  expect_weak_found_beside_strong({.length = 16384, .trials = 512}, 1);
}

TEST(Screen, AWeakPulseIsFoundBesideAStrongOne) {
  for (const std::uint32_t width : {1, 16, 128}) {
    SCOPED_TRACE(width);
    expect_weak_found_beside_strong({.is_drift = false, .length = 8192, .trials = 1024}, width);
  }
}

TEST(Screen, ADozenStrongChirpsInOneFrameAreAllFound) {
  const Case test{.length = 16384, .trials = 1024};
  const SearchPlan plan = plan_searches(settings_of(test)).front();
  std::vector<Iq> samples = noise_for(plan, 12, 5);
  for (int i = 0; i < 12; ++i) {
    plant(plan, {10, (i * 5 % 12 + 0.4) / 12, (i + 0.43) / 12, std::pow(10, 2.7 + 0.12 * i)}, samples);
  }
  SearchRun run(settings_of(test));
  const std::vector<Detection> screened = run.search(samples);
  EXPECT_GT(status_of(run).confirmations_skipped, 0);
  EXPECT_THAT(screened, SizeIs(12));
  Tally tally;
  tally.add(plan, SearchRun(settings_of(test, false)).search(samples), screened);
  EXPECT_EQ(std::tuple(tally.found, tally.lost, tally.weaker), std::tuple(12, 0, 0));
}

}  // namespace
}  // namespace dechirp::test
