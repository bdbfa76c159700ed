#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "cli/status_summary.hpp"
#include "daemon/http/metrics.hpp"
#include "library/offline.hpp"
#include "signal/json.hpp"

namespace dechirp {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

Status spoiled() {
  Status status;
  status.searches = {{.name = "pulses",
                      .excised_fraction = 0.125,
                      .sensitivity_loss_db = 2.5,
                      .vetoed = {{"burst", 1200}, {"narrowband", 3}}},
                     {.name = "clean"}};
  return status;
}

std::string summary_of(json status) {
  status["service"] = {{"sample_rate_hz", 1e6}};
  return summarise_status(status.dump());
}

TEST(Interference, IsInTheStatusItsSummaryAndTheMetrics) {
  const Status status = spoiled();
  const json object = json::parse(to_json(status, 0));
  EXPECT_EQ(object["searches"][0]["vetoed"], (json{{"burst", 1200}, {"narrowband", 3}}));
  EXPECT_EQ(object["searches"][1]["vetoed"], json::object());
  EXPECT_THAT(summary_of(object), ContainsRegex("pulses .* 12.5% +2.5 dB  1,200 burst, 3 narrowband\n"));

  const std::string metrics = http::metrics_text({}, &status);
  EXPECT_THAT(metrics, HasSubstr("dechirp_excised_ratio{search=\"pulses\"} 0.125\n"));
  EXPECT_THAT(metrics, HasSubstr("dechirp_sensitivity_loss_db{search=\"pulses\"} 2.5\n"));
  EXPECT_THAT(metrics, HasSubstr("dechirp_vetoed_total{search=\"pulses\",reason=\"burst\"} 1200\n"));
}

TEST(Interference, IsNotMissedInAnOlderServicesStatus) {
  json object = json::parse(to_json(spoiled(), 0));
  for (const char* key : {"vetoed", "excised_fraction", "sensitivity_loss_db"}) object["searches"][0].erase(key);
  EXPECT_THAT(summary_of(object), ContainsRegex("pulses .* 0.0 dB  none\n"));
}

TEST(Interference, EndsASearchWithALineIfItVetoedOrCostOverADecibel) {
  EXPECT_EQ(describe_interference(spoiled().searches[0]),
            "search \"pulses\": vetoed as interference: 1200 burst, 3 narrowband (keep_vetoed = true shows them); "
            "interference cost 2.5 dB of sensitivity, with 12.5% excised");
  EXPECT_THAT(describe_interference({.name = "s", .sensitivity_loss_db = 1.1}), HasSubstr("\"s\": interference cost"));
  EXPECT_EQ(describe_interference({.name = "s", .excised_fraction = 0.1, .sensitivity_loss_db = 0.9}), "");
}

TEST(Rejections, AreExplainedInTheSummaryForEachStreamThatHasAny) {
  const auto summary = [](const Status& status) { return summary_of(json::parse(to_json(status, 0))); };
  Status stream;
  EXPECT_THAT(summary(stream), testing::Not(HasSubstr("Rejected")));
  stream.messages_rejected = 1200;
  stream.last_rejection = {.sender = "10.0.0.7:5000", .cause = "it is ci8.\nSend ci16_le"};
  EXPECT_THAT(summary(stream),
              HasSubstr("\nRejected messages\n  1,200, the last from 10.0.0.7:5000: it is ci8. Send ci16_le\n"));

  stream.name = "south";
  stream.last_rejection = {.sender = "", .cause = "it is ci8"};
  Status service = stream;
  service.streams = {Status{}, stream};
  EXPECT_THAT(summary(service), HasSubstr("\nRejected messages\n  south: 1,200, the last: it is ci8\n"));
}

TEST(Packets, AreCountedForEachStreamThatHasThemInTheSummaryAndTheMetrics) {
  Status status;
  status.packets = {.received = 1'234'587, .lost = 5, .kernel_dropped = 2};
  status.streams.resize(3);
  status.streams[0].name = "north";
  status.streams[0].packets = {.received = 1'234'567, .lost = 5};
  status.streams[1].name = "zeromq";
  status.streams[2].name = "south";
  status.streams[2].packets = {.received = 20, .kernel_dropped = 2};
  EXPECT_THAT(summary_of(json::parse(to_json(status, 0))), HasSubstr(R"(
Packets    received  lost  reordered  late  repeated  malformed  invalid  context  ignored  refused  kernel_dropped
  north   1,234,567     5          0     0         0          0        0        0        0        0               0
  south          20     0          0     0         0          0        0        0        0        0               2
  in all  1,234,587     5          0     0         0          0        0        0        0        0               2
)"));

  const std::string metrics = http::metrics_text({}, &status);
  EXPECT_THAT(metrics, HasSubstr("dechirp_packets_lost_total 5\n"));
  EXPECT_THAT(metrics, HasSubstr("dechirp_stream_packets_lost_total{stream=\"north\"} 5\n"
                                 "dechirp_stream_packets_lost_total{stream=\"south\"} 0\n#"));
}

}  // namespace
}  // namespace dechirp
