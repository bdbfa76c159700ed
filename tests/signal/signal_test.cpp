#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "signal/gps_code.hpp"
#include "signal/sample_format.hpp"
#include "signal/significance.hpp"
#include "signal/simulator.hpp"
#include "signal/turns.hpp"

namespace dechirp {
namespace {

TEST(GpsCode, StartsWithThePublishedChips) {
  for (const auto& [prn, first_ten] : {std::pair{1, 01440}, {2, 01620}, {10, 01504}, {19, 01633}, {32, 01712}}) {
    const auto code = gps_ca_code(prn);
    EXPECT_EQ(std::accumulate(code.begin(), code.begin() + 10, 0, [](int sum, int bit) { return 2 * sum + bit; }),
              first_ten);
  }
}

TEST(SampleFormat, UnpacksFromAnOddAddressAndCountsClipping) {
  const std::array<std::uint8_t, 5> bytes{0, 129, 127, 255, 125};
  std::array<Iq, 2> samples;
  EXPECT_EQ(unpack({Component::u8, true}, std::as_bytes(std::span(bytes)).subspan(1), samples), 1);
  EXPECT_THAT(samples, testing::ElementsAre(Iq(1.5, -0.5), Iq(127.5, -2.5)));
  EXPECT_EQ(unpack({Component::i16, false}, std::as_bytes(std::span(bytes)).subspan(1), samples), 0);
  EXPECT_THAT(samples, testing::ElementsAre(Iq(0x7F81), Iq(0x7DFF)));
}

TEST(Significance, IsExactAndStaysFiniteWhereTheProbabilityUnderflows) {
  EXPECT_NEAR(log_tail(1, 7), -7, 1e-12);
  EXPECT_NEAR(log_tail(1, 1e12), -1e12, 1e-3);
  EXPECT_NEAR(log_tail(3, 5000), -5000 + std::log(1 + 5000 + 5000.0 * 5000 / 2), 1e-9);
}

TEST(Turns, KeepTheirPrecisionOverManyTurns) {
  EXPECT_NEAR(std::arg(unwind(to_turns(-0x1p-50) * ((Turns{1} << 60U) + (Turns{1} << 48U)))), std::acos(0.0), 1e-12);
}

TEST(Simulator, DoesNotDependOnTheCutAndGivesPulsesTheirEnergy) {
  Scene scene{.sample_rate_hz = 2.5e6, .center_frequency_hz = 1420e6, .pulses = {{3000, 100, 1e5}, {6000, 1, 1e5}}};
  std::vector<Iq> whole(8000);
  std::vector<Iq> parts(8000);
  render(scene, 0, whole);
  render(scene, 0, std::span(parts).first(3001));
  render(scene, 3001, std::span(parts).subspan(3001));
  EXPECT_EQ(parts, whole);
  EXPECT_NEAR(std::accumulate(whole.begin(), whole.end(), 0.0, [](double sum, Iq z) { return sum + std::norm(z); }),
              208'000, 2000);
}

}  // namespace
}  // namespace dechirp
