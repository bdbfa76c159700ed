#include "searches/range_doppler/range_doppler.hpp"

#include <array>

#include "pipeline/joining/fields.hpp"

namespace dechirp::range_doppler {
namespace {

constexpr std::uint32_t kLeastSweeps = 4;
constexpr std::uint32_t kMostSweeps = 1U << 16U;
constexpr std::array kWindows{CosineWindow{{0.5, 0.5, 0}}, CosineWindow{{0.42, 0.5, 0.08}}, CosineWindow{}};

constexpr std::array kFields{Field{"range_m", Field::Type::real, "m", "Range", "{:.6g} m"},
                             Field{"doppler_hz", Field::Type::real, "Hz", "Doppler", " at {:+.1f} Hz"},
                             Field{"velocity_m_s", Field::Type::real, "m/s", "Velocity", ", {:+.3f} m/s"}};

double read_rate(const config::Value& value) {
  const std::vector<config::Value> rates = value.items();
  if (rates.size() != 1 || value.is(config::Node::Type::table) || rates.front().number() == 0)
    value.reject("one number other than 0", "Give the sweep's bandwidth over its duration, negative if it falls.");
  return rates.front().number();
}

double read_not_negative(const config::Value& value) {
  if (value.number() < 0) value.reject("0 or more");
  return value.number();
}

Interval read_ranges(const config::Value& table) {
  table.expect_keys({"min", "max"});
  const Interval ranges{read_not_negative(table.require("min", "0")), table.require("max", "200").number()};
  if (ranges.min > ranges.max) table.fail("has its min above its max", "Swap them.");
  return ranges;
}

std::shared_ptr<const Search> read(const config::Value& table, const std::filesystem::path& /*folder*/,
                                   SearchSettings& settings) {
  auto search = std::make_shared<RadarSearch>();
  search->rate_hz_per_s = read_rate(table.require("rate_hz_per_s", "1e9"));
  search->sweep_s = table.require("sweep_s", "1e-3").positive();
  search->sweeps = table.require("sweeps", "128").count(kLeastSweeps, kMostSweeps);
  if (const auto value = table.find("deramped")) search->deramped = value->boolean();
  if (const auto value = table.find("idle_s")) search->idle_s = read_not_negative(*value);
  const auto idle_sampled = table.find("idle_sampled");
  search->idle_sampled = idle_sampled ? idle_sampled->boolean() : !search->deramped;
  if (const auto value = table.find("remove_clutter")) search->remove_clutter = value->boolean();
  if (const auto value = table.find("range_m")) search->range_m = read_ranges(*value);
  const auto window = table.find("window");
  search->window = kWindows.at(window ? window->choice({"hann", "blackman", "none"}) : 0);
  // The map costs nothing until somebody takes it.
  settings.power.emplace();
  return search;
}

}  // namespace

const SearchKind kKind{
    {"range_doppler", kFields, "range_m"},
    {"rate_hz_per_s", "sweep_s", "sweeps", "deramped", "range_m", "idle_s", "idle_sampled", "remove_clutter", "window"},
    read};

/// From one map to the next, the fastest target that is unambiguous moves a quarter of a wavelength for each sweep.
std::shared_ptr<Joiner> RadarSearch::joiner(const SearchPlan& plan, double center_hz) const {
  constexpr double kRangeCells = 2;
  constexpr double kDopplerCells = 4;
  const double cell_m = dynamic_cast<const RadarMap&>(*plan.chain_search).resolution_s * kMetresPerDelayS;
  const double moved_m = center_hz > 0 ? sweeps * kMetresPerDelayS / center_hz / 2 : 0;
  return join_by_fields(
      plan, center_hz, {{"range_m", kRangeCells * cell_m + moved_m}, {"doppler_hz", kDopplerCells * doppler_bin_hz()}});
}

}  // namespace dechirp::range_doppler
