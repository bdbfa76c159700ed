#include "kernels/opencl/trials.hpp"

#include <cmath>

namespace dechirp::opencl {
namespace {

/// Beyond this many trials the rounding of a 32-bit step, multiplied by the trial's number, would show.
constexpr std::size_t kMaxPhaseSteps = 1 << 16;

Factor factor_of(const QuadraticPhases& /*trials*/) { return Factor::quadratic; }
Factor factor_of(const MatchedFilters& /*trials*/) { return Factor::responses; }
Factor factor_of(const PhaseFilters& trials) {
  return trials.step && trials.scales.size() <= kMaxPhaseSteps ? Factor::phase_steps : Factor::phase_list;
}

/// The number of bits before the point in the largest of them, at least 0.
int integer_bits(const std::vector<double>& values) {
  double largest = 0.5;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return std::ilogb(largest) + 1;
}

/// The kernel takes the bits 64 to 95 of a product as its phase, so the factors share 96 bits after the point.
std::vector<std::int64_t> phase_list(const PhaseFilters& trials, bool even_first) {
  const std::size_t length = trials.unit_turns.size();
  const int scale_bits = 48 + (integer_bits(trials.unit_turns) - integer_bits(trials.scales)) / 2;
  std::vector<std::int64_t> table(length);
  for (std::size_t k = 0; k < length; ++k) {
    table[stored_at(k, length, even_first)] = std::llround(std::ldexp(-trials.unit_turns[k], 96 - scale_bits));
  }
  for (const double scale : trials.scales) table.push_back(std::llround(std::ldexp(scale, scale_bits)));
  return table;
}

std::vector<std::uint32_t> phase_steps(const PhaseFilters& trials, double step, bool even_first) {
  const std::size_t length = trials.unit_turns.size();
  std::vector<std::uint32_t> table(length);
  for (std::size_t k = 0; k < length; ++k) {
    table[stored_at(k, length, even_first)] = (to_turns(-step * trials.unit_turns[k]) + (Turns{1} << 31)) >> 32;
  }
  return table;
}

TrialTables upload(Device& device, const QuadraticPhases& trials, std::size_t length, bool /*even_first*/) {
  std::vector<Turns> table;
  for (std::size_t trial = 0; trial < trials.count(); ++trial) {
    table.push_back(trials.rate(trial));
    if (trials.oversample > 1) table.push_back(trials.shift(trial, length));
  }
  return {.table = device.upload(table), .window = device.upload(trials.window)};
}

/// Filters are conjugated throughout. The carrier holds the shift by `lead`, the factor 1 / length, and for a grid its
/// first trial.
TrialTables upload(Device& device, const PhaseFilters& trials, std::size_t length, bool even_first) {
  const bool is_grid = factor_of(trials) == Factor::phase_steps;
  std::vector<Iq> carrier(length);
  for (std::size_t k = 0; k < length; ++k) {
    const double lead_turns = static_cast<double>(k * trials.lead % length) / length;
    const double first_turns = is_grid ? trials.scales.front() * trials.unit_turns[k] : 0;
    carrier[k] = unwind(to_turns(lead_turns) - to_turns(first_turns)) / static_cast<double>(length);
  }
  return {.table = is_grid ? device.upload(phase_steps(trials, *trials.step, even_first))
                           : device.upload(phase_list(trials, even_first)),
          .carrier = device.upload(carrier)};
}

TrialTables upload(Device& device, const MatchedFilters& trials, std::size_t length, bool /*even_first*/) {
  std::vector<Iq> table;
  for (const std::vector<Iq>& response : trials.responses) {
    for (const Iq gain : response) table.push_back(std::conj(gain) / static_cast<float>(length));
  }
  return {.table = device.upload(table),
          .dopplers = device.upload(trials.dopplers),
          .slides = device.upload(trials.slides)};
}

}  // namespace

Task task_of(const BankPlan& bank, std::uint32_t channels) {
  const auto* quadratic = std::get_if<QuadraticPhases>(&bank.trials);
  return {
      .factor = std::visit([](const auto& trials) { return factor_of(trials); }, bank.trials),
      .cells = bank.cells,
      .terms = bank.integrate * channels,
      .width_levels = bank.returns_rows() ? 1 : static_cast<std::uint32_t>(std::bit_width(bank.boxcars.back().width)),
      .windowed = quadratic != nullptr && !quadratic->window.empty(),
      .shifted = quadratic != nullptr && quadratic->oversample > 1,
      .listed = bank.screen.has_value()};
}

TrialTables upload_trials(Device& device, const BankPlan& bank, bool even_first) {
  return std::visit([&](const auto& trials) { return upload(device, trials, bank.length, even_first); }, bank.trials);
}

}  // namespace dechirp::opencl
