#include <gtest/gtest.h>

#include <algorithm>
#include <boost/math/distributions/non_central_chi_squared.hpp>
#include <cmath>
#include <functional>
#include <iostream>
#include <map>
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
constexpr double kSampleRateHz = 2.5e6;
constexpr double kBinHz = kSampleRateHz / 4096;
/// The binomial error of a loss is about 0.1 dB. The seeds are fixed, so back ends differ by much less.
constexpr double kMarginDb = 0.2;
/// Of a tolerance. Each is a few times the scatter of one detection, so a mean of hundreds is held much closer.
constexpr double kLargestBias = 0.15;

using Draw = std::function<double()>;

/// For each thing that a detection reports, its error over the tolerance. A recovery has all of them within ±1.
using Errors = std::map<std::string, double>;
constexpr double kWrong = 2;
/// Compares a detection, whose index counts from the start of the stretch, with the signal that was planted there.
using Planted = std::function<Errors(const Detection&)>;

struct Sweep {
  const char* name;
  const char* search;
  /// Adds a signal of that energy near the middle of one stretch. `draw` is uniform from -1 to 1.
  Planted (*inject)(std::vector<Iq>& stretch, double energy, const Draw& draw);
  /// As in docs/searches.md.
  double documented_loss_db;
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

double samples_after(const Detection& detection, double index) { return static_cast<double>(detection.index) - index; }

/// A chirp one frame long, which may be off the grid in frequency, then in rate, then in time.
template <int OffGrid>
Planted inject_chirp(std::vector<Iq>& stretch, double energy, const Draw& draw) {
  constexpr double kRateStep = 2 * kBinHz * kBinHz;
  const auto place = [&](int level, double value) { return OffGrid >= level ? value : std::round(value); };
  const PlantedChirp chirp{4096 + std::llround(OffGrid >= 3 ? 1024 * draw() : 0), 4096,
                           kBinHz * place(1, 1000 + 800 * draw()), kRateStep * place(2, 3 * draw()),
                           std::sqrt(energy / 4096)};
  add(stretch, {chirp});
  return [=](const Detection& found) {
    const double late = samples_after(found, static_cast<double>(chirp.start) + 2048);
    const double frequency_hz = 1420e6 + chirp.offset_hz + chirp.rate_hz_per_s * late / kSampleRateHz;
    // The frame must hold more than half of the chirp.
    return Errors{{"index", late / 2047},
                  {"frequency", (found.number("frequency_hz") - frequency_hz) / kBinHz},
                  {"rate", (found.number("rate_hz_per_s") - chirp.rate_hz_per_s) / (2 * kRateStep)}};
  };
}

Planted inject_impulse(std::vector<Iq>& stretch, double energy, const Draw& draw) {
  constexpr double kDmStep = 0.055;
  const PlantedPulse pulse{6000 + 2000 * draw(), 50 + 0.2 * draw(), energy};
  add(stretch, {}, {pulse});
  return [=](const Detection& found) {
    // A strong impulse is most significant in a boxcar that gathers its sidelobes.
    return Errors{{"index", samples_after(found, pulse.index) / 2},
                  {"dm", (found.number("dm") - pulse.dm) / (3 * kDmStep)},
                  {"width", found.number("width") <= 16 ? 0 : kWrong}};
  };
}

/// 24 samples lie midway between two widths.
Planted inject_wide_pulse(std::vector<Iq>& stretch, double energy, const Draw& draw) {
  const auto start = static_cast<std::size_t>(6000 + 2000 * draw());
  for (std::size_t n = start; n < start + 24; ++n) stretch[n] += Iq(std::polar(std::sqrt(energy / 24), 100 * draw()));
  return [=](const Detection& found) {
    const double width = found.number("width");
    return Errors{{"index", samples_after(found, static_cast<double>(start) + 11.5) / 12},
                  {"dm", found.number("dm") == 0 ? 0 : kWrong},
                  {"width", width >= 8 && width <= 64 ? 0 : kWrong}};
  };
}

Planted inject_sweep(std::vector<Iq>& stretch, double energy, const Draw& draw) {
  const std::int64_t start = 5000 + std::llround(2000 * draw());
  const double doppler_hz = 4000 * draw();
  const PlantedChirp chirp{start, 1000, 1e5 + doppler_hz, 2e9, std::sqrt(energy / 1000)};
  add(stretch, {chirp});
  return [=](const Detection& found) {
    // A sweep cannot tell a Doppler shift from a delay, so only the two together are held to the truth.
    const double coupled = (found.number("doppler_hz") - doppler_hz) / chirp.rate_hz_per_s * kSampleRateHz;
    return Errors{{"index and Doppler", samples_after(found, static_cast<double>(start) + coupled) / 2}};
  };
}

Planted inject_code(std::vector<Iq>& stretch, double energy, const Draw& draw) {
  constexpr double kDopplerStepHz = 500;
  const double doppler_hz = 900 * draw();
  const double delay = 2048 + 2000 * draw();
  std::vector<Iq> period(4096);
  add_gps(period, 4.096e6, 9, delay, doppler_hz, std::sqrt(energy / 4096));
  std::ranges::transform(period, std::span(stretch).subspan(4096), stretch.begin() + 4096, std::plus{});
  return [=](const Detection& found) {
    return Errors{{"index", samples_after(found, 4096 + delay) / 2},
                  {"Doppler", (found.number("doppler_hz") - doppler_hz) / kDopplerStepHz},
                  {"replica", found.text("replica") == "gps-l1ca:9" ? 0 : kWrong}};
  };
}

constexpr const char* kDrift = "kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = { min = -3e6, max = 3e6 }";

const std::vector<Sweep> kSweeps{
    {"drift, on the grid, unflattened", kDrift, inject_chirp<0>, 0.0, {"search.s.flatten=false"}},
    {"drift, on the grid", kDrift, inject_chirp<0>, 0.0},
    {"drift, any frequency", kDrift, inject_chirp<1>, 1.1},
    {"drift, any frequency and rate", kDrift, inject_chirp<2>, 1.1},
    {"drift", kDrift, inject_chirp<3>, 1.8},
    {"drift, oversampled", kDrift, inject_chirp<3>, 1.1, {"search.s.oversample=2"}},
    {"dispersion, impulse", "kind = 'dispersion'\ndm = { min = 49.7, max = 50.3 }", inject_impulse, 0.7},
    {"dispersion, 24 samples wide", "kind = 'dispersion'\ndm = [0]", inject_wide_pulse, 0.6, {}, 24},
    {"replica, sweep", "kind = 'replica'\nreplicas = ['sweep:-3e5:5e5:4e-4']\ndoppler_hz = { min = -5e3, max = 5e3 }",
     inject_sweep, 0.0},
    {"replica, GPS",
     "kind = 'replica'\nreplicas = ['gps-l1ca:9']\ndoppler_hz = { min = -1e3, max = 1e3 }",
     inject_code,
     0.7,
     {"input.sample_rate_hz=4.096e6"}},
};

/// The chance that a detector matched to the signal finds it, at the same chance of a false alarm in a cell.
double ideal_recovery(double log_false_alarm, int powers, double energy) {
  const double threshold = 2 * boost::math::gamma_q_inv(static_cast<double>(powers), std::exp(log_false_alarm));
  return cdf(complement(boost::math::non_central_chi_squared(2 * powers, 2 * energy), threshold));
}

/// The errors of the strongest fitting detection of each signal that was recovered. `planted` has an entry for each
/// injection.
std::vector<Errors> recoveries(const std::vector<Planted>& planted, std::vector<Detection> detections) {
  std::ranges::sort(detections, std::greater{}, &Detection::log10_p);
  std::vector<Errors> found(planted.size());
  for (Detection& detection : detections) {
    const std::int64_t injection = detection.index / kStretch - kLeadIn;
    if (injection < 0 || injection >= std::ssize(planted)) continue;
    detection.index %= kStretch;
    const Errors errors = planted[injection](detection);
    if (std::ranges::all_of(errors, [](const auto& error) { return std::abs(error.second) <= 1; })) {
      found[injection] = errors;
    }
  }
  std::erase(found, Errors{});
  return found;
}

class Sensitivity : public testing::TestWithParam<Sweep> {};

TEST_P(Sensitivity, LosesWhatIsDocumentedToAMatchedDetector) {
  const Sweep& sweep = GetParam();
  const Settings settings = one_search(sweep.search, sweep.overrides);
  const double log_false_alarm = plan_searches(settings).front().log_false_alarm;
  SearchRun run(settings);
  std::mt19937 random(1);
  const Draw draw = [&] { return std::uniform_real_distribution<double>(-1, 1)(random); };

  // With steps of 1 dB, the area between the two curves is their mean distance in dB.
  double loss_db = 0;
  double recovered = 0;
  Errors error_sums;
  double all_recoveries = 0;
  std::vector<Iq> stretch(kStretch);
  for (int strength = 0; strength < kStrengths; ++strength) {
    const double snr_db = kLowestDb + (sweep.powers > 1 ? 2 : 0) + strength;
    run.detections.clear();
    std::vector<Planted> planted;
    for (int i = -kLeadIn; i < kInjections; ++i) {
      render(quiet_scene(random()), 0, stretch);
      if (i >= 0) planted.push_back(sweep.inject(stretch, std::pow(10, snr_db / 10), draw));
      run.push(stretch);
    }
    run.pipeline().finish();
    const std::vector<Errors> found = recoveries(planted, run.detections);
    for (const Errors& errors : found) {
      for (const auto& [what, error] : errors) error_sums[what] += error;
    }
    all_recoveries += static_cast<double>(found.size());
    recovered = static_cast<double>(found.size()) / kInjections;
    const double ideal = ideal_recovery(log_false_alarm, sweep.powers, std::pow(10, snr_db / 10));
    loss_db += ideal - recovered;
    std::cout << "recovery\t" << sweep.name << "\t" << snr_db << "\t" << recovered << "\t" << ideal << "\n";
  }
  std::cout << "loss\t" << sweep.name << "\t" << loss_db << " dB on " << run.pipeline().status().device << "\n";
  EXPECT_GE(recovered, 0.98) << "the sweep stops short of the curve's top";
  EXPECT_NEAR(loss_db, sweep.documented_loss_db, kMarginDb);
  for (const auto& [what, sum] : error_sums) EXPECT_NEAR(sum / all_recoveries, 0, kLargestBias) << "a bias in " << what;
}

INSTANTIATE_TEST_SUITE_P(Injections, Sensitivity, testing::ValuesIn(kSweeps));

}  // namespace
}  // namespace dechirp::test
