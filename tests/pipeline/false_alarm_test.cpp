#include <gtest/gtest.h>

#include <array>
#include <boost/math/distributions/normal.hpp>
#include <cstdlib>
#include <deque>
#include <future>
#include <iostream>
#include <random>
#include <thread>

#include "tests/support/search_run.hpp"

namespace dechirp::test {
namespace {

enum class Noise { white, coloured, eight_bit, with_gaps };
constexpr std::array kNoiseNames{"white", "coloured", "8-bit", "gaps"};

struct Bank {
  const char* name;
  const char* search;
  /// Of stream, enough for false alarms to be rare in any one span.
  double seconds;
  /// The rate over the request: the mean of this bank's row in docs/searches.md.
  double documented_ratio;
  std::vector<std::string> overrides{};

  friend void PrintTo(const Bank& bank, std::ostream* out) { *out << bank.name; }
};

const std::vector<Bank> kBanks{
    {"drift", "kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = { min = -2e7, max = 2e7 }", 1, 0.74},
    {"drift_oversampled",
     "kind = 'drift'\nfft_length = 4096\noversample = 2\nrate_hz_per_s = { min = -1e7, max = 1e7 }", 1, 0.74},
    {"drift_oversampled_windowed",
     "kind = 'drift'\nfft_length = 1024\noversample = 2\nwindow = 'hann'\nrate_hz_per_s = { min = -1e8, max = 1e8 }", 1,
     0.76},
    {"drift_short", "kind = 'drift'\nfft_length = 256\nrate_hz_per_s = { min = -3e9, max = 3e9, step = 1e8 }", 0.5,
     0.57},
    {"drift_integrated", "kind = 'drift'\nfft_length = 1024\nintegrate = 8\nrate_hz_per_s = { min = -2e7, max = 2e7 }",
     2, 0.61},
    {"drift_windowed_band",
     "kind = 'drift'\nfft_length = 1024\nwindow = 'hann'\nrate_hz_per_s = { min = -3e7, max = 3e7 }\n"
     "band = { center_hz = 1420.4e6, width_hz = 5e5 }",
     1, 0.92},
    {"dispersion", "kind = 'dispersion'\ndm = { min = 48, max = 52 }", 2, 0.93},
    {"dispersion_real",
     "kind = 'dispersion'\ndm = { min = 48, max = 52 }\nmax_width = 128",
     2,
     0.97,
     {"input.format=rf32_le"}},
    {"dispersion_narrow",
     "kind = 'dispersion'\ndm = { min = 0, max = 500 }\nband = { center_hz = 1420.2e6, width_hz = 1e5, decimation = 1 "
     "}",
     2, 0.72},
    {"replica_codes",
     "kind = 'replica'\nreplicas = ['gps-l1ca:1-4']\ndoppler_hz = { min = -1000, max = 1000, step = 250 }\nintegrate = "
     "2",
     1.5,
     0.84,
     {"input.sample_rate_hz=4e6"}},
    {"replica_sweep", "kind = 'replica'\nreplicas = ['sweep:-3e5:5e5:3e-4']\ndoppler_hz = { min = -9e3, max = 9e3 }", 2,
     0.59},
};

/// The false alarms in noise alone, over the 100 that are asked for. DECHIRP_NOISE_SCALE multiplies the length of the
/// noise, and so tries thresholds that much further out.
double false_alarm_ratio(const Bank& bank, Noise noise) {
  constexpr double kExpected = 100;
  const char* scale = std::getenv("DECHIRP_NOISE_SCALE");
  const double seconds = bank.seconds * (scale != nullptr ? std::stod(scale) : 1);
  Settings settings = one_search(bank.search, bank.overrides);
  settings.searches[0].false_alarms_per_hour = kExpected / seconds * 3600;
  Scene scene = quiet_scene(static_cast<int>(noise) + 1);
  if (noise == Noise::eight_bit) {
    settings.input.format.component = Component::u8;
    scene.noise_rms = 4;
  }

  SearchRun run(settings);
  constexpr std::int64_t kBlock = 2500;
  std::vector<Iq> samples(100 * kBlock + 2);
  for (std::int64_t first = 0; first < seconds * settings.input.sample_rate_hz; first += 100 * kBlock) {
    render(scene, first, samples);
    if (noise == Noise::coloured) colour(samples);
    for (std::int64_t block = 0; block < 100; ++block) {
      if (noise == Noise::with_gaps && block * 37 % 100 < 10) continue;
      run.push(std::span(samples).subspan(2 + block * kBlock, kBlock), {.index = first + block * kBlock});
    }
  }
  run.pipeline().finish();
  const double ratio = static_cast<double>(run.detections.size()) / kExpected;
  std::cout << bank.name << ", " << kNoiseNames[static_cast<int>(noise)] << ": " << ratio
            << " of the rate asked for, on " << run.pipeline().status().device << "\n";
  return ratio;
}

class FalseAlarms : public testing::TestWithParam<Bank> {};

/// One kind of noise gives too few alarms for close limits. The four together give 230 to 410, whose Poisson error is
/// under 7%, as is that of the manual's figure. A factor of 1.5 is over four times those errors combined.
TEST_P(FalseAlarms, ComeAtTheDocumentedRate) {
  constexpr double kFactor = 1.5;
  const Bank& bank = GetParam();
  double mean_ratio = 0;
  for (const Noise noise : {Noise::white, Noise::coloured, Noise::eight_bit, Noise::with_gaps}) {
    SCOPED_TRACE(kNoiseNames[static_cast<int>(noise)]);
    const double ratio = false_alarm_ratio(bank, noise);
    EXPECT_GE(ratio, 1.0 / 3);
    EXPECT_LE(ratio, noise == Noise::with_gaps ? 1.2 : 1.5);
    mean_ratio += ratio / kNoiseNames.size();
  }
  EXPECT_GE(mean_ratio, bank.documented_ratio / kFactor);
  EXPECT_LE(mean_ratio, bank.documented_ratio * kFactor);
}

INSTANTIATE_TEST_SUITE_P(Noise, FalseAlarms, testing::ValuesIn(kBanks));

/// Fresh Gaussian noise in ci16, made on every core, fast enough for a GPU.
class FastNoise {
 public:
  static constexpr std::size_t kSamples = 1 << 22;

