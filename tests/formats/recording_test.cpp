#include "io/recordings/file_recording.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include "dechirp/error.hpp"
#include "io/recordings/utc.hpp"
#include "io/recordings/waveforms.hpp"

namespace dechirp {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr SampleFormat kRealI16{Component::i16, false};
const std::string kSamples = "\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c";

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string chunk(const std::string& id, const std::string& body) {
  return id + bytes_of<std::uint32_t>(body.size()) + body + std::string(body.size() % 2, '\0');
}

std::string description(int tag, int channels, int bits) {
  return chunk("fmt ", bytes_of<std::uint16_t>(tag) + bytes_of<std::uint16_t>(channels) + bytes_of(48000) +
                           bytes_of(0) + bytes_of<std::uint16_t>(channels * bits / 8) + bytes_of<std::uint16_t>(bits));
}

std::string wav(const std::string& chunks) { return chunk("RIFF", "WAVE" + chunks); }

class Recordings : public testing::Test {
 protected:
  void TearDown() override { std::remove(path_.c_str()); }

  const std::string& write(const std::string& contents) {
    std::ofstream(path_, std::ios::binary) << contents;
    return path_;
  }

  /// Reads two samples at a time, and keeps the info and the log.
  std::string read(const std::string& contents, const StreamClaims& claims = {}) {
    const auto recording = open_recording(write(contents), {claims});
    info_ = recording->info();
    std::string all;
    testing::internal::CaptureStdout();
    try {
      for (auto bytes = recording->read(2).samples; !bytes.empty(); bytes = recording->read(2).samples) {
        all.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      }
    } catch (const InputError&) {
      testing::internal::GetCapturedStdout();
      throw;
    }
    log_ = testing::internal::GetCapturedStdout();
    return all;
  }

  std::string refusal(const std::string& contents, const StreamClaims& claims = {}) {
    try {
      read(contents, claims);
    } catch (const InputError& error) {
      return error.what();
    }
    return "accepted";
  }

  std::string layout() const { return std::to_string(info_.channels) + " " + info_.format.name(); }

