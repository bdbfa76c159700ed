#include "kernels/opencl/forest.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <utility>

namespace dechirp::opencl {
namespace {

/// For each row of a tile, its terms as the first work-group sees them.
using TileTerms = std::vector<std::vector<LineTerm>>;

bool holds_term(const LineTerm& segment, const LineTerm& term) {
  return segment.row == term.row &&
         static_cast<std::uint32_t>(term.offset - segment.offset) <= kSegmentCells - kTileCells;
}

/// The fewest that hold one term of each row.
std::vector<LineTerm> segments_for(const TileTerms& rows, std::size_t term) {
  std::vector<LineTerm> wanted;
  for (const std::vector<LineTerm>& row : rows) {
    if (term < row.size()) wanted.push_back(row[term]);
  }
  std::ranges::sort(wanted, {}, [](const LineTerm& one) { return std::tuple(one.row, one.offset); });
  std::vector<LineTerm> segments;
  for (const LineTerm& one : wanted) {
    if (segments.empty() || !holds_term(segments.back(), one)) segments.push_back(one);
  }
  return segments;
}

void add_rounds(const TileTerms& rows, std::vector<TreeRound>& rounds) {
  rounds.emplace_back();
  for (std::size_t term = 0;; ++term) {
    const std::vector<LineTerm> segments = segments_for(rows, term);
    if (segments.empty()) return;
    if (rounds.back().terms == kRoundTerms || rounds.back().segment_count + segments.size() > kRoundSegments)
      rounds.emplace_back();
    TreeRound& round = rounds.back();
    auto& places = round.places[round.terms++];
    places.fill(kRoundSegments * kSegmentCells);
    for (const LineTerm& segment : segments) {
      for (std::size_t r = 0; r < rows.size(); ++r) {
        if (term < rows[r].size() && holds_term(segment, rows[r][term]))
          places[r] = round.segment_count * kSegmentCells + (rows[r][term].offset - segment.offset);
      }
      round.segments[round.segment_count++] = segment;
    }
  }
}

/// The tree's rows of the stage before begin at `first_source` of its forest's.
TileTerms align_rows(const LineStage& stage, std::span<const LineRow> rows, std::uint32_t first_source,
                     TreeTile& tile) {
  // Whole sectors of memory are written.
  constexpr std::int32_t kSectorCells = 8;
  const std::int32_t lead = std::ranges::max(rows, {}, &LineRow::lead).lead;
  TileTerms terms;
  for (std::size_t r = 0; r < rows.size(); ++r) {
    tile.starts[r] = (rows[r].lead - lead) / kSectorCells * kSectorCells;
    tile.extras[r] = rows[r].extra;
    tile.overhang = std::max<std::uint32_t>(tile.overhang, rows[r].extra - tile.starts[r]);
    terms.emplace_back();
    for (const LineTerm& term : std::span(stage.terms).subspan(rows[r].first_term, rows[r].terms))
      terms.back().push_back({first_source + term.row, term.offset + tile.starts[r]});
  }
  return terms;
}

void add_boxcars(const LineBank& bank, std::uint32_t index, const TileTerms& rows, TreeTile& tile, Forests& tables) {
  const LineTree& tree = bank.trees[index];
  tile.tree = index;
  tile.first_gain = tables.gains.size();
  tile.first_term = tables.terms.size();
  tile.terms = rows.front().size();
  tile.parts = tree.parts();
  const auto gains =
      std::span(tree.gains).subspan(tile.first_trial * kLineWidths.size(), tile.rows * kLineWidths.size());
  tables.gains.insert(tables.gains.end(), gains.begin(), gains.end());
  for (const std::vector<LineTerm>& row : rows) tables.terms.insert(tables.terms.end(), row.begin(), row.end());
  if (!tree.monitor || *tree.monitor - tile.first_trial >= tile.rows) return;
  tile.monitor = *tree.monitor - tile.first_trial;
  for (const LineTree& before : std::span(bank.trees).first(index))
    tile.monitored_before += before.monitor ? bank.cells >> before.level : 0;
}

Forest::Stage add_stage(const LineBank& bank, std::span<const std::uint32_t> trees, std::size_t s, Forests& tables) {
  Forest::Stage joined{.first_tile = static_cast<std::uint32_t>(tables.tiles.size())};
  for (std::uint32_t first_source = 0; const std::uint32_t index : trees) {
    const LineTree& tree = bank.trees[index];
    const LineStage& stage = tree.stages[s];
    const auto rows = static_cast<std::uint32_t>(stage.rows.size());
    for (std::uint32_t first = 0; first < rows; first += kTileRows) {
      TreeTile tile{.first_round = static_cast<std::uint32_t>(tables.rounds.size()),
                    .first_row = joined.rows + first,
                    .rows = std::min(kTileRows, rows - first),
                    .first_trial = first};
      const TileTerms terms = align_rows(stage, std::span(stage.rows).subspan(first, tile.rows), first_source, tile);
      add_rounds(terms, tables.rounds);
      tile.end_round = tables.rounds.size();
      if (s + 1 == tree.stages.size()) add_boxcars(bank, index, terms, tile, tables);
      joined.most_overhang = std::max(joined.most_overhang, tile.overhang);
      tables.tiles.push_back(tile);
    }
    joined.rows += rows;
    joined.most_extra = std::max(joined.most_extra, stage.most_extra);
    if (s > 0) first_source += tree.stages[s - 1].rows.size();
  }
  joined.tiles = tables.tiles.size() - joined.first_tile;
  // The trees take their turns at each part of the plane while it is in the cache.
  std::ranges::stable_sort(std::span(tables.tiles).last(s == 0 ? joined.tiles : 0), {},
                           [&](const TreeTile& tile) { return tables.rounds[tile.first_round].segments.front().row; });
  return joined;
}

}  // namespace

Forests::Forests(const LineBank& bank) {
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<std::uint32_t>> planes;
  for (std::uint32_t t = 0; t < bank.trees.size(); ++t)
    planes[{bank.trees[t].branch, bank.trees[t].level}].push_back(t);
  for (const auto& [plane, trees] : planes) {
    Forest forest{plane.first, plane.second};
    for (std::size_t s = 0; s < bank.trees[trees.front()].stages.size(); ++s)
      forest.stages.push_back(add_stage(bank, trees, s, *this));
    forests.push_back(std::move(forest));
  }
}

}  // namespace dechirp::opencl
