#include "kernels/operations/line_tree.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

// A tree is grown from its last stage back. Each row asks each of its parts for a line of about its own slope, and all
// that ask for the same slope share one row of the stage before.
namespace dechirp {
namespace {

/// Each stage rounds its delays once more, so a few large stages keep more of a narrow signal than many small ones.
constexpr double kMostTerms = 24;

/// Neighbouring rows of the plane. Its lines differ by `step` cells from its first row to its last.
struct Group {
  double start = 0;
  double extent = 0;
  double middle = 0;
  double step = 1;
};

/// Row r of its group has the delay `delay + slope * positions[r]`.
struct Line {
  std::size_t group = 0;
  double slope = 0;
  double delay = 0;
  /// The least and the most that later stages delay it by.
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  std::int64_t most = std::numeric_limits<std::int64_t>::min();
};

struct Request {
  std::pair<std::size_t, std::int64_t> group_and_steps;
  std::int64_t shift = 0;
};

/// How many groups each stage has, from the last to the first.
std::vector<std::size_t> count_groups(std::size_t rows) {
  std::vector<std::size_t> counts{1};
  if (rows <= kLineParts) return counts;
  counts.push_back(kLineParts);
  const double rest = static_cast<double>(rows) / kLineParts;
  const double stages = std::ceil(std::log(rest) / std::log(kMostTerms));
  for (int stage = 1; stage < stages; ++stage)
    counts.push_back(counts.back() * std::llround(std::pow(rest, 1 / stages)));
  return counts;
}

std::vector<Group> make_groups(std::span<const double> positions, std::size_t count, double step) {
  std::vector<Group> groups;
  for (std::size_t g = 0; g < count; ++g) {
    const std::span rows(positions.begin() + g * positions.size() / count,
                         positions.begin() + (g + 1) * positions.size() / count);
    const auto [start, end] = std::minmax(rows.front(), rows.back());
    groups.push_back({start, end - start, std::accumulate(rows.begin(), rows.end(), 0.0) / rows.size(), step});
  }
  return groups;
}

Line line_of(std::span<const Group> groups, std::size_t g, std::int64_t steps) {
  const double slope = steps == 0 ? 0 : static_cast<double>(steps) * groups[g].step / groups[g].extent;
  return {g, slope, -slope * groups[g].start};
}

/// The middles of a group's lines lie half a cell apart, so of the two nearest slopes one needs less rounding.
Request request(const Line& line, std::span<const Group> groups, std::size_t g) {
  const double steps = line.slope * groups[g].extent / groups[g].step;
  Request best;
  double least_variance = std::numeric_limits<double>::infinity();
  for (const double whole : {std::floor(steps), std::ceil(steps)}) {
    const Line part = line_of(groups, g, std::llround(whole));
    const double shift = line.delay - part.delay + (line.slope - part.slope) * groups[g].middle;
    const double variance = std::pow((whole - steps) * groups[g].step, 2) / 12 + std::pow(shift - std::round(shift), 2);
    if (variance >= least_variance) continue;
    least_variance = variance;
    best = {{g, std::llround(whole)}, std::llround(shift)};
  }
  return best;
}

void end_row(LineStage& stage, const Line& line) {
  const std::uint32_t first = stage.rows.empty() ? 0 : stage.rows.back().first_term + stage.rows.back().terms;
  const auto extra = static_cast<std::uint32_t>(line.most - line.least);
  stage.rows.push_back(
      {first, static_cast<std::uint32_t>(stage.terms.size()) - first, extra, static_cast<std::int32_t>(line.most)});
  stage.groups.resize(line.group + 2);
  stage.groups.back() = stage.rows.size();
  stage.most_extra = std::max(stage.most_extra, extra);
}

/// Makes the stage that gives `lines`, and returns those that it needs of the stage before.
std::vector<Line> split_lines(std::span<const Line> lines, std::span<const Group> groups, std::size_t terms,
                              LineStage& stage) {
  std::vector<Request> requests;
  std::vector<std::pair<std::size_t, std::int64_t>> wanted;
  for (const Line& line : lines) {
    for (std::size_t g = line.group * terms; g < (line.group + 1) * terms; ++g)
      wanted.push_back(requests.emplace_back(request(line, groups, g)).group_and_steps);
  }
  std::ranges::sort(wanted);
  wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
  std::vector<Line> parts;
  parts.reserve(wanted.size());
  for (const auto& [g, steps] : wanted) parts.push_back(line_of(groups, g, steps));

  std::vector<std::uint32_t> rows;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    Line& part =
        parts[rows.emplace_back(std::ranges::lower_bound(wanted, requests[i].group_and_steps) - wanted.begin())];
    part.least = std::min(part.least, lines[i / terms].least + requests[i].shift);
    part.most = std::max(part.most, lines[i / terms].most + requests[i].shift);
  }
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Line& line = lines[i / terms];
    stage.terms.push_back({rows[i], static_cast<std::int32_t>(parts[rows[i]].most - line.most - requests[i].shift)});
    if ((i + 1) % terms == 0) end_row(stage, line);
  }
  return parts;
}

LineStage first_stage(std::span<const Line> lines, std::span<const double> positions, std::size_t groups,
                      bool restores_common) {
  LineStage stage;
  const auto rows = static_cast<std::uint32_t>(positions.size());
  for (const Line& line : lines) {
    const std::size_t first_term = stage.terms.size();
    for (auto r = static_cast<std::uint32_t>(line.group * rows / groups); r < (line.group + 1) * rows / groups; ++r) {
      // Rounding must not reach for a cell that has yet to come.
      const std::int64_t delay =
          std::max<std::int64_t>(std::llround(line.delay + line.slope * positions[r]), -line.least);
      stage.terms.push_back({r, static_cast<std::int32_t>(-line.most - delay)});
    }
    for (std::size_t t = first_term, end = stage.terms.size(); restores_common && t < end; ++t)
      stage.terms.push_back({rows, stage.terms[t].offset});
    end_row(stage, line);
  }
  return stage;
}

}  // namespace

std::uint32_t LineTree::reach() const {
  constexpr std::uint32_t kRounding = 8;
  const double steepest = std::max(std::abs(trials.front().sweep), std::abs(trials.back().sweep));
  return static_cast<std::uint32_t>(steepest) + kRounding + kLineHalo;
}

void grow_tree(LineTree& tree, std::span<const double> positions) {
  std::vector<Line> lines;
  lines.reserve(tree.trials.size());
  for (const LineTrial& trial : tree.trials)
    lines.push_back({0, trial.sweep, -std::min(trial.sweep, 0.0), 0, kLineHalo});
  const std::vector<std::size_t> groups = count_groups(positions.size());
  tree.stages.assign(groups.size(), {});
  for (std::size_t i = 1; i < groups.size(); ++i) {
    lines = split_lines(lines, make_groups(positions, groups[i], tree.slope_step), groups[i] / groups[i - 1],
                        tree.stages[groups.size() - i]);
  }
  tree.stages.front() = first_stage(lines, positions, groups.back(), tree.restores_common);
}

}  // namespace dechirp
