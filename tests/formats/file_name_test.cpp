#include "io/recordings/readers/file_name.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <utility>

#include "io/recordings/utc.hpp"

namespace dechirp {
namespace {

/// Format, rate, frequency and time of day, with a dash for each that the name does not state.
std::string stated_by(const std::string& name) {
  const NameFacts facts = read_file_name("/data/433M_250k/" + name);
  const auto hertz = [](std::optional<double> hz) { return hz ? fmt::format("{}", *hz) : "-"; };
  const std::string time = facts.time_ns ? iso_timestamp(*facts.time_ns) : "";
  EXPECT_TRUE(time.empty() || time.starts_with("2024-03-01T")) << name;
  return fmt::format("{} {} {} {}", facts.datatype ? facts.datatype->name() : "-", hertz(facts.stream.sample_rate_hz),
                     hertz(facts.stream.center_frequency_hz), time.empty() ? "-" : time.substr(11, 12));
}

void expect_names(std::initializer_list<std::pair<const char*, const char*>> names) {
  for (const auto& [name, facts] : names) EXPECT_EQ(stated_by(name), facts) << name;
}

TEST(FileNames, OfTheCommonRecordersAreUnderstood) {
  expect_names({
      {"g001_868.3M_1000k.cu8", "cu8 1000000 868300000 -"},
      {"g012_433.92M_250k.cs16", "ci16_le 250000 433920000 -"},
      {"g003_40.68M_1024k.cu8", "cu8 1024000 40680000 -"},
      {"gqrx_20240301_120000_433000000_1800000_fc.raw", "cf32_le 1800000 433000000 12:00:00.000"},
      {"old gqrx_2024.03.01_12.00.00_77500_48000_fc.raw", "cf32_le 48000 77500 12:00:00.000"},
      {"2024-03-01_12-00-00_6000000SPS_1701300000Hz.cs16", "ci16_le 6000000 1701300000 12:00:00.000"},
      {"2024-03-01_12-00-00-250_1024000SPS_137900000Hz.s8", "ci8 1024000 137900000 12:00:00.250"},
      {"2024-03-01_12-00-00_1024000SPS_137900000Hz.f32", "cf32_le 1024000 137900000 12:00:00.000"},
      {"2024-03-01_12-00-00_1024000SPS_7100000Hz.wav", "- 1024000 7100000 12:00:00.000"},
      {"20240301T120000Z_77500_site_iq.wav", "- - 77500 12:00:00.000"},
      {"20240301T120000Z_10000000_iq.wav", "- - 10000000 12:00:00.000"},
      {"SDRSharp_20240301_120000Z_145800000Hz_IQ.wav", "- - 145800000 12:00:00.000"},
      {"yagi_SDRSharp_20240301_120000Z_137650kHz_IQ.wav", "- - 137650000 12:00:00.000"},
      {"HDSDR_20240301_120000Z_7100kHz_RF.wav", "- - 7100000 12:00:00.000"},
      {"SDRuno_20240301_120000Z_1.5MHz.wav", "- - 1500000 12:00:00.000"},
      {"HackRF_20240301_120000Z_433920kHz_IQ.wav", "- - 433920000 12:00:00.000"},
      {"rec0_2024-03-01T12_00_00_250.wav", "- - - 12:00:00.250"},
  });
}

TEST(FileNames, GiveNoTimeWhereTheirRecordersWriteLocalTime) {
  expect_names({
      {"baseband_145800000Hz_12-00-00_01-03-2024.wav", "- - 145800000 -"},
      {"SDRconnect_IQ_20240301_120000_163671500HZ.wav", "- - 163671500 -"},
      {"12-00-00_145800000Hz.wav", "- - 145800000 -"},
      {"01-Mar-2024 120000.000 7.100MHz.wav", "- - 7100000 -"},
      {"name-f4.339200e+08-s2.000000e+06-t20240301120000.cfile", "cf32_le 2000000 433920000 -"},
      {"HackRF-20240301_120000-433_92MHz-2_4MSps-2MHz.complex16s", "ci8 2400000 433920000 -"},
      {"RTL-SDR-868MHz-250KSps-250KHz.complex", "cf32_le 250000 868000000 -"},
  });
}

TEST(FileNames, MadeByHandStateOnlyWhatTheirUnitsSettle) {
  expect_names({
      {"unit_9765.62sps_1418916015.62Hz.cs8", "ci8 9765.62 1418916015.62 -"},
      {"pass_7.1MHz_2.4Msps.iq", "- 2400000 7100000 -"},
      {"name-f40.68M-s2M-t20240301120000.cfile", "cf32_le 2000000 40680000 -"},
      {"250k_433.92M.CU8", "cu8 250000 433920000 -"},
      {"remote_433.92MHz.cu8", "cu8 - 433920000 -"},
      {"capture_4Msps_4ms.dat", "- 4000000 - -"},
      {"L1_20211202_084700_4MHz_IQ.bin", "- - - -"},
      {"L1_1575.42MHz_IF.bin", "- - - -"},
      {"capture_2.4M.cu8", "cu8 - - -"},
      {"ft8_20m_48k.cf32", "cf32_le - - -"},
      {"tone_100kHz.cf64", "cf64_le - - -"},
      {"g001_0M_0k.cu8", "cu8 - 0 -"},
  });
}

TEST(FileNames, OfDemodulatedAudioGiveNoFrequency) {
  expect_names({
      {"SDRSharp_20240301_120000Z_145800000Hz_AF.wav", "- - - 12:00:00.000"},
      {"audio_145800000Hz_12-00-00_01-03-2024.wav", "- - - -"},
      {"20240301T120000Z_7100000_site_usb.wav", "- - - 12:00:00.000"},
      {"gqrx_20240301_120000_433000000.wav", "- - - -"},
      {"g001_433.92M_250k.am.s16", "ri16_le 250000 - -"},
      {"g001_433.92M_250k.fm.f32", "rf32_le 250000 - -"},
  });
}

}  // namespace
}  // namespace dechirp
