#include "io/zmq/framing.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "dechirp/error.hpp"

namespace dechirp {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using namespace std::string_literals;

std::string big_end(std::uint64_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}
std::string little_end(std::uint64_t value) {
  const std::string text = big_end(value, 8);
  return {text.rbegin(), text.rend()};
}
std::string pmt_real(double value) { return "\x04" + big_end(std::bit_cast<std::uint64_t>(value), 8); }
std::string pmt_time(std::uint64_t seconds, double fraction) {
  return "\x0c" + big_end(2, 4) + "\x0b" + big_end(seconds, 8) + pmt_real(fraction);
}
std::string gr_tag(std::uint64_t item, const std::string& key, const std::string& value) {
  return little_end(item) + "\x02" + big_end(key.size(), 2) + key + value + "\x01";
}
std::string gr_message(std::uint64_t first, std::size_t samples, const std::vector<std::string>& tags = {}) {
  std::string text = std::string(kTagHeaderStart) + little_end(first) + little_end(tags.size());
  for (const std::string& tag : tags) text += tag;
  return text + std::string(8 * samples, 's');
}

class GnuRadioFraming : public testing::Test {
 protected:
  /// Each block as "index+samples@frequency", and its time if it has one; or else the rejection.
  std::string decode(const std::vector<std::string>& parts) {
    if (!framing_) framing_.emplace(input);
    std::vector<Bytes> views(parts.size());
    for (std::size_t i = 0; i < parts.size(); ++i) views[i] = std::as_bytes(std::span(parts[i]));
    std::ostringstream text;
    try {
      for (const Block& block : framing_->blocks(framing_->parse(views))) {
        EXPECT_EQ(as_text(block.samples), std::string(block.samples.size(), 's'));
        text << block.index.value_or(-1) << '+' << block.samples.size() / 8 << '@'
             << block.center_frequency_hz.value_or(-1);
        if (block.time_ns) text << " t" << *block.time_ns;
        text << ';';
      }
    } catch (const InputError& error) {
      return error.what();
    }
    return text.str();
  }

  InputSettings input = [] {
    InputSettings settings{{.sample_rate_hz = 1e6, .center_frequency_hz = 7}};
    settings.framing = InputSettings::Framing::gnuradio;
    return settings;
  }();

