#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "bench/benchmarks.hpp"
#include "bench/live_service.hpp"
#include "cli/noise_loop.hpp"
#include "config/configuration.hpp"
#include "dechirp/error.hpp"
#include "pipeline/latency.hpp"
#include "pipeline/planning/frame_cursor.hpp"
#include "searches/kinds.hpp"
#include "signal/gps_code.hpp"

namespace dechirp::bench {
namespace {

using Seconds = std::chrono::duration<double>;

enum class Pace { paced, flat_out, idle };

struct BenchStream {
  std::string_view name;
  Pace pace;
  double sample_rate_hz;
  std::string_view search;
};

/// The drift grids have the default step.
constexpr std::string_view kDrift1024 =
    "kind = 'drift'\nfft_length = 4096\nhop = 4096\nrate_hz_per_s = { min = -1.024e9, max = 1.022e9 }";
constexpr std::array kStreams{
    BenchStream{"latency", Pace::paced, 4.096e6, kDrift1024},
    BenchStream{"wideband", Pace::paced, 102.4e6,
                "kind = 'drift'\nfft_length = 4096\nhop = 4096\nrate_hz_per_s = { min = -1.28e12, max = 1.27875e12 }"},
    BenchStream{"fast", Pace::paced, 500e6,
                "kind = 'drift'\nfft_length = 4096\nhop = 4096\nrate_hz_per_s = { min = -3.0517e13, max = 3.0487e13 }"},
    BenchStream{"astropulse", Pace::paced, 2.5e6,
                "kind = 'dispersion'\ndm = { min = -830, max = 830 }\nmax_width = 512"},
    BenchStream{"gps", Pace::paced, 4e6,
                "kind = 'replica'\nreplicas = ['gps-l1ca:1-32']\ndoppler_hz = { min = -5000, max = 5000, step = 250 }"},
    BenchStream{"flat-out", Pace::flat_out, 102.4e6,
                "kind = 'drift'\nfft_length = 4096\nhop = 4096\nrate_hz_per_s = [0]"},
    BenchStream{"idle", Pace::idle, 4.096e6, kDrift1024}};

/// One block in this many holds a signal: few enough to leave the 99th percentile that of noise.
constexpr std::int64_t kPlantedEvery = 200;
constexpr std::int64_t kPlantedAt = 20;
constexpr double kMarkerSnr = 100;

std::string configuration_of(const BenchStream& stream) {
  return fmt::format(
      "[input]\nformat = 'ci16_le'\nsample_rate_hz = {}\ncenter_frequency_hz = 1420e6\non_overload = '{}'\n"
      "[[search]]\nname = 'bench'\n{}\n",
      stream.sample_rate_hz, stream.pace == Pace::flat_out ? "wait" : "drop", stream.search);
}

/// Blocks of a millisecond, all rendered beforehand.
class Blocks {
 public:
  Blocks(const InputSettings& input, const SearchPlan& plan)
      : samples_(std::max(std::llround(input.sample_rate_hz / 1000), 1LL)), noise_(input, {}, (1 << 20) + 1, samples_) {
    std::vector<Iq> block(samples_ * input.channels);
    unpack(input.format, noise_.block(0, samples_), block);
    plant(plan, block);
    planted_.resize(samples_ * input.sample_bytes());
    pack(input.format, block, planted_);
  }

  [[nodiscard]] std::int64_t samples() const { return samples_; }
  [[nodiscard]] static bool is_planted(std::int64_t number) { return number % kPlantedEvery == kPlantedAt; }
  [[nodiscard]] Block block(std::int64_t number) const {
    return {.samples = is_planted(number) ? planted_ : noise_.block(number * samples_, samples_),
            .index = number * samples_};
  }

