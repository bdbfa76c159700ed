#include <gmock/gmock.h>

#include <array>
#include <limits>

#include "dechirp/error.hpp"
#include "io/zmq/native.hpp"
#include "io/zmq/result_parser.hpp"
#include "searches/kinds.hpp"
#include "signal/json.hpp"

namespace dechirp {
namespace {

using testing::HasSubstr;
using Parts = std::vector<std::string>;

const InputSettings kInput{{.format = {Component::i16}, .sample_rate_hz = 2.5e6}};
const std::string kTwoSamples = "abcdefgh";

Block decode(const Parts& parts) {
  std::vector<Bytes> views(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) views[i] = std::as_bytes(std::span(parts[i]));
  return decode_native(views, kInput);
}

std::string rejection(const Parts& parts) {
  try {
    decode(parts);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(NativeFraming, TakesBareSamples) {
  const Block block = decode({kTwoSamples});
  EXPECT_EQ(block.samples.size(), 8U);
  EXPECT_FALSE(block.index || block.time_ns || block.center_frequency_hz || block.end);
}

TEST(NativeFraming, ReadsTheHeaderThatItWritesExactly) {
  const Block sent{
      .index = kMaxIndex - 3, .time_ns = 1'700'000'000'123'456'789, .center_frequency_hz = 0.1, .end = true};
  const Block block = decode({encode_native_header(sent, kInput), kTwoSamples});
  EXPECT_EQ(block.index, sent.index);
  EXPECT_EQ(block.time_ns, sent.time_ns);
  EXPECT_EQ(block.center_frequency_hz, sent.center_frequency_hz);
  EXPECT_TRUE(block.end);
}

TEST(NativeFraming, IgnoresUnknownAndNullKeys) {
  const Block block = decode({R"({"mine": {"end": true, "index": [1]}, "index": 2e3, "time_ns": null, "x": []})", ""});
  EXPECT_EQ(block.index, 2000);
  EXPECT_FALSE(block.end || block.time_ns);
}

TEST(NativeFraming, RejectionsNameTheCause) {
  const std::vector<std::array<std::string, 2>> headers{
      {R"({"format": "cu8"})", R"(is "cu8", but input.format is "ci16_le")"},
      {R"({"sample_rate_hz": 2400000})", "is 2400000, but input.sample_rate_hz is 2500000"},
      {R"({"channels": 2})", "is 2, but input.channels is 1"},
      {R"({"sideband": "lower"})", R"(is "lower", but input.sideband is "upper")"},
      {R"({"index": -1})", "whole number"},
      {R"({"index": 1.5})", "whole number"},
      {R"({"index": 18446744073709551615})", "whole number"},
      {R"({"index": 9007199254740991})", "past the last index"},
      {R"({"index": "7"})", "must be a number"},
      {R"({"index": {}})", "must be a number"},
      {R"({"end": 1})", "true or false"},
      {R"({"center_frequency_hz": 1e999})", "not JSON"},
      {R"({"index": 1} x)", "not JSON"},
      {"", "not JSON"},
      {"[]", "not an object"},
      {"{\"a\":" + std::string(100, '['), "nests deeper"},
      {std::string(kMaxHeaderBytes, ' ') + "{}", "the limit is"}};
  for (const auto& [header, cause] : headers) EXPECT_THAT(rejection({header, kTwoSamples}), HasSubstr(cause));

  EXPECT_THAT(rejection({"abcde"}), HasSubstr("5 bytes are not a whole number of 4-byte samples"));
  EXPECT_THAT(rejection({"{}", kTwoSamples, ""}), HasSubstr("more than two parts"));
  EXPECT_THAT(rejection({R"({"end":true})"}), HasSubstr("header alone"));
  const std::string tagged = "\xf0\x5f\x01" + std::string(16, '\0') + kTwoSamples;
  EXPECT_THAT(rejection({tagged}), testing::AllOf(HasSubstr("GNU Radio"), HasSubstr("input.framing")));
  EXPECT_THAT(rejection({"key", tagged}), HasSubstr("GNU Radio"));
}

TEST(Results, ADetectionIsValidJsonWhateverItHolds) {
  const Detection detection{.search = "s",
                            .kind = find_kind("replica"),
                            .index = 5,
                            .time_ns = 7,
                            .snr_db = std::numeric_limits<double>::quiet_NaN(),
                            .log10_p = -std::numeric_limits<double>::infinity(),
                            .values = {"a\"\n.wav", 250.0}};
  EXPECT_EQ(to_json(detection, 3),
            R"({"seq":3,"search":"s","kind":"replica","replica":"a\"\n.wav","doppler_hz":250.0,"epoch":0,"index":5,)"
            R"("time_s":0.0,"time_ns":7,"snr_db":0.0,"log10_p":-1.7976931348623157e+308,"valid_fraction":1.0,)"
            R"("sigma":0.0,"stream":"input"})");
}

TEST(Results, AVetoSurvivesPublishing) {
  const Detection vetoed{.search = "s", .kind = find_kind("drift"), .values = {1.0, 2.0}, .veto = "burst"};
  EXPECT_EQ(parse_detection({"detection/s/", nlohmann::json::parse(to_json(vetoed, 0))}).veto, "burst");
}

TEST(Results, AnArrayHasItsShapeAndOnlyFinitePowers) {
  const std::array trials{1.5, 2.0};
  const std::array power{1.0F, std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity(), 4.0F};
  EXPECT_EQ(
      to_json(PowerArray{"s", 1, 2, trials, {}, TimeAxis{8}, power}, 0),
      R"({"seq":0,"epoch":1,"index":2,"time_s":2.0,"stream":"input","sample_rate_hz":1.0,"center_frequency_hz":0.0,)"
      R"("search":"s","trials":[1.5,2.0],"shape":[2,2],"index_step":8})");
  std::array<float, 4> sent{};
  copy_finite(power, std::as_writable_bytes(std::span(sent)));
  EXPECT_THAT(sent, testing::ElementsAre(1, 0, std::numeric_limits<float>::max(), 4));
}

}  // namespace
}  // namespace dechirp
