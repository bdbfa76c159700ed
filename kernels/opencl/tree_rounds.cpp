#include "kernels/opencl/tree_rounds.hpp"

#include <algorithm>
#include <span>
#include <tuple>

namespace dechirp::opencl {
namespace {

bool holds_term(const LineTerm& segment, const LineTerm& term) {
  return segment.row == term.row &&
         static_cast<std::uint32_t>(term.offset - segment.offset) <= kSegmentCells - kTreeTile;
}

/// The fewest that hold one term of each of these rows.
std::vector<LineTerm> segments_for(const LineStage& stage, std::span<const LineRow> rows, std::uint32_t term) {
  std::vector<LineTerm> wanted;
  for (const LineRow& row : rows) {
    if (term < row.terms) wanted.push_back(stage.terms[row.first_term + term]);
  }
  std::ranges::sort(wanted, {}, [](const LineTerm& one) { return std::tuple(one.row, one.offset); });
  std::vector<LineTerm> segments;
  for (const LineTerm& one : wanted) {
    if (segments.empty() || !holds_term(segments.back(), one)) segments.push_back(one);
  }
  return segments;
}

std::vector<TreeRound> rounds_of_tile(const LineStage& stage, std::span<const LineRow> rows) {
  std::vector<TreeRound> rounds(1);
  for (std::uint32_t term = 0, terms = std::ranges::max(rows, {}, &LineRow::terms).terms; term < terms; ++term) {
    const std::vector<LineTerm> segments = segments_for(stage, rows, term);
    if (rounds.back().terms == kRoundTerms || rounds.back().segment_count + segments.size() > kRoundSegments)
      rounds.emplace_back();
    TreeRound& round = rounds.back();
    auto& places = round.places[round.terms++];
    places.fill(kRoundSegments * kSegmentCells);
    for (const LineTerm& segment : segments) {
      for (std::size_t r = 0; r < rows.size(); ++r) {
        if (term >= rows[r].terms) continue;
        const LineTerm& own = stage.terms[rows[r].first_term + term];
        if (holds_term(segment, own)) places[r] = round.segment_count * kSegmentCells + (own.offset - segment.offset);
      }
      round.segments[round.segment_count++] = segment;
    }
  }
  return rounds;
}

}  // namespace

std::vector<std::vector<TreeRound>> plan_rounds(const LineStage& stage) {
  constexpr std::size_t kLeastUses = 3;
  std::vector<std::vector<TreeRound>> tiles;
  std::size_t segments = 0;
  for (std::size_t first = 0; first < stage.rows.size(); first += kTreeTileRows) {
    const std::span rows(&stage.rows[first], std::min<std::size_t>(kTreeTileRows, stage.rows.size() - first));
    for (const TreeRound& round : tiles.emplace_back(rounds_of_tile(stage, rows))) segments += round.segment_count;
  }
  if (kLeastUses * segments > stage.terms.size()) tiles.clear();
  return tiles;
}

}  // namespace dechirp::opencl