  std::string path_ = testing::TempDir() + "dechirp-recording-" + std::to_string(getpid());
  SourceInfo info_;
  std::string log_;
};

TEST_F(Recordings, BareSamplesPassUnchangedAndAPartialOneIsReported) {
  const StreamClaims claims{.assumed = {.format = SampleFormat{Component::i16}}};
  EXPECT_EQ(read(kSamples, claims), kSamples);
  EXPECT_EQ(log_, "");
  EXPECT_EQ(read(kSamples + "x", claims), kSamples);
  EXPECT_THAT(log_, HasSubstr("partial sample"));
}

TEST_F(Recordings, OtherChunksAreNotSamples) {
  EXPECT_EQ(read(wav(chunk("JUNK", "odd") + description(1, 1, 8) + chunk("data", "abc") + chunk("auxi", "text"))),
            "abc");
  EXPECT_EQ(layout(), "1 ru8");
  EXPECT_EQ(log_, "");
}

TEST_F(Recordings, TwoChannelsAreIqUnlessTheUserSaysReal) {
  const std::string file = wav(description(1, 2, 16) + chunk("data", kSamples));
  EXPECT_EQ(read(file), kSamples);
  EXPECT_EQ(layout(), "1 ci16_le");
  EXPECT_EQ(read(file, {.assumed = {.format = kRealI16}}), kSamples);
  EXPECT_EQ(layout(), "2 ri16_le");
  EXPECT_THAT(refusal(file, {.forced = {.format = SampleFormat{Component::u8}}}), HasSubstr("ci16_le, not 1 of cu8"));
}

TEST_F(Recordings, TheHeaderOutranksAFileButNotTheCommandLine) {
  const std::string file = wav(description(1, 2, 8) + chunk("data", kSamples));
  read(file, {.assumed = {SampleFormat{Component::f32}, 1e6, 5e6}});
  EXPECT_EQ(layout(), "1 cu8");
  EXPECT_EQ(info_.sample_rate_hz, 48000);
  EXPECT_EQ(info_.center_frequency_hz, 5e6);
  read(file, {.forced = {.sample_rate_hz = 1e6}});
  EXPECT_EQ(info_.sample_rate_hz, 1e6);
}

TEST_F(Recordings, AWrongDataSizeLosesNothingAndIsReported) {
  for (const std::uint32_t declared : {0U, 4U, 6U, 1000U, 0xFFFFFFFFU}) {
    EXPECT_EQ(read(wav(description(1, 2, 16) + "data" + bytes_of(declared) + kSamples)), kSamples) << declared;
    EXPECT_THAT(log_, HasSubstr("declares")) << declared;
  }
}

TEST_F(Recordings, EveryDataChunkIsReadEvenIfItEndsInsideASample) {
  EXPECT_EQ(read(wav(description(1, 2, 16) + chunk("data", "") + chunk("data", kSamples.substr(0, 5)) +
                     chunk("cue ", "odd") + chunk("data", kSamples.substr(5)))),
            kSamples);
  EXPECT_EQ(log_, "");
}

TEST_F(Recordings, BytesAfterTheLastChunkAreReported) {
  EXPECT_EQ(read(wav(description(1, 2, 16) + chunk("data", kSamples) + chunk("LIST", "text")) + kSamples), kSamples);
  EXPECT_THAT(log_, HasSubstr("nothing after that is read"));
}

TEST_F(Recordings, TheHeaderOfAJoinedWavFileIsNotSamples) {
  const std::string file = wav(description(1, 2, 16) + chunk("data", kSamples));
  EXPECT_EQ(read(file + file), kSamples + kSamples);
  EXPECT_THAT(log_, HasSubstr("another WAV file starts at byte 56"));
  EXPECT_THAT(refusal(file + wav(description(1, 2, 8) + chunk("data", kSamples))), HasSubstr("another format"));
}

TEST_F(Recordings, Rf64TakesItsSizesFromDs64) {
  const std::string sizes = chunk("ds64", bytes_of(1000L) + bytes_of(12L) + bytes_of(3L) + bytes_of(0));
  EXPECT_EQ(read("RF64" + bytes_of(-1) + "WAVE" + sizes + description(1, 2, 16) + "data" + bytes_of(-1) + kSamples +
                 chunk("auxi", "text")),
            kSamples);
  EXPECT_EQ(log_, "");
}

TEST_F(Recordings, TypesThatTheWireLacksBecomeFloats) {
  const std::string expected = bytes_of(0.5F) + bytes_of(-0.25F);
  EXPECT_EQ(read(wav(description(1, 2, 24) + chunk("data", std::string("\0\0\x40\0\0\xe0", 6)))), expected);
  EXPECT_EQ(read(wav(description(1, 2, 32) + chunk("data", bytes_of(1 << 30) + bytes_of(-(1 << 29))))), expected);
  EXPECT_EQ(read(wav(description(3, 2, 64) + chunk("data", bytes_of(0.5) + bytes_of(-0.25)))), expected);
  EXPECT_EQ(layout(), "1 cf32_le");
}

TEST_F(Recordings, WhatCannotBeReadIsRefused) {
  EXPECT_THAT(refusal(""), HasSubstr("empty"));
  EXPECT_THAT(refusal(kSamples), HasSubstr("--format"));
  EXPECT_THAT(refusal("time, I, Q" + std::string(200, ' '), {.assumed = {kRealI16}}), HasSubstr("text"));
  EXPECT_THAT(refusal(wav(description(1, 2, 16))), HasSubstr("before its data chunk"));
  EXPECT_THAT(refusal(wav(chunk("data", kSamples))), HasSubstr("no fmt chunk"));
  EXPECT_THAT(refusal(wav(description(1, 2, 16) + chunk("data", ""))), HasSubstr("no samples"));
  EXPECT_THAT(refusal(wav(description(7, 1, 8) + chunk("data", kSamples))), HasSubstr("encoding 7"));
  EXPECT_THAT(refusal(wav(description(1, 0, 16) + chunk("data", kSamples))), HasSubstr("damaged"));
}

TEST_F(Recordings, AReplicaIsTheFirstChannelAtItsOwnRate) {
  Settings settings{.input = {{.format = kRealI16, .sample_rate_hz = 1}}};
  const std::string samples = bytes_of(1.0F) + bytes_of(9.0F) + bytes_of(-2.0F) + bytes_of(9.0F);
  const RecordedWaveform file{write(wav(description(3, 2, 32) + chunk("data", samples)))};
  settings.searches.push_back({.name = "s", .waveforms = {file}});
  load_waveforms(settings);
  const RecordedWaveform& loaded = settings.searches[0].waveforms[0];
  EXPECT_EQ(loaded.sample_rate_hz, 48000);
  EXPECT_THAT(loaded.samples, ElementsAre(Iq(1), Iq(-2)));
}

TEST(Utc, ReadsAnySeparatorsDecimalsAndZone) {
  constexpr std::int64_t kNoonNs = 1'709'294'400'000'000'000;
  for (const char* noon : {"2024-03-01T12:00:00Z", "2024-03-01-12:00:00", "2024/03/01 12.00.00z",
                           "2024-03-01T11:59:60Z", "2024-03-01T13:30:00+01:30", "2024-02-29T23:30:00.0-12:30",
                           "2024-03-01T12:00:00+0000", "2024-03-01T13:30:00+0130", "2024-03-01T10:00:00-02",
                           "2024-03-01T12:00:00+00:00Z", "2024-03-01 12:00:00 UTC", "20240301T120000Z"}) {
    EXPECT_EQ(parse_utc_ns(noon), kNoonNs) << noon;
  }
  EXPECT_EQ(parse_utc_ns("2024-03-01T11:59:59.999999998700Z"), kNoonNs - 1);
  for (const char* wrong :
       {"2024-03-01T12:00:00-5Z", "2023-02-29T12:00:00Z", "2024-03-01T24:00:00Z", "2024-03-01T12:60:00Z",
        "2024-03-01T12:00Z", "2024-03-01T12:00:61Z", "2024-03-01T12:00:00,5Z", "2024-03-01T12:00:00 CET",
        "2024-03-01T12:00:00+01:00x", "1969-12-31T23:59:59Z", "2263-01-01T00:00:00Z"}) {
    EXPECT_EQ(parse_utc_ns(wrong), std::nullopt) << wrong;
  }
  EXPECT_EQ(iso_timestamp(kNoonNs + 250), "2024-03-01T12:00:00.000000250Z");
  EXPECT_EQ(file_timestamp(kNoonNs - 1), "20240301T115959Z");
}

}  // namespace
}  // namespace dechirp
