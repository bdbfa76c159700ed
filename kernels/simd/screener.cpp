#include "kernels/simd/screener.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace dechirp::simd {

Screener::Screener(const BankPlan& bank, std::uint32_t channels, const Kernels& kernels)
    : bank_(bank),
      screen_(bank.screen.value()),
      channels_(channels),
      transform_(RowTransform::make_half_empty(kernels, screen_.length)),
      lines_(screen_, kernels),
      part_points_(padded(transform_->order().size())),
      coordinates_(lines_.segments().size() * part_points_) {
  const auto* filters = std::get_if<PhaseFilters>(&bank.trials);
  const std::int64_t centre = bank.length / 2;
  for (std::size_t part = 0; part < lines_.segments().size(); ++part) {
    const std::uint32_t start = lines_.segments()[part] * screen_.segment_points;
    std::ranges::transform(transform_->order(), &coordinates_[part * part_points_], [&](std::uint32_t i) {
      const std::int64_t point = std::min(start + i, bank.length - 1);
      return filters != nullptr ? filters->unit_turns[point] : static_cast<double>(point - centre);
    });
  }
}

/// The coherent test reads its few values from the transforms' tiles, so with it each transform has its own.
std::size_t Screener::tile_start(std::size_t channel, std::size_t part) const {
  return screen_.coherent_test ? (channel * lines_.segments().size() + part) * padded(transform_->tile_points()) : 0;
}

WorkspaceSizes Screener::workspace_sizes() const {
  return {.state = staged_points(),
          .tile = tile_start(channels_ - 1, lines_.segments().size() - 1) + transform_->tile_points(),
          .rows = lines_.power_floats(),
          .sums = lines_.scratch_floats()};
}

std::size_t Screener::memory_bytes() const { return coordinates_.size() * sizeof(double) + transform_->memory_bytes(); }

void Screener::stage(const Iq* conditioned, Iq* staged, Workspace& workspace) const {
  Iq* natural = workspace.tile.data();
  for (const std::uint32_t segment : lines_.segments()) {
    const std::uint32_t start = segment * screen_.segment_points;
    const std::uint32_t points = std::min(screen_.segment_points, bank_.length - start);
    const float real = std::sqrt(screen_.weights[segment]);
    const float imaginary = bank_.rows_are_spectra() ? real : -real;
    std::transform(conditioned + start, conditioned + start + points, natural,
                   [&](Iq z) { return Iq(real * z.real(), imaginary * z.imag()); });
    std::fill(natural + points, natural + transform_->order().size(), Iq{});
    transform_->arrange(natural, as_floats(staged));
    staged += part_points_;
  }
}

void Screener::begin_group(std::uint32_t group, Workspace& workspace) const {
  Phase phase;
  if (const auto* filters = std::get_if<PhaseFilters>(&screen_.coarse)) {
    phase.linear = -filters->scales[group];
  } else {
    const Turns rate = std::get<QuadraticPhases>(screen_.coarse).rates[group];
    phase.quadratic = std::ldexp(static_cast<double>(static_cast<std::int64_t>(rate)), -64);
  }
  transform_->unwind(phase, coordinates_, as_floats(workspace.state.data()));
}

void Screener::score_group(const Iq* staged, std::span<const std::uint8_t> present, std::span<LineScore> scores,
                           Workspace& workspace) const {
  std::ranges::fill(scores, LineScore{});
  if (std::ranges::count(present, 1) == 0) return;
  const std::vector<std::uint32_t>& segments = lines_.segments();
  float* powers = workspace.rows.data();
  for (std::size_t part = 0; part < segments.size(); ++part) {
    const float* factor = as_floats(&workspace.state[part * part_points_]);
    RowUse use = RowUse::store;
    for (std::size_t channel = 0; channel < channels_; ++channel) {
      if (present[channel] == 0) continue;
      Iq* tile = &workspace.tile[tile_start(channel, part)];
      transform_->run({as_floats(staged + channel * staged_points() + part * part_points_), factor}, tile);
      transform_->write_row(tile, std::exchange(use, RowUse::add), lines_.spectrum(powers, segments[part]));
    }
  }

  const auto value = [&](std::uint32_t channel, std::uint32_t segment, std::uint32_t bin) {
    if (present[channel] == 0) return std::complex<double>();
    const std::size_t part = std::ranges::find(segments, segment) - segments.begin();
    return transform_->output(&workspace.tile[tile_start(channel, part)], bin) /
           std::sqrt(static_cast<double>(screen_.weights[segment]));
  };
  lines_.score(powers, channels_, std::cref(value), scores, workspace.sums.data());
}

}  // namespace dechirp::simd