 private:
  /// An impulse, a frame of a tone, or a period of a GPS code.
  static void plant(const SearchPlan& plan, std::span<Iq> block) {
    const bool is_pulse = plan.settings.kind->name == "dispersion";
    const bool is_code = plan.settings.kind->name == "replica";
    const std::size_t length = is_pulse ? 1 : std::min<std::size_t>(plan.bank.length, block.size());
    const double amplitude = kWireNoiseRms * std::sqrt(kMarkerSnr / static_cast<double>(length));
    const auto chips = gps_ca_code(1);
    for (std::size_t i = 0; i < length; ++i) {
      const bool negative = is_code ? chips.at(i * kGpsChips / length) != 0 : i % 8 >= 4;
      block[block.size() - length + i] += static_cast<float>(negative ? -amplitude : amplitude);
    }
  }

  std::int64_t samples_;
  NoiseLoop noise_;
  std::vector<std::byte> planted_;
};

/// From sending the block that completes a planted signal's frame, to the arrival of its first detection.
Json sender_to_subscriber(const std::vector<LiveService::Sighting>& sightings,
                          const std::vector<Clock::time_point>& sent, const SearchPlan& plan,
                          std::int64_t block_samples) {
  const FrameCursor cursor(plan, 1);
  LatencyHistogram latency;
  std::int64_t count = 0;
  std::int64_t last_block = -1;
  for (const auto& [index, time] : sightings) {
    const std::int64_t block = index / block_samples;
    const std::int64_t completing = (cursor.frame_end(index / plan.decimation() / plan.bank.hop) - 1) / block_samples;
    if (!Blocks::is_planted(block) || completing >= std::ssize(sent) || std::exchange(last_block, block) == block)
      continue;
    latency.add(time - sent[completing]);
    ++count;
  }
  if (count == 0) return {{"count", 0}};
  const LatencySummary summary = latency.summary();
  return {{"count", count}, {"p50", summary.p50}, {"p99", summary.p99}, {"max", summary.max}};
}

nlohmann::json wait_for_samples(LiveService& service, const char* key, std::int64_t samples) {
  return service.wait_for_status([&](const nlohmann::json& status) { return status[key] == samples; });
}

/// One stream through one service. It adds what it finds to a row.
class Run {
 public:
  Run(const BenchStream& stream, const std::vector<std::string>& overrides, double seconds)
      : settings_(Configuration(configuration_of(stream), "bench.toml", overrides).settings(search_kinds())),
        plan_(plan_searches(settings_).front()),
        blocks_(settings_.input, plan_),
        service_(configuration_of(stream), overrides),
        pusher_(service_.input_endpoint(), settings_.input),
        seconds_(seconds),
        row_{{"stream", stream.name}, {"trials", plan_.bank.trial_count()}, {"seconds", seconds}},
        cpu_at_start_s_(service_.cpu_seconds()) {}

  Json paced() {
    std::vector<Clock::time_point> sent(std::llround(seconds_.count() * 1000));
    for (std::int64_t number = 0; number < std::ssize(sent); ++number) {
      std::this_thread::sleep_until(start_ + std::chrono::milliseconds(number));
      sent[number] = Clock::now();
      pusher_.send(blocks_.block(number));
    }
    note_load();
    const nlohmann::json status = wait_for_samples(service_, "samples_received", std::ssize(sent) * blocks_.samples());
    row_["sender_to_subscriber_us"] = sender_to_subscriber(service_.sightings(), sent, plan_, blocks_.samples());
    return finish(status);
  }

  Json flat_out() {
    double samples = 0;
    const auto send = [&](BlockPusher& pusher) {
      std::int64_t number = 0;
      for (const auto end = Clock::now() + seconds_; Clock::now() < end;) pusher.send(blocks_.block(number++));
      pusher.send({.end = true});
      samples = static_cast<double>(number * blocks_.samples());
    };
    send(pusher_);
    note_load();
    const nlohmann::json status = wait_for_samples(service_, "samples_processed", std::llround(samples));
    const double rate = samples / Seconds(Clock::now() - start_).count();
    const double bare_s = time_bare_receiver(settings_.input, send);
    row_.update({{"samples_per_s", rate},
                 {"bare_samples_per_s", samples / bare_s},
                 {"share_of_bare", rate * bare_s / samples}});
    return finish(status);
  }

