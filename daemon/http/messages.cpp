#include "daemon/http/messages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

// No text here needs escaping: the configuration limits search names to letters, digits and "_-.".
namespace dechirp::http {
namespace {

std::string trial_range_json(std::string_view kind, const TrialRange& range) {
  const auto* grid = std::get_if<TrialGrid>(&range);
  const auto [least, most] = grid != nullptr ? std::ranges::min_max_result<double>{grid->min, grid->max}
                                             : std::ranges::minmax(std::get<std::vector<double>>(range));
  return fmt::format(R"("kind":"{}","min":{},"max":{})", kind, least, most);
}
std::string trials_json(const DriftSettings& drift) { return trial_range_json("drift", drift.rate_hz_per_s); }
std::string trials_json(const DispersionSettings& pulses) { return trial_range_json("dispersion", pulses.dm); }
std::string trials_json(const ReplicaSettings& replicas) { return trial_range_json("replica", replicas.doppler_hz); }

std::string search_json(const SearchSettings& search) {
  const std::string trials = std::visit([](const auto& kind) { return trials_json(kind); }, search.kind);
  const std::string band =
      search.band ? fmt::format(R"(,"center_hz":{},"width_hz":{})", search.band->center_hz, search.band->width_hz) : "";
  return fmt::format(R"({{"name":"{}",{}{}}})", search.name, trials, band);
}

std::string counts_json(const MessageCounts& counts) {
  return fmt::format(R"({{"detection":{},"event":{},"spectrum":{}}})", counts.detection, counts.event, counts.spectrum);
}

int tenths_of_db(float power) {
  using Limits = std::numeric_limits<float>;
  return static_cast<int>(std::lround(100 * std::log10(std::clamp(power, Limits::min(), Limits::max()))));
}

}  // namespace

std::string setup_json(const Settings& settings) {
  std::vector<std::string> searches(settings.searches.size());
  std::ranges::transform(settings.searches, searches.begin(), search_json);
  const InputSettings& input = settings.input;
  return fmt::format(R"({{"format":"{}","sample_rate_hz":{},"channels":{},"searches":[{}]}})", input.format.name(),
                     input.sample_rate_hz, input.channels, fmt::join(searches, ","));
}

std::string hello_json(std::int64_t run, const MessageCounts& counts) {
  return fmt::format(R"({{"run":"{}","counts":{}}})", run, counts_json(counts));
}

std::string heartbeat_json(const Health& health, const MessageCounts& counts) {
  return fmt::format(R"({{"healthy":{},"health":"{}","counts":{}}})", health.good, health.text, counts_json(counts));
}

std::string to_json(const WaterfallRow& row, std::uint64_t seq) {
  std::vector<int> levels(row.power.size());
  std::ranges::transform(row.power, levels.begin(), tenths_of_db);
  return fmt::format(R"({{"seq":{},"epoch":{},"time_s":{},{}"duration_s":{},"center_frequency_hz":{},)"
                     R"("first_frequency_hz":{},"bin_hz":{},"tenths_db":[{}]}})",
                     seq, row.epoch, row.time_s, row.time_ns ? fmt::format(R"("time_ns":{},)", *row.time_ns) : "",
                     row.duration_s, row.center_frequency_hz, row.first_frequency_hz, row.bin_hz,
                     fmt::join(levels, ","));
}

}  // namespace dechirp::http