 private:
  std::optional<Framing> framing_;
};

TEST_F(GnuRadioFraming, TagsHoldFromTheirItemUntilARestart) {
  EXPECT_EQ(decode({gr_message(
                100, 10, {gr_tag(106, "rx_freq", "\x03" + big_end(9, 4)), gr_tag(102, "rx_time", pmt_time(5, 0.25))})}),
            "100+2@7;102+4@7 t5250000000;106+4@9 t5250004000;");
  EXPECT_EQ(decode({"key", gr_message(120, 10)}), "120+10@9 t5250018000;");
  EXPECT_EQ(decode({gr_message(0, 10)}), "0+10@7;");
}

TEST_F(GnuRadioFraming, ALateTimeIsAGapAndASetClockIsNot) {
  decode({gr_message(0, 10, {gr_tag(0, "rx_time", pmt_time(1, 0))})});
  EXPECT_EQ(decode({gr_message(10, 20, {gr_tag(25, "rx_time", pmt_time(1, 125e-6))})}),
            "10+15@7 t1000010000;125+5@7 t1000125000;");
  EXPECT_EQ(decode({gr_message(30, 10, {gr_tag(30, "rx_time", pmt_time(1'700'000'000, 0))})}),
            "130+10@7 t1700000000000000000;");
  EXPECT_EQ(decode({gr_message(40, 10, {gr_tag(40, "rx_time", pmt_time(2, 0))})}), "140+10@7 t2000000000;");
}

TEST_F(GnuRadioFraming, ItemsMayFollowInPartsOfTheirOwn) {
  const std::string four(32, 's');
  EXPECT_EQ(decode({gr_message(0, 0), four}), "0+4@7;");
  EXPECT_EQ(decode({"key", gr_message(4, 1, {gr_tag(10, "rx_freq", pmt_real(9))}), four, "", four}),
            "4+1@7;5+4@7;9+1@7;10+3@9;");
  EXPECT_THAT(decode({gr_message(13, 0), "ssss", "ssss"}), HasSubstr("whole number"));
}

TEST_F(GnuRadioFraming, ATagHeaderInAPartOfItsOwnIsNamedInNativeFraming) {
  input.framing = InputSettings::Framing::native;
  input.socket = InputSettings::Socket::sub;
  EXPECT_THAT(decode({gr_message(0, 0), "ssssssss"}), HasSubstr("GNU Radio's tag header"));
  EXPECT_THAT(decode({gr_message(0, 0), "ssssssss", "ssssssss"}), HasSubstr("GNU Radio's tag header"));
}

TEST(StampCheck, AHostsJitterAndDriftAreNoGapButALossIs) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::normal_distribution jitter_s(0.0, 20e-6);
  for (const double rate_hz : {250e3, 1e6, 25e6}) {
    for (const double drift : {-50e-6, 50e-6}) {
      for (const double interval_s : {1e-3, 0.01, 1.0}) {
        StampCheck check;
        double last_error_s = 0;
        for (int stamp = 1; stamp <= 5000; ++stamp) {
          const double error_s = std::round((jitter_s(random) + drift * interval_s * stamp) * 1e6) / 1e6;
          const double gap_s = stamp % 1000 == 0 ? 1e-3 : 0;
          const auto lost =
              check.lost_samples(error_s - std::exchange(last_error_s, error_s) + gap_s, interval_s, rate_hz);
          ASSERT_NEAR(lost / rate_hz, gap_s, gap_s / 5) << rate_hz << ' ' << interval_s << ' ' << stamp;
        }
      }
    }
  }
}

TEST(StampCheck, ARadiosOwnClockShowsAShortLossAfterHours) {
  StampCheck check;
  for (int overflow = 0; overflow < 4; ++overflow) EXPECT_EQ(check.lost_samples(1e-3, 7200, 25e6), 25'000);
  EXPECT_EQ(check.lost_samples(40e-9, 7200, 25e6), 1);
}

TEST_F(GnuRadioFraming, AWrongRateIsRefusedUntilItIsPutRight) {
  const auto names_both = AllOf(HasSubstr("rx_rate tag is 2000000"), HasSubstr("input.sample_rate_hz is 1000000"));
  EXPECT_THAT(decode({gr_message(0, 10, {gr_tag(0, "rx_rate", pmt_real(2e6))})}), names_both);
  EXPECT_THAT(decode({gr_message(10, 10)}), names_both);
  EXPECT_EQ(decode({gr_message(20, 10, {gr_tag(20, "rx_rate", pmt_real(1e6 + 0.01))})}), "20+10@7;");
}

TEST_F(GnuRadioFraming, VectorsCountAsTheirSamples) {
  input.samples_per_item = 4;
  EXPECT_EQ(decode({gr_message(10, 12, {gr_tag(11, "rx_freq", pmt_real(9))})}), "40+4@7;44+8@9;");
  EXPECT_THAT(decode({gr_message(13, 6)}), HasSubstr("input.samples_per_item = 4"));
}

TEST_F(GnuRadioFraming, UndeclaredVectorsAreNamed) {
  decode({gr_message(0, 64)});
  EXPECT_THAT(decode({gr_message(2, 32)}), HasSubstr("set input.samples_per_item = 32"));
  EXPECT_THAT(decode({gr_message(3, 32)}), HasSubstr("set input.samples_per_item = 32"));
}

TEST_F(GnuRadioFraming, ALongDictionaryIsNotDeep) {
  std::string chain;
  for (int i = 0; i < 1000; ++i) chain += "\x09\x07\x01\x06";
  EXPECT_EQ(decode({gr_message(0, 3, {gr_tag(0, "mine", chain + "\x06")})}), "0+3@7;");
}

TEST_F(GnuRadioFraming, EveryTruncationOfAHeaderIsRejected) {
  const std::string array = "\x0a\x08" + big_end(2, 4) + "\x01\0"s + std::string(8, 'a');
  const std::string whole = gr_message(0, 0, {gr_tag(0, "rx_time", pmt_time(1, 0)), gr_tag(0, "mine", array)});
  for (std::size_t size = kTagHeaderStart.size(); size < whole.size(); ++size) {
    EXPECT_THAT(decode({whole.substr(0, size)}), HasSubstr("cut short"));
  }
  EXPECT_EQ(decode({whole}), "");
}

TEST_F(GnuRadioFraming, RejectionsNameTheCause) {
  const auto with = [](const std::string& key, const std::string& value) {
    return gr_message(0, 1, {gr_tag(0, key, value)});
  };
  const std::vector<std::array<std::string, 2>> cases{
      {std::string(80, 's'), "turn the sink's pass_tags on"},
      {std::string(kTagHeaderStart) + little_end(0) + little_end(~0ULL), "the limit is 65536"},
      {gr_message(~0ULL, 1), "past the last index"},
      {gr_message(kMaxIndex, 1), "past the last index"},
      {gr_message(5, 1, {gr_tag(4, "rx_freq", pmt_real(1))}), "tag at item 4"},
      {gr_message(0, 1) + "x", "whole number"},
      {with("mine", std::string(100'000, '\x07')), "nests deeper"},
      {with("mine", "\x08" + big_end(1 << 30, 4) + std::string(kMaxTagHeaderBytes, '\x06')), "more than the limit"},
      {with("mine", "\x0e"), "unknown type 0x0e"},
      {with("mine", "\x0a\x0c"), "unknown type 0x0c"},
      {with("rx_freq", pmt_real(std::numeric_limits<double>::infinity())), "finite number"},
      {with("rx_time", pmt_real(1)), "not a tuple"},
      {with("rx_time", pmt_time(~0ULL, 0)), "not a tuple"}};
  for (const auto& [message, cause] : cases) EXPECT_THAT(decode({message}), HasSubstr(cause));
  EXPECT_THAT(decode({"{}", "ssssssss"}), HasSubstr(R"(input.framing = "native")"));
}

TEST_F(GnuRadioFraming, ANamedTopicMustMatchExactly) {
  input.topic = "iq";
  EXPECT_EQ(decode({"iq", gr_message(0, 1)}), "0+1@7;");
  EXPECT_THAT(decode({"iq2", gr_message(1, 1)}), HasSubstr("input.topic"));
}

TEST_F(GnuRadioFraming, AKeyWithoutTagsIsNativeFramingFromAPublisher) {
  input.framing = InputSettings::Framing::native;
  input.socket = InputSettings::Socket::sub;
  EXPECT_EQ(decode({"iq", "ssssssss"}), "-1+1@-1;");
  EXPECT_EQ(decode({"iq", R"({"index": 4})", "ssssssss"}), "4+1@-1;");
  EXPECT_THAT(decode({R"({"index": 4)", "ssssssss"}), HasSubstr("not JSON"));
}

}  // namespace
}  // namespace dechirp