  FastNoise() {
    const boost::math::normal normal(0, 1000);
    for (std::size_t i = 0; i < quantiles_.size(); ++i) {
      quantiles_[i] = static_cast<std::int16_t>(std::lround(quantile(normal, (i + 0.5) / quantiles_.size())));
    }
    while (coming_.size() < std::max(std::thread::hardware_concurrency(), 4U) - 3) order({});
  }

  /// Valid until the next call.
  std::span<const std::byte> next() {
    order(std::move(latest_));
    latest_ = coming_.front().get();
    coming_.pop_front();
    return std::as_bytes(std::span(latest_));
  }

 private:
  using Values = std::vector<std::int16_t>;

  void order(Values spare) {
    const auto fill = [this](Values values, std::uint64_t seed) {
      std::mt19937_64 random(seed);
      values.resize(2 * kSamples);
      for (std::size_t n = 0; n < values.size(); n += 4) {
        const std::uint64_t bits = random();
        for (std::size_t i = 0; i < 4; ++i) values[n + i] = quantiles_[bits >> (16 * i) & 0xFFFFU];
      }
      return values;
    };
    coming_.push_back(std::async(std::launch::async, fill, std::move(spare), ++seed_));
  }

  Values quantiles_ = Values(1 << 16);
  std::uint64_t seed_ = 0;
  Values latest_;
  std::deque<std::future<Values>> coming_;
};

struct LongCount {
  const char* name;
  const char* search;
  double per_hour;
  double hours;

  friend void PrintTo(const LongCount& count, std::ostream* out) { *out << count.name; }
};

class HoursOfNoise : public testing::TestWithParam<LongCount> {};

TEST_P(HoursOfNoise, GiveTheFalseAlarmsAskedFor) {
  if (std::getenv("DECHIRP_LONG_COUNTS") == nullptr) GTEST_SKIP() << "DECHIRP_LONG_COUNTS is not set; it needs a GPU";
  const LongCount& count = GetParam();
  Settings settings = one_search(count.search, {"input.format=ci16_le", "input.sample_rate_hz=2.4e6"});
  settings.searches[0].false_alarms_per_hour = count.per_hour;
  SearchRun run(settings);
  FastNoise noise;
  for (std::size_t samples = 0; samples < static_cast<std::size_t>(count.hours * 3600 * 2.4e6);
       samples += FastNoise::kSamples) {
    run.pipeline().make_room();
    run.pipeline().push({.samples = noise.next()});
  }
  run.pipeline().finish();
  const Status status = run.pipeline().status();
  const double asked = count.per_hour * count.hours;
  std::cout << count.name << ": " << run.detections.size() << " false alarms in " << count.hours << " hours, for "
            << asked << " asked, on " << status.device << "\n";
  EXPECT_EQ(status.samples_processed, status.samples_received);
  EXPECT_GE(run.detections.size(), 0.5 * asked);
  EXPECT_LE(run.detections.size(), 1.3 * asked);
}

INSTANTIATE_TEST_SUITE_P(
    Long, HoursOfNoise,
    testing::Values(
        LongCount{"drift",
                  "kind = 'drift'\nfft_length = 4096\nhop = 4096\nrate_hz_per_s = { min = -7.025e8, max = 7.032e8 }", 1,
                  50},
        LongCount{"dispersion", "kind = 'dispersion'\ndm = { min = 30, max = 70 }", 100, 2},
        LongCount{
            "codes",
            "kind = 'replica'\nreplicas = ['gps-l1ca:1-4']\ndoppler_hz = { min = -2000, max = 2000 }\nintegrate = 4",
            100, 2},
        LongCount{"sweep", "kind = 'replica'\nreplicas = ['sweep:-9e5:9e5:1e-3']", 100, 2}));

}  // namespace
}  // namespace dechirp::test