  Json idle() {
    std::this_thread::sleep_for(seconds_);
    return finish(note_load());
  }

 private:
  /// While the stream still runs.
  nlohmann::json note_load() {
    row_["cpu_percent"] = 100 * (service_.cpu_seconds() - cpu_at_start_s_) / Seconds(Clock::now() - start_).count();
    nlohmann::json status = service_.wait_for_status([](const nlohmann::json&) { return true; });
    for (const char* key : {"device_busy_fraction", "headroom"}) row_[key] = status[key];
    return status;
  }

  Json finish(const nlohmann::json& status) {
    for (const char* key :
         {"backend", "device", "samples_received", "samples_dropped", "samples_pending", "latency_us", "stages_us"}) {
      row_[key] = status[key];
    }
    if (status.contains("compare")) row_["compare"] = status["compare"];
    row_["buffers_mb"] = status["buffer_bytes"].get<double>() / 1e6;
    if (const auto peak = service_.peak_memory_mb()) row_["peak_memory_mb"] = *peak;
    return row_;
  }

  Settings settings_;
  SearchPlan plan_;
  Blocks blocks_;
  LiveService service_;
  BlockPusher pusher_;
  Seconds seconds_;
  Json row_;
  double cpu_at_start_s_;
  Clock::time_point start_ = Clock::now();
};

void show_stages(Report& report, const std::vector<Json>& rows) {
  std::vector<Column> columns{{"stream", "/stream", 0, 10}};
  for (const std::string stage : kStageNames) columns.push_back({stage, "/stages_us/" + stage + "/p50", 0, 8});
  report.show_table("The median of each stage, in microseconds", columns, rows);
}

}  // namespace

void real_time(Report& report, const std::vector<std::string>& streams, const std::vector<std::string>& overrides,
               double seconds) {
  for (const std::string& name : streams) {
    if (std::ranges::find(kStreams, name, &BenchStream::name) == kStreams.end()) {
      throw InputError(fmt::format(
          "--stream is \"{}\", but must be latency, wideband, fast, astropulse, gps, flat-out or idle.", name));
    }
  }
  report.begin_table("real_time",
                     "Through dechirpd's sockets; latencies in microseconds, the service's own and end to end",
                     {{"stream", "/stream", 0, 10},
                      {"trials", "/trials"},
                      {"dropped", "/samples_dropped", 0, 9},
                      {"own p50", "/latency_us/p50"},
                      {"own p99", "/latency_us/p99"},
                      {"own max", "/latency_us/max"},
                      {"end p50", "/sender_to_subscriber_us/p50"},
                      {"end max", "/sender_to_subscriber_us/max"},
                      {"busy", "/device_busy_fraction", 2},
                      {"headroom", "/headroom", 2},
                      {"CPU %", "/cpu_percent", 1},
                      {"peak MB", "/peak_memory_mb"},
                      {"buffers MB", "/buffers_mb"}});
  std::vector<Json> rows;
  for (const BenchStream& stream : kStreams) {
    if (!streams.empty() && std::ranges::count(streams, stream.name) == 0) continue;
    Run run(stream, overrides, seconds);
    const Json row = stream.pace == Pace::paced ? run.paced() : stream.pace == Pace::idle ? run.idle() : run.flat_out();
    report.add_row(row);
    report.note(fmt::format("{}: {}", row["backend"].get<std::string>(), row["device"].get<std::string>()));
    if (stream.pace == Pace::flat_out) {
      report.note(fmt::format("flat-out: {:.1f} MS/s, {:.0f}% of the {:.1f} MS/s that a bare receiver took",
                              row["samples_per_s"].get<double>() / 1e6, 100 * row["share_of_bare"].get<double>(),
                              row["bare_samples_per_s"].get<double>() / 1e6));
    }
    if (stream.pace != Pace::idle) rows.push_back(row);
  }
  if (!rows.empty()) show_stages(report, rows);
}

}  // namespace dechirp::bench
