#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "config/configuration.hpp"
#include "daemon/http/access.hpp"
#include "daemon/http/live_site.hpp"
#include "dechirp/error.hpp"
#include "searches/kinds.hpp"

namespace dechirp::http {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::ThrowsMessage;

Settings settings_with(const std::string& tables) {
  return Configuration("[input]\nformat = \"ci8\"\nsample_rate_hz = 1e6\n" + tables, "site.toml", {})
      .settings(search_kinds());
}

TEST(HttpSettings, AreOffWithoutTheTableAndOnLoopbackWithIt) {
  EXPECT_FALSE(settings_with("").http);
  EXPECT_EQ(settings_with("[http]").http.value_or(HttpSettings{{"off"}}).listen.text(), "127.0.0.1:5552");
  EXPECT_EQ(settings_with("[http]\nlisten = '[::1]:0'").http, (HttpSettings{{"::1", 0}}));
  EXPECT_EQ(settings_with("[http]\nlisten = '0.0.0.0:80'\nallow_unauthenticated = true\n"
                          "allowed_hosts = ['Radio.example']\nmax_clients = 3")
                .http,
            (HttpSettings{{"0.0.0.0", 80}, {"radio.example"}, 3}));
}

TEST(HttpSettings, NameTheRemedyForABadValue) {
  for (const auto& [line, remedy] : std::vector<std::pair<std::string, std::string>>{
           {"listen = '0.0.0.0:5552'", "http.allow_unauthenticated = true"},
           {"listen = '[::]:5552'", "http.allow_unauthenticated = true"},
           {"listen = '127.example.org:5552'", "127.0.0.1:5552"},
           {"listen = 'http://127.0.0.1:5552'", "127.0.0.1:5552"},
           {"listen = '127.0.0.1'", "127.0.0.1:5552"},
           {"listen = '127.0.0.1:65536'", "127.0.0.1:5552"},
           {"allowed_hosts = ['*.example']", "wildcard"},
           {"allowed_hosts = ['a.example:80']", "port"},
           {"max_client = 2", "max_clients"}}) {
    const std::string table = "[http]\n" + line;
    EXPECT_THAT([&] { settings_with(table); }, ThrowsMessage<InputError>(HasSubstr(remedy))) << line;
  }
}

TEST(Access, AdmitsOnlyItsOwnNamesAndPages) {
  const auto status = [](const Request& request) {
    return refusal(request, {.allowed_hosts = {"radio.example"}}).value_or(Response{}).status;
  };
  for (const char* host : {"127.0.0.1:5552", "LOCALHOST:8000", "[::1]:1", "radio.example", "radio.example:443"}) {
    EXPECT_EQ(status({.host = host}), 200) << host;
  }
  for (const char* host : {"other.example", "localhost.other.example", "127.0.0.1.other.example", "a@localhost", ""}) {
    EXPECT_EQ(status({.host = host}), 403) << host;
  }
  for (const char* origin : {"http://localhost:5552", "https://radio.example"}) {
    EXPECT_EQ(status({.host = "localhost:5552", .origin = origin}), 200) << origin;
  }
  for (const char* origin : {"http://other.example", "http://localhost:8000", "http://192.0.2.1:5552", "null", ""}) {
    EXPECT_EQ(status({.host = "localhost:5552", .origin = origin}), 403) << origin;
  }
  EXPECT_EQ(status({.target = "/", .fetch_site = "cross-site"}), 200);
  EXPECT_EQ(status({.target = "/stream?", .fetch_site = "cross-site"}), 403);
  EXPECT_EQ(status({.method = "POST"}), 405);
}

PowerArray spectrum_at(std::int64_t index, std::int64_t step, const std::vector<float>& power) {
  return {"", 0, index, {}, {}, FrequencyAxis{1000, 2, step}, power, 5'000'000'000 + index * 1000, 1e6};
}

TEST(WaterfallReducer, KeepsAPeakOfOneBinAtItsFrequency) {
  std::vector<float> power(25'001, 1);
  power[12'345] = 900;
  power[12'346] = NAN;
  power.back() = 70;
  const WaterfallRow row = WaterfallReducer().add(spectrum_at(25'000, 50'000, power)).value_or(WaterfallRow{});
  ASSERT_THAT(row.power, testing::SizeIs(testing::AllOf(testing::Gt(500), testing::Le(kMaxWaterfallBins))));
  const auto peak = std::ranges::max_element(row.power);
  EXPECT_EQ(*peak, 900);
  EXPECT_NEAR(row.first_frequency_hz + (peak - row.power.begin()) * row.bin_hz, 1000 + 2 * 12'345, row.bin_hz / 2);
  EXPECT_EQ(row.power.back(), 70);
}

TEST(WaterfallReducer, MergesRapidSpectraAndKeepsABriefPeak) {
  WaterfallReducer reducer;
  std::vector<WaterfallRow> rows;
  for (std::int64_t i = 0; i < 60; ++i) {
    if (auto row = reducer.add(spectrum_at(i * 1000 + 500, 1000, {1, i == 25 ? 8.0F : 2.0F}))) rows.push_back(*row);
  }
  ASSERT_EQ(rows.size(), 3);
  EXPECT_THAT(rows[1].power, testing::ElementsAre(1, 8));
  EXPECT_THAT(rows[2].power, testing::ElementsAre(1, 2));
  EXPECT_EQ(rows[1].time_s, 0.02);
  EXPECT_EQ(rows[1].duration_s, 0.02);
  EXPECT_EQ(rows[1].time_ns, 5'020'000'000);
}

/// Takes nothing until it is read.
class FakePage final : public Stream {
 public:
  void send(std::string_view text) override { backlog_ += text; }
  [[nodiscard]] std::size_t backlog_bytes() const override { return backlog_.size(); }

  /// Empties the backlog, and returns the messages of one name.
  std::vector<json> read(const std::string& name) {
    const std::string text = std::exchange(backlog_, {});
    const std::string start = "event: " + name + "\ndata: ";
    std::vector<json> messages;
    for (std::size_t at = text.find(start); at != std::string::npos; at = text.find(start, at)) {
      at += start.size();
      messages.push_back(json::parse(text.substr(at, text.find('\n', at) - at)));
    }
    return messages;
  }

 private:
  std::string backlog_;
};

class LiveSiteTest : public testing::Test {
 protected:
  LiveSiteTest() { site_.add(page_); }

  std::shared_ptr<FakePage> open_page() {
    auto page = std::make_shared<FakePage>();
    EXPECT_TRUE(site_.respond({.target = "/stream"}).endless);
    site_.open(page);
    return page;
  }
  void detect(int count) {
    for (int i = 0; i < count; ++i)
      inbox_.detections.put({"chirps", find_kind("drift"), 0, detections_++, 0, {}, 20, -30, 1, {0.0, 0.0}});
    site_.tick();
  }
  void report(Status status, std::chrono::seconds age = {}) {
    status.streams.push_back(status);
    status.streams.front().name = "input";
    site_.report({status, std::chrono::steady_clock::now() - age});
  }
  Response get(std::string_view target) { return site_.respond({.target = target}); }

  std::shared_ptr<StreamPage> page_ = std::make_shared<StreamPage>(settings_with("[http]"));
  Inbox& inbox_ = page_->inbox();
  LiveSite site_{{.max_clients = 2}};
  std::int64_t detections_ = 0;
};

TEST_F(LiveSiteTest, HealthFailsBeforeTheFirstStatusWhenStuckAndWhenStatusesStop) {
  EXPECT_THAT(get("/healthz").body, HasSubstr("starting"));
  EXPECT_EQ(get("/status").status, 503);

  Status status;
  status.input_silent = status.on_fallback = true;
  report(status);
  EXPECT_EQ(get("/healthz").status, 200);

  report(status, 2 * kMaxStatusAge);
  EXPECT_EQ(get("/healthz").status, 503);
  EXPECT_THAT(get("/healthz").body, HasSubstr("unresponsive"));
  EXPECT_THAT(get("/metrics").body, HasSubstr("\ndechirp_healthy 0\n"));
  EXPECT_EQ(json::parse(get("/status").body)["healthy"], false);

  status.healthy = false;
  report(status);
  EXPECT_EQ(get("/healthz").status, 503);
  EXPECT_THAT(get("/healthz").body, HasSubstr("stuck"));
}

TEST_F(LiveSiteTest, ADevicesNameStaysInsideItsLabel) {
  Status status;
  status.device = "a\"} 1\nb\\\xff";
  report(status);
  EXPECT_THAT(get("/metrics").body, HasSubstr(R"(device="a\"} 1?b\\?"} 1)"));
}

TEST_F(LiveSiteTest, AStalledPageIsBoundedHarmsNoOtherAndLearnsWhatItMissed) {
  const auto stalled = open_page();
  const auto keen = open_page();
  std::size_t seen = 0;
  for (int turn = 0; turn < 10; ++turn) {
    detect(1000);
    seen += keen->read("detection").size();
  }
  EXPECT_EQ(seen, 10'000);
  EXPECT_LT(stalled->backlog_bytes(), kMaxPageBacklogBytes + 1000);
  EXPECT_LT(stalled->read("detection").size(), 10'000);
  detect(1);
  EXPECT_EQ(stalled->read("detection").at(0)["seq"], 10'000);
}

TEST_F(LiveSiteTest, SpectraGiveWayToDetections) {
  const auto page = open_page();
  for (int i = 0; i < 200; ++i) inbox_.rows.put({.power = std::vector<float>(1024, INFINITY)});
  detect(10);
  EXPECT_LT(page->backlog_bytes(), 2 * kMaxSpectrumBacklogBytes);
  EXPECT_EQ(page->read("detection").size(), 10);
}

TEST_F(LiveSiteTest, ANewPageGetsTheLatestDetectionsEvenAfterAFlood) {
  detect(3);
  detect(10'000);
  const std::vector<json> shown = open_page()->read("detection");
  ASSERT_EQ(shown.size(), 500);
  EXPECT_EQ(shown.back()["index"], 10'002);
  EXPECT_EQ(shown.back()["seq"], 10'002);
}

TEST_F(LiveSiteTest, ANewPageGetsTheLastReportOfEachSignal) {
  inbox_.signals.put({.search = "chirps", .id = 0});
  for (int i = 1; i <= 1000; ++i) inbox_.signals.put({.search = "chirps", .id = 1, .open = true, .detections = i});
  const std::vector<json> shown = open_page()->read("earlier_signal");
  ASSERT_EQ(shown.size(), 2);
  EXPECT_EQ(shown.front()["detections"], 1000);
}

TEST_F(LiveSiteTest, PicturesWaitWhileTheSearchesAreBehind) {
  constexpr std::string_view kTarget = "/picture?epoch=0&first=0&end=99&low_hz=0&high_hz=1e5&columns=9&rows=9";
  Status status;
  status.load.headroom = 0.9;
  report(status);
  EXPECT_TRUE(get(kTarget).later);
  status.samples_pending = 500'000;
  report(status);
  EXPECT_EQ(get(kTarget).status, 503);
}

TEST_F(LiveSiteTest, PagesAreLimitedAndLockNothingElseOut) {
  report({});
  auto pages = std::vector{open_page(), open_page()};
  EXPECT_THAT(get("/stream").body, HasSubstr("http.max_clients"));
  for (const char* target : {"/", "/metrics", "/healthz", "/status"}) EXPECT_EQ(get(target).status, 200) << target;
  EXPECT_TRUE(inbox_.page_open);
  pages.clear();
  EXPECT_TRUE(get("/stream").endless);
  EXPECT_FALSE(inbox_.page_open);
}

}  // namespace
}  // namespace dechirp::http
