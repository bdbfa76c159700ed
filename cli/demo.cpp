#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <future>

#include "cli/child_service.hpp"
#include "cli/commands.hpp"
#include "cli/demo_port.hpp"
#include "cli/playback.hpp"
#include "cli/result_table.hpp"
#include "cli/simulated_radio.hpp"
#include "config/configuration.hpp"
#include "dechirp/error.hpp"
#include "io/zmq/topics.hpp"
#include "program/stop_signal.hpp"
#include "searches/kinds.hpp"

namespace dechirp {
namespace {

struct DemoOptions {
  std::uint32_t duration_s = 6;
  bool forever = false;
  std::vector<std::string> overrides;
};

constexpr double kRateHz = 1.024e6;
constexpr double kCenterHz = 1420e6;
constexpr std::uint32_t kFrameLength = 2048;

/// About 150 trials at 1 MS/s, which is a fraction of one core. A slower machine falls behind and loses nothing.
std::string configuration(std::uint16_t http_port) {
  return fmt::format(R"([input]
format = "ci16_le"
sample_rate_hz = {0}
center_frequency_hz = {1}
on_overload = "wait"

[output]
spectrum_length = 512
spectrum_interval_s = 0.025

[http]
listen = "127.0.0.1:{3}"

[[search]]
name = "chirps"
kind = "drift"
fft_length = {2}
hop = {2}
rate_hz_per_s = {{ min = -2e7, max = 2e7 }}
threshold_db = 15

[[search]]
name = "pulses"
kind = "dispersion"
dm = {{ min = 45, max = 65 }}
max_width = 8
threshold_db = 15
)",
                     kRateHz, kCenterHz, kFrameLength, http_port);
}

/// A run that is left to be watched has more variety.
SimulationOptions programme(const DemoOptions& options) {
  SimulationOptions signals{.chirp_rates_hz_per_s = {1.2e7, -7.3e6},
                            .pulse_dms = {56.7},
                            .chirp_length = kFrameLength,
                            .snr_db = 23,
                            .duration_s = options.duration_s};
  if (options.forever) {
    signals.chirp_rates_hz_per_s = {1.2e7, -7.3e6, 3.1e6, 1.7e7, -1.5e7};
    signals.pulse_dms = {56.7, 48.2};
    signals.period_s = 3;
    signals.duration_s.reset();
  }
  return signals;
}

/// A planted signal, and how near a detection must come to count as it.
struct Plant {
  std::string description;
  double index = 0;
  double index_tolerance = 0;
  /// The detection's field that holds the trial's value.
  std::string key;
  double value = 0;
  double value_tolerance = 0;
  bool found = false;

