// Runs every kernel under Oclgrind, which CTest starts with its checks on and its log in OCLGRIND_LOG.

#include <fstream>
#include <iterator>

#include "pipeline/planning/plan.hpp"
#include "pipeline/self_test.hpp"
#include "tests/kernels/opencl_support.hpp"

namespace dechirp::test {
namespace {

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Conformance);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(AtLength);

/// The start of what Oclgrind has reported.
std::string reports() {
  const char* path = std::getenv("OCLGRIND_LOG");
  std::ifstream log(path == nullptr ? "" : path);
  if (!log) return "there is no log: run this through CTest";
  return std::string(std::istreambuf_iterator<char>(log), {}).substr(0, 2000);
}

void expect_clean(OpenClOptions options, const std::string& method, const Settings& settings, std::int64_t samples) {
  options.device = "Oclgrind";
  expect_agreement(opencl_case(options, method), settings, something_for_every_search(samples));
  EXPECT_EQ(reports(), "");
}

/// Making a back end runs each of its kernels, and checks its variants' answers.
std::unique_ptr<Backend> make_without_conditioning(const Settings& settings) {
  BackendPlan plan = plan_backend(settings.input, {plan_searches(settings).front()}, 0x1p16);
  plan.banks.front().conditioning.reset();
  return make_opencl_backend(plan, {.device = "Oclgrind"});
}

TEST(Oclgrind, FusedDriftAfterTuningAndBlankingBesideGeneralReplicas) {
  Settings settings = search_at(512, R"(
    kind = "drift"
    rate_hz_per_s = [0]
    hop = 512
    integrate = 2
    window = "hann"
    blank_impulses_db = 12
    blank_kurtosis = true
    band = { center_hz = 1420.3e6, width_hz = 1e6 }
  )",
                                {"input.format=ci8", "search.s.threshold_db=3"});
  settings.searches.push_back(search_at(1184,
                                        "kind = 'replica'\nreplicas = ['sweep:-3e5:3e5:1e-5']\ndoppler_hz = [0, 1e4]",
                                        {"search.s.threshold_db=6"})
                                  .searches.front());
  expect_clean({}, "fused", settings, 2300);
}

TEST(Oclgrind, FusedDispersionWithASplitTileAndConditioningInOneKernel) {
  expect_clean({.local_memory_bytes = 17 << 10, .merge_conditioning = true}, "fused",
               search_at(2048, "kind = 'dispersion'\ndm = [0.2]\nmax_width = 128", {"search.s.threshold_db=5"}), 2000);
}

TEST(Oclgrind, TwoPassesAndTheBoxcarTestInGlobalMemory) {
  expect_clean({.local_memory_bytes = 8 << 10}, "fused, two passes",
               search_at(4096,
                         "kind = 'dispersion'\ndm = { min = 0.2, max = 0.25, step = 0.1 }\nmax_width = 128\n"
                         "power = { trials = [0.2], normalize = false }"),
               4000);
}

TEST(Oclgrind, MixedRadicesWithBoxcarsOnTwoInputs) {
  expect_clean({}, "fused, mixed radix",
               search_at(1000, "kind = 'dispersion'\ndm = [0.2]\nmax_width = 64",
                         {"input.channels=2", "search.s.threshold_db=3"}),
               2000);
}

TEST(Oclgrind, StreamsThatShareLaunches) {
  const Settings settings =
      search_at(64, "kind = 'drift'\nrate_hz_per_s = [0]\nintegrate = 2\nexcise = false", {"search.s.threshold_db=3"});
  const BackendPlan plan = plan_backend(settings.input, {plan_searches(settings).front()}, 0x1p20);
  const BackendCase sharing = sharing_case(3, {.device = "Oclgrind"});
  const std::array backends{sharing.make(plan), sharing.make(plan), sharing.make(plan)};
  // The third round has a job of each stream, and two of those complete a span.
  for (const std::size_t stream : {0, 1, 0, 1, 2}) {
    std::ranges::copy(to_wire(settings.input.format, something_for_every_search(64)),
                      backends.at(stream)->free_slot().begin());
    backends.at(stream)->submit({.samples = 64, .banks = {{.frames = 1}}});
  }
  EXPECT_NE(backends.back()->collect(std::chrono::minutes(1)), nullptr);
  EXPECT_EQ(reports(), "");
}

TEST(Oclgrind, FoldedFrames) {
  EXPECT_EQ(make_without_conditioning(search_at(32768, "kind = 'dispersion'\ndm = [0.2]"))->method(0), "fused");
  EXPECT_EQ(reports(), "");
}

TEST(Oclgrind, ScreensWithTheCoherentTestAndWithWideBoxcars) {
  for (const Settings& settings :
       {search_at(1024, "kind = 'drift'\nrate_hz_per_s = { min = -1.6e9, max = 1.6e9 }", {"search.s.threshold_db=13"}),
        search_at(2048, "kind = 'dispersion'\ndm = { min = -1, max = 19 }\nmax_width = 128",
                  {"search.s.threshold_db=15"})}) {
    const Screen screen = plan_searches(settings).front().bank.screen.value();
    EXPECT_TRUE(screen.coherent_test || screen.bars.size() > 3);
    make_without_conditioning(settings);
    EXPECT_EQ(reports(), "");
  }
}

TEST(Oclgrind, CleansAndFoldsChirps) {
  Settings settings = search_at(64, "kind = 'lora'\nspreading_factors = [7]", {"input.sample_rate_hz=160e3"});
  settings.searches.front().fft_length.reset();
  const BackendPlan plan = plan_backend(settings.input, {plan_searches(settings).front()}, 0x1p12);
  self_test(*make_opencl_backend(plan, {.device = "Oclgrind"}), plan);
  EXPECT_EQ(reports(), "");
}

/// Oclgrind gets integers of under 8 bits wrong, which the compiler would make of a shorter power of two.
TEST(Oclgrind, AMapOfFractionalSweeps) {
  const Settings settings = one_search(
      "kind = 'range_doppler'\nrate_hz_per_s = 1e11\nsweep_s = 9.7e-6\nsweeps = 9\nderamped = true\n"
      "remove_clutter = true");
  const BackendPlan plan = plan_backend(settings.input, {plan_searches(settings).front()}, 0x1p16);
  self_test(*make_opencl_backend(plan, {.device = "Oclgrind"}), plan);
  EXPECT_EQ(reports(), "");
}

TEST(Oclgrind, HarmonicSumsAndFoldsOfDedispersedSpectra) {
  const Settings settings =
      one_search("kind = 'periodic'\nperiod_s = { min = 0.05, max = 0.17 }\nspan_s = 2.56\ndm = [0, 9]",
                 {"input.format=rf32_le", "input.sample_rate_hz=100",
                  "input.spectra={ count = 20, first_frequency_hz = 4e8, step_hz = 2e6 }"});
  const BackendPlan plan = plan_backend(settings.input, plan_searches(settings), 0x1p16);
  self_test(*make_opencl_backend(plan, {.device = "Oclgrind"}), plan);
  EXPECT_EQ(reports(), "");
}

TEST(Oclgrind, ReportsAPlantedRace) {
  const ScopedVariable find("CL_SPY_FIND", "barrier(CLK_LOCAL_MEM_FENCE)");
  const ScopedVariable put("CL_SPY_PUT", "barrier(CLK_GLOBAL_MEM_FENCE)");
  make_without_conditioning(search_at(64, "kind = 'drift'\nrate_hz_per_s = [0]"));
  EXPECT_NE(reports().find("data race"), std::string::npos);
}

}  // namespace
}  // namespace dechirp::test
