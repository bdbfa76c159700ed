#include "config/configuration.hpp"

#include <gmock/gmock.h>

#include "dechirp/error.hpp"
#include "searches/dispersion/dispersion.hpp"
#include "searches/drift/drift.hpp"
#include "searches/kinds.hpp"
#include "searches/replica/replica.hpp"

namespace dechirp {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Strings = std::vector<std::string>;

/// Lines 1 to 3, and 4 to 8.
const std::string kInput = "[input]\nformat = \"ci16_le\"\nsample_rate_hz = 2500000\n";
const std::string kDrift =
    "[[search]]\nname = \"chirps\"\nkind = \"drift\"\nfft_length = 4096.0\nrate_hz_per_s = [0, 5e7]\n";
const std::string kPulses = "[[search]]\nname = \"p\"\nkind = \"dispersion\"\ndm = { min = -8, max = 8.5, step = 2 }\n";
const std::string kReplica = "[[search]]\nname = \"r\"\nkind = \"replica\"\n";

Settings read(const std::string& toml, const Strings& overrides = {}) {
  return Configuration(toml, "site.toml", overrides).settings(search_kinds());
}

TEST(Configuration, ReadsEveryKeyOfTheTables) {
  const Settings settings = read(kInput + R"(endpoint = "ipc://in"
socket = "sub"
bind = false
framing = "native"
center_frequency_hz = 1420e6
sideband = "lower"
channels = 2
on_overload = "wait"
buffer_s = 3
[output]
endpoint = "tcp://127.0.0.1:7"
spectrum_length = 256
spectrum_interval_s = 0.5
[compute]
backend = "opencl"
device = "H100"
threads = 3
)");
  const InputSettings& input = settings.input;
  EXPECT_EQ(input.endpoint, "ipc://in");
  EXPECT_EQ(input.socket, InputSettings::Socket::sub);
  EXPECT_FALSE(input.bind);
  EXPECT_EQ(input.format.name(), "ci16_le");
  EXPECT_EQ(input.sample_rate_hz, 2.5e6);
  EXPECT_EQ(input.center_frequency_hz, 1420e6);
  EXPECT_EQ(input.sideband, InputSettings::Sideband::lower);
  EXPECT_EQ(input.channels, 2U);
  EXPECT_EQ(input.on_overload, InputSettings::Overload::wait);
  EXPECT_EQ(input.buffer_s, 3);
  EXPECT_EQ(settings.output.endpoint, "tcp://127.0.0.1:7");
  EXPECT_EQ(settings.output.spectrum_length, 256U);
  EXPECT_EQ(settings.output.spectrum_interval_s, 0.5);
  EXPECT_EQ(settings.compute.backend, ComputeSettings::Backend::opencl);
  EXPECT_EQ(settings.compute.device, "H100");
  EXPECT_EQ(settings.compute.threads, 3U);
}

TEST(Configuration, ReadsEveryKeyOfASearch) {
  const Settings settings = read(kInput + kDrift + R"(hop = 100
window = "hann"
frame_offset = 7
integrate = 4
band = { center_hz = 5, width_hz = 6, decimation = 2 }
threshold_db = 13
dynamic_range_db = 40
sharp_only = true
max_detections_per_s = 9
remove_dc = false
flatten = false
flatten_keep = 0.25
mask_hz = [{ min = 1, max = 2 }, { min = 3, max = 4 }]
blank_impulses_db = 11
blank_kurtosis = true
power = { trials = [5e7], average = 8, normalize = false }
)" + kPulses + "min_width = 2\nmax_width = 64\nfalse_alarms_per_hour = 0.5\n");
  const SearchSettings& search = settings.searches.at(0);
  const auto& drift = dynamic_cast<const drift::DriftSearch&>(*search.search);
  EXPECT_EQ(search.origin, "site.toml:4");
  EXPECT_THAT(std::get<std::vector<double>>(search.trials), ElementsAre(0, 5e7));
  EXPECT_TRUE(drift.hop == 100U && drift.hann);
  EXPECT_TRUE(search.fft_length == 4096U && search.frame_offset == 7 && search.integrate == 4);
  EXPECT_TRUE(search.band->center_hz == 5 && search.band->width_hz == 6 && search.band->decimation == 2U);
  EXPECT_TRUE(search.threshold_db == 13 && search.dynamic_range_db == 40 && search.max_detections_per_s == 9);
  EXPECT_TRUE(search.sharp_only && !search.remove_dc && !search.flatten && search.blank_kurtosis);
  EXPECT_TRUE(search.flatten_keep == 0.25 && search.blank_impulses_db == 11);
  EXPECT_TRUE(search.mask_hz.size() == 2 && search.mask_hz[1].min == 3 && search.mask_hz[1].max == 4);
  EXPECT_TRUE(search.power->trials.at(0) == 5e7 && search.power->average == 8 && !search.power->normalize);

  const auto& dispersion = dynamic_cast<const dispersion::DispersionSearch&>(*settings.searches.at(1).search);
  const auto& grid = std::get<TrialGrid>(settings.searches[1].trials);
  EXPECT_TRUE(grid.min == -8 && grid.max == 8.5 && grid.step == 2);
  EXPECT_TRUE(dispersion.min_width == 2 && dispersion.max_width == 64);
  EXPECT_EQ(settings.searches[1].false_alarms_per_hour, 0.5);
}

TEST(Configuration, ExpandsReplicas) {
  const Settings settings = read(kInput + kReplica + R"(periodic = false
doppler_hz = [250]
replicas = ["gps-l1ca:3,30-32", "sweep:-1e3:2000:0.5", { start_hz = 1000, stop_hz = 15000, duration_s = 0.3 }])");
  const auto& replica = dynamic_cast<const replica::ReplicaSearch&>(*settings.searches.at(0).search);
  Strings names;
  for (const auto& source : replica.replicas) names.emplace_back() = source.name;
  ASSERT_THAT(names, ElementsAre("gps-l1ca:3", "gps-l1ca:30", "gps-l1ca:31", "gps-l1ca:32", "sweep:-1e3:2000:0.5",
                                 "sweep:1000:15000:0.3"));
  EXPECT_EQ(std::get<replica::GpsCode>(replica.replicas[2].waveform).prn, 31);
  const auto& sweep = std::get<replica::Sweep>(replica.replicas[4].waveform);
  EXPECT_TRUE(sweep.start_hz == -1000 && sweep.stop_hz == 2000 && sweep.duration_s == 0.5);
  EXPECT_EQ(replica.periodic, false);
  EXPECT_THAT(std::get<std::vector<double>>(settings.searches[0].trials), ElementsAre(250));
}

TEST(Configuration, AppliesOverrides) {
  const Settings settings =
      read(kInput + kDrift + "false_alarms_per_hour = 2\n",
           {"compute.backend=cpu", "compute.device=4090", "input.endpoint=ipc://a=b", "search.chirps.threshold_db=12",
            "search.chirps.band.center_hz=-3", "search.chirps.band.width_hz = 1e3", "search.chirps.name=a.b",
            "search.a.b.rate_hz_per_s={ min = 1, max = 2 }"});
  EXPECT_EQ(settings.compute.backend, ComputeSettings::Backend::cpu);
  EXPECT_EQ(settings.compute.device, "4090");
  EXPECT_EQ(settings.input.endpoint, "ipc://a=b");
  const SearchSettings& search = settings.searches.at(0);
  EXPECT_EQ(search.threshold_db, 12);
  EXPECT_TRUE(search.band->center_hz == -3 && search.band->width_hz == 1000);
  EXPECT_EQ(std::get<TrialGrid>(search.trials).max, 2);
  EXPECT_FALSE(
      read(kInput + kDrift + "threshold_db = 9", {"search.chirps.false_alarms_per_hour=3"}).searches[0].threshold_db);
}

TEST(Configuration, TakesWhatARecordingStates) {
  const StreamFacts recording{SampleFormat{Component::u8}, 48000, std::nullopt, 2};
  for (const std::string& toml : {kDrift, kInput + kDrift}) {
    const InputSettings input =
        Configuration(toml, "a", {"input.center_frequency_hz=9"}).settings(search_kinds(), recording).input;
    EXPECT_EQ(input.format.name(), "cu8");
    EXPECT_TRUE(input.sample_rate_hz == 48000 && input.center_frequency_hz == 9 && input.channels == 2);
  }
  const StreamClaims claims = Configuration(kInput, "a", {"input.sample_rate_hz=5"}).claims();
  EXPECT_TRUE(claims.assumed.format && !claims.forced.format);
  EXPECT_EQ(claims.forced.sample_rate_hz, 5);
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

TEST(Configuration, ReadsTheSameHoweverItWasSavedOrSpaced) {
  const std::string plain = kInput + kDrift + kPulses + kReplica + "replicas = [\"gps-l1ca:1,5-6\"]\n";
  const auto meaning = [](const std::string& toml) {
    Settings settings = read(toml);
    for (SearchSettings& search : settings.searches) {
      search.origin.clear();
      search.search = nullptr;  // `own_keys` stands for it.
      std::erase(search.own_keys, ' ');
    }
    return std::tuple(settings.input.format, settings.input.sample_rate_hz, settings.searches);
  };
  const std::string dots = "# " + std::string(99, '.') + " it's\n";
  for (const std::string& saved :
       {replaced(plain, "\n", "\r\n"), "\xef\xbb\xbf" + plain, "\xef\xbb\xbf" + replaced(dots + plain, "\n", "\r\n"),
        replaced(plain, " ", ""), replaced(plain, " ", " \t  "), replaced(plain, "\n", " \t\n\n  "),
        replaced(plain, "[input]", "[ input ]"), replaced(plain, "1,5-6", " 1 , 5 - 6 "), replaced(plain, "\"", "'"),
        replaced(plain, "\n", dots), plain.substr(0, plain.size() - 1)}) {
    EXPECT_TRUE(meaning(saved) == meaning(plain)) << saved;
  }
}

TEST(Configuration, DotsInTextAreNoNesting) {
  const std::string dots(99, '.');
  for (const std::string& value : {dots, "'" + dots + "'", "\"\"\"" + dots + "\"\"\""}) {
    EXPECT_EQ(read(kInput, {"compute.device=" + value}).compute.device, dots);
  }
  EXPECT_EQ(read(kInput + "[compute]\ndevice = \"\\\"" + dots + "\"").compute.device, "\"" + dots);
}

void expect_refusal(const std::string& toml, const std::string& place, const std::string& remedy,
                    const Strings& overrides = {}) {
  SCOPED_TRACE(toml);
  try {
    read(toml, overrides);
    ADD_FAILURE() << "accepted";
  } catch (const InputError& error) {
    EXPECT_THAT(error.what(), testing::StartsWith(place));
    EXPECT_THAT(error.what(), HasSubstr(remedy));
  }
}

TEST(Configuration, RefusalsNameThePlaceAndTheRemedy) {
  const std::string drift = kInput + kDrift;
  const auto expect_line_9 = [&](const char* line, const char* remedy) {
    expect_refusal(drift + line, "site.toml:9:", remedy);
  };
  expect_line_9("treshold_db = 9", "\"threshold_db\"?");
  expect_line_9("Hop = 9", "case matters");
  expect_line_9("window = \"Hann\"", "\"hann\"?");
  expect_line_9("dm = [1]", "belongs to a dispersion search");
  expect_line_9("threshold_db = 9,5", "saw ','\n    threshold_db = 9,5\n");
  expect_line_9("threshold_db = \"9,5\"", "is \"9,5\", but must be a number");
  expect_line_9("threshold_db = 0", "above 0");
  expect_line_9("threshold_db = nan", "finite");
  expect_line_9("false_alarms_per_hour = 1\nthreshold_db = 9", "Keep one");
  expect_line_9("hop\u00a0= 1", "saw '\\u00A0'");
  expect_line_9("hop = 1.5", "whole number");
  expect_line_9("frame_offset = -1", "from 0");
  expect_line_9("flatten = True", "lower case");
  expect_line_9("flatten_keep = 0.6", "at most 0.5");
  expect_line_9("band = { center_hz = 1 }", "width_hz");
  expect_line_9("mask_hz = [{ min = 2, max = 1 }]", "Swap");
  expect_line_9("power = { trials = [] }", "at least one");
  expect_line_9("[Http]", "\"http\"?");
  expect_line_9("[Output]", "\"output\"?");
  expect_refusal(drift + kDrift, "site.toml:9:", "its own name");
  expect_refusal(kInput + kPulses + "max_width = 500", "site.toml:8:", "256 or 512");
  expect_refusal(kInput + kPulses + "min_width = 1024", "site.toml:8:", "max_width");
  expect_refusal(kInput + kPulses + "integrate = 2", "site.toml:8:", "belongs to");
  expect_refusal(kInput + kReplica + "replicas = [\"gps-l1ca:1-33\"]", "site.toml:7:", "1 to 32");
  expect_refusal(kInput + kReplica + "replicas = [\"gps-l1ca:1-3,2\"]", "site.toml:7:", "repeats gps-l1ca:2");
  expect_refusal(kInput + kReplica + "replicas = [\"sweep:1:2:0\"]", "site.toml:7:", "above 0");
  expect_refusal(kInput + kReplica + "replicas = [\"absent.wav\"]", "site.toml:7:", "no file absent.wav");
  expect_refusal(kInput + "[search]\nname = \"a\"", "site.toml:4:", "[[search]]");
  expect_refusal(kInput + "framing = \"GNURadio\"", "site.toml:4:", "\"gnuradio\"");
  expect_refusal(kInput + "channels = 17", "site.toml:4:", "1 to 16");
  expect_refusal(kInput + "endpoint = \"127.0.0.1:5550\"", "site.toml:4:", "tcp://");
  expect_refusal("[input]\nformat = \"cu8\"\nsample_rate = 1", "site.toml:3:", "\"sample_rate_hz\"?");
  expect_refusal("[input]\nformat = \"CU8\"\nsample_rate_hz = 1", "site.toml:2:", "\"cu8\"?");
  expect_refusal(kDrift, "site.toml:", "has no format");
  expect_refusal(drift, "--set search.chirp.hop=1:", "\"chirps\"?", {"search.chirp.hop=1"});
  expect_refusal(drift, "--set search.chirps.name=a/b:", "topic", {"search.chirps.name=a/b"});
  expect_refusal(drift, "--set search.chirps.fft_length=63:", "from 64", {"search.chirps.fft_length=63"});
  expect_refusal(drift, "--set input.buffer_s=0,5:", "must be a number", {"input.buffer_s=0,5"});
  expect_refusal(drift, "--set hop:", "table.key=value", {"hop"});
}

TEST(Configuration, WhatEditorsAndKeyboardsDoToAFileIsShown) {
  const std::string drift = kInput + kDrift;
  for (const std::string line :
       {"window = \u201chann\u201d", "window = \u2018hann\u2019", "frame_offset = \u22125", "hop = 1\u202f000",
        "\ufeffhop = 1", "mask_hz = [{ min = 1,5, max = 2 }]", "hop = 1 kHz  # 1,5 \u201cbins\u201d"}) {
    expect_refusal(drift + line, "site.toml:9: Error while parsing", "\n    " + line + "\n");
  }
  expect_refusal(drift + "\"\\u001b[2J\" = 1", "site.toml:9:", "\\x1b[2J is an unknown key");
  expect_refusal(replaced(drift, "\n", "\r"), "site.toml:1:", "[input]\\x0dformat");
  expect_refusal(drift + "# 5 \xb5s", "site.toml:9:", "invalid utf-8");
  std::string notepad = "\xff\xfe";
  for (const char letter : drift) notepad += {letter, '\0'};
  expect_refusal(notepad, "site.toml:1:", "invalid utf-8");
  expect_refusal(notepad.substr(2), "site.toml:1:", "[\\x00i\\x00n\\x00p");
  expect_refusal(drift, "--set compute.device=\u201cH100\u201d:", "straight quotes",
                 {"compute.device=\u201cH100\u201d"});
  expect_refusal(drift, "--set search.chirps.band={center_hz=1,5}:", "Error while parsing",
                 {"search.chirps.band={center_hz=1,5}"});
  expect_refusal(drift, "--set Input.channels=2:", "case matters", {"Input.channels=2"});
}

}  // namespace
}  // namespace dechirp
