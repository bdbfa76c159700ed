#include <gtest/gtest.h>

#include <algorithm>
#include <boost/math/distributions/non_central_chi_squared.hpp>
#include <cmath>
#include <iostream>
#include <numeric>
#include <random>

#include "pipeline/planning/plan.hpp"
#include "tests/support/search_run.hpp"

// Injection sweeps. Each prints its recovery curve, which bench/plot.py draws.
namespace dechirp::test {
namespace {

constexpr double kLowestDb = 11;
constexpr int kStrengths = 11;
constexpr int kInjections = 60;
/// Each injection has a stretch of the stream to itself, and the first stretches only settle the noise estimate.
constexpr std::int64_t kStretch = 12'288;
constexpr int kLeadIn = 8;
constexpr double kBinHz = 2.5e6 / 4096;

using Draw = std::function<double()>;

struct Sweep {
  const char* name;
  const char* search;
  /// Adds a signal of that energy near the middle of one stretch. `draw` is uniform from -1 to 1.
  void (*inject)(std::vector<Iq>& stretch, double energy, const Draw& draw);
  std::vector<std::string> overrides{};
  /// How many samples share the signal's energy, for an ideal detector that knows where they are but not their phases.
  int powers = 1;

  friend void PrintTo(const Sweep& sweep, std::ostream* out) { *out << sweep.name; }
};

void add(std::vector<Iq>& stretch, std::vector<PlantedChirp> chirps, std::vector<PlantedPulse> pulses = {}) {
  Scene scene = quiet_scene();
  scene.noise_rms = 0;
  scene.chirps = std::move(chirps);
  scene.pulses = std::move(pulses);
  std::ranges::transform(stretch, samples_of(scene, kStretch), stretch.begin(), std::plus{});
}

/// A chirp one frame long, which may be off the grid in frequency, then in rate, then in time.
template <int OffGrid>
void inject_chirp(std::vector<Iq>& stretch, double energy, const Draw& draw) {
  const auto place = [&](int level, double value) { return OffGrid >= level ? value : std::round(value); };
  add(stretch, {{4096 + std::llround(OffGrid >= 3 ? 1024 * draw() : 0), 4096, kBinHz * place(1, 1000 + 800 * draw()),
                 2 * kBinHz * kBinHz * place(2, 3 * draw()), std::sqrt(energy / 4096)}});
}

void inject_impulse(std::vector<Iq>& stretch, double energy, const Draw& draw) {
  add(stretch, {}, {{6000 + 2000 * draw(), 50 + 0.2 * draw(), energy}});
}

/// 24 samples lie midway between two widths.
void inject_wide_pulse(std::vector<Iq>& stretch, double energy, const Draw& draw) {
  const auto start = static_cast<std::size_t>(6000 + 2000 * draw());
  for (std::size_t n = start; n < start + 24; ++n) stretch[n] += Iq(std::polar(std::sqrt(energy / 24), 100 * draw()));
}

void inject_sweep(std::vector<Iq>& stretch, double energy, const Draw& draw) {
  add(stretch, {{5000 + std::llround(2000 * draw()), 1000, 1e5 + 4000 * draw(), 2e9, std::sqrt(energy / 1000)}});
}

void inject_code(std::vector<Iq>& stretch, double energy, const Draw& draw) {
  std::vector<Iq> period(4096);
  add_gps(period, 4.096e6, 9, 2048 + 2000 * draw(), 900 * draw(), std::sqrt(energy / 4096));
  std::ranges::transform(period, std::span(stretch).subspan(4096), stretch.begin() + 4096, std::plus{});
}

constexpr const char* kDrift = "kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = { min = -3e6, max = 3e6 }";

const std::vector<Sweep> kSweeps{
    {"drift, on the grid, unflattened", kDrift, inject_chirp<0>, {"search.s.flatten=false"}},
    {"drift, on the grid", kDrift, inject_chirp<0>},
    {"drift, any frequency", kDrift, inject_chirp<1>},
    {"drift, any frequency and rate", kDrift, inject_chirp<2>},
    {"drift", kDrift, inject_chirp<3>},
    {"dispersion, impulse", "kind = 'dispersion'\ndm = { min = 49.7, max = 50.3 }", inject_impulse},
    {"dispersion, 24 samples wide", "kind = 'dispersion'\ndm = [0]", inject_wide_pulse, {}, 24},
    {"replica, sweep", "kind = 'replica'\nreplicas = ['sweep:-3e5:5e5:4e-4']\ndoppler_hz = { min = -5e3, max = 5e3 }",
     inject_sweep},
    {"replica, GPS",
     "kind = 'replica'\nreplicas = ['gps-l1ca:9']\ndoppler_hz = { min = -1e3, max = 1e3 }",
     inject_code,
     {"input.sample_rate_hz=4.096e6"}},
};

/// The chance that a detector matched to the signal finds it, at the same chance of a false alarm in a cell.
double ideal_recovery(double log_false_alarm, int powers, double energy) {
  const double threshold = 2 * boost::math::gamma_q_inv(static_cast<double>(powers), std::exp(log_false_alarm));
  return cdf(complement(boost::math::non_central_chi_squared(2 * powers, 2 * energy), threshold));
}

class Sensitivity : public testing::TestWithParam<Sweep> {};

TEST_P(Sensitivity, IsWithinTwoAndAHalfDecibelsOfAMatchedDetector) {
  const Sweep& sweep = GetParam();
  const Settings settings = one_search(sweep.search, sweep.overrides);
  const double log_false_alarm = plan_searches(settings).front().log_false_alarm;
  SearchRun run(settings);
  std::mt19937 random(1);
  const Draw draw = [&] { return std::uniform_real_distribution<double>(-1, 1)(random); };

  // With steps of 1 dB, the area between the two curves is their mean distance in dB.
  double loss_db = 0;
  double recovered = 0;
  std::vector<Iq> stretch(kStretch);
  for (int strength = 0; strength < kStrengths; ++strength) {
    const double snr_db = kLowestDb + (sweep.powers > 1 ? 2 : 0) + strength;
    run.detections.clear();
    for (int i = -kLeadIn; i < kInjections; ++i) {
      render(quiet_scene(random()), 0, stretch);
      if (i >= 0) sweep.inject(stretch, std::pow(10, snr_db / 10), draw);
      run.push(stretch);
    }
    run.pipeline().finish();
    std::vector<bool> found(kLeadIn + kInjections + 1);
    for (const Detection& detection : run.detections) found.at(detection.index / kStretch) = true;
    recovered = static_cast<double>(std::count(found.begin() + kLeadIn, found.end() - 1, true)) / kInjections;
    const double ideal = ideal_recovery(log_false_alarm, sweep.powers, std::pow(10, snr_db / 10));
    loss_db += ideal - recovered;
    std::cout << "recovery\t" << sweep.name << "\t" << snr_db << "\t" << recovered << "\t" << ideal << "\n";
  }
  std::cout << "loss\t" << sweep.name << "\t" << loss_db << " dB on " << run.pipeline().status().device << "\n";
  EXPECT_GE(recovered, 0.98) << "the sweep stops short of the curve's top";
  EXPECT_LE(loss_db, 2.5);
}

INSTANTIATE_TEST_SUITE_P(Injections, Sensitivity, testing::ValuesIn(kSweeps));

}  // namespace
}  // namespace dechirp::test