  [[nodiscard]] bool explains(const nlohmann::json& detection) const {
    return detection.contains(key) && std::abs(detection.value(key, 0.0) - value) <= value_tolerance &&
           std::abs(detection.value("index", 0.0) - index) <= index_tolerance;
  }
};

std::vector<Plant> list_plants(const Scene& scene) {
  constexpr double kRateStep = 2 * (kRateHz / kFrameLength) * (kRateHz / kFrameLength);
  std::vector<Plant> plants;
  for (const PlantedChirp& chirp : scene.chirps) {
    const std::int64_t centre = chirp.start + chirp.length / 2;
    plants.push_back({fmt::format("{:+.5g} Hz/s at sample {}", chirp.rate_hz_per_s, centre),
                      static_cast<double>(centre), kFrameLength / 2.0, "rate_hz_per_s", chirp.rate_hz_per_s,
                      2 * kRateStep});
  }
  for (const PlantedPulse& pulse : scene.pulses) {
    plants.push_back({fmt::format("DM {} at sample {}", pulse.dm, pulse.index), pulse.index, 4, "dm", pulse.dm, 2});
  }
  return plants;
}

void show(const Result& detection, std::vector<Plant>& plants) {
  const auto plant = std::find_if(plants.begin(), plants.end(),
                                  [&](const Plant& each) { return !each.found && each.explains(detection.object); });
  if (plant != plants.end()) plant->found = true;
  fmt::print("{:<94}{}\n", table_row(detection), plant != plants.end() ? plant->description : "nothing");
  flush_stdout();
}

/// For a radio that never stops, whose signals cannot all be listed.
std::vector<Plant> plants_near(const SimulatedRadio& radio, const Result& detection) {
  const auto index = detection.object.value("index", std::int64_t{0});
  return list_plants(radio.planted(index - kFrameLength, index + kFrameLength));
}

void introduce(const DemoOptions& options, const std::string& toml, const nlohmann::json& status) {
  fmt::print("\nA simulated radio at {} MHz sends {}noise, chirps and dispersed pulses to dechirpd on {}.\n",
             kCenterHz / 1e6, options.forever ? "" : fmt::format("{} s of ", options.duration_s),
             status.value("device", ""));
  const Settings settings = Configuration(toml, "demo.toml", options.overrides).settings(search_kinds());
  fmt::print("Live page: http://{}/  ({})\n\n", settings.http.value_or(HttpSettings{}).listen.text(),
             options.forever ? "Ctrl-C ends the demo" : "--forever keeps the demo running");
  fmt::print("{:<94}planted\n", table_heading());
  flush_stdout();
}

int summarise(const std::vector<Plant>& plants, const nlohmann::json& status) {
  std::size_t found = 0;
  for (const Plant& plant : plants) {
    found += plant.found ? 1 : 0;
    if (!plant.found) fmt::print("Missed: {}\n", plant.description);
  }
  fmt::print("\nFound {} of {} planted signals in {} samples, with {} dropped. Median latency was {:.0f} us.\n", found,
             plants.size(), status.value("samples_received", 0L), status.value("samples_dropped", 0L),
             status.at("latency_us").value("p50", 0.0));
  flush_stdout();
  return found == plants.size() ? kExitDone : kExitFailed;
}

/// Plays a radio on a thread of its own, which stops when this goes out of scope.
class Broadcast {
 public:
  Broadcast(Source& radio, const std::string& endpoint)
      : done_(std::async(std::launch::async, [&radio, endpoint, this] { play(radio, {endpoint}, 1, stop_); })) {}
  ~Broadcast() { stop_ = true; }
  Broadcast(const Broadcast&) = delete;
  Broadcast& operator=(const Broadcast&) = delete;

  void rethrow_failure() {
    if (done_.valid() && done_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) done_.get();
  }

 private:
  std::atomic<bool> stop_ = false;
  std::future<void> done_;
};

int run_demo(const DemoOptions& options) {
  if (options.duration_s < 1 || options.duration_s > 86'400) throw InputError("--duration must be from 1 to 86400.");
  SimulatedRadio radio(programme(options), {.sample_rate_hz = kRateHz, .center_frequency_hz = kCenterHz});
  std::vector<Plant> plants = list_plants(radio.planted(0, options.forever ? 0 : radio.length()));

  // It outlives `stop`, because the time that a busy service takes to stop is no failure of the demo.
  std::optional<ChildService> child;
  const StopSignal stop;
  const DemoPort port(HttpSettings{}.listen.port.value_or(0));
  const std::string toml = configuration(port.number());
  ChildService& service = child.emplace(toml, options.overrides);
  // Subscriptions reach the service in the order of their names, so a status proves that both are in force.
  Subscriber subscriber(service.output_endpoint(), {"detection/", std::string(kStatusTopic)});
  std::optional<Broadcast> broadcast;
  while (!stop.raised()) {
    service.expect_running();
    if (broadcast) broadcast->rethrow_failure();
    const std::optional<Result> result = subscriber.receive();
    if (!result) continue;
    const nlohmann::json& object = result->object;
    if (result->topic != kStatusTopic) {
      if (options.forever) plants = plants_near(radio, *result);
      show(*result, plants);
    } else if (!broadcast) {
      introduce(options, toml, object);
      broadcast.emplace(radio, service.input_endpoint());
    } else if (object.value("messages_rejected", 0L) > 0) {
      throw InputError("dechirpd rejects the simulated radio's samples.\nLeave [input] as the demo sets it.");
    } else if (object.value("samples_received", 0L) == radio.length() && object.value("samples_pending", 0L) == 0) {
      return summarise(plants, object);
    }
  }
  return kExitDone;
}

}  // namespace

void add_demo(Command& program) {
  Command command = program.subcommand("demo", "Run dechirpd on a simulated radio, and show what it finds");
  DemoOptions& options = command.runs(run_demo);
  command.option("--duration", options.duration_s, "Seconds of signal");
  command.flag("--forever", options.forever, "Keep the radio and the live page running until Ctrl-C");
  command.option("--set", options.overrides, "Passed on to dechirpd, such as compute.backend=cpu; repeatable");
}

}  // namespace dechirp
