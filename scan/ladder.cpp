#include "scan/ladder.hpp"

#include <algorithm>
#include <limits>
#include <mutex>
#include <tuple>

#include "signal/significance.hpp"

namespace dechirp::scan {
namespace {

/// A rung also serves chirps of two thirds of its length, which cross the band that much faster.
constexpr double kMostBandsInFrame = 1.5;
/// At the default effort. Confirming them then costs about a tenth of the screening.
constexpr double kNominatedShare = 3e-7;
/// The energy of a frame, spread evenly over its pieces, up to which levels are linear.
constexpr float kLinearEnergy = 256;
constexpr std::size_t kLeastPieceSamples = 8;
constexpr std::size_t kMostZones = 8;

/// Twice the pieces cost a quarter as much, and about a decibel.
std::size_t pieces_for(std::size_t length, double effort) {
  const std::size_t wanted = effort < 0.5 ? 64 : effort < 3 ? 32 : effort < 12 ? 16 : 8;
  return std::min(wanted, length / kLeastPieceSamples);
}

Level bar_for(std::size_t pieces, double effort) {
  const double wanted = std::log(kNominatedShare * std::min(effort, 3.0));
  const double levels_per_power = kLevelsToKnee * pieces / kLinearEnergy;
  Level bar = 1;
  while (log_tail(pieces, bar / levels_per_power) > wanted) ++bar;
  return bar;
}

}  // namespace

/// One thread's room for screening a run of frames at one rate of the pieces.
class Rung::Worker {
 public:
  Worker(const Rung& rung, std::span<const Iq> arranged)
      : rung_(rung),
        transform_(*rung.transform_),
        arranged_(arranged),
        bins_(2 * rung.piece_samples_),
        width_(std::max(bins_ / rung.zones_, kLevelLanes)),
        reach_(line_reach(std::min<int>(rung.most_drift_, 2 * rung.pieces_))),
        stride_(std::max(bins_, width_) + 2 * reach_),
        factor_(rung.times_.size()),
        tile_(transform_.tile_points()),
        powers_(transform_.row_cells()),
        levels_(bins_),
        scratch_(kFrameGroups * (width_ + 2 * reach_)) {}

  /// [zone][frame], with `place` counted from the zone's start.
  std::span<const BrightLine> screen(int piece_rate, std::size_t first_frame, std::size_t frames) {
    const std::size_t group_pieces = rung_.pieces_ / kFrameGroups;
    make_rows(piece_rate, first_frame * group_pieces, (frames + kFrameGroups - 1) * group_pieces);
    lines_.assign(rung_.zones_ * frames, {rung_.bar_});
    const int drifts = 4 * static_cast<int>(rung_.pieces_);
    for (std::size_t zone = 0; zone < rung_.zones_; ++zone) {
      for (int slope = 2 - drifts / 2; slope < drifts / 2; slope += kSharedLines) {
        if (std::abs(piece_rate * drifts + slope) > rung_.most_drift_) continue;
        sum_lines({&rows_[reach_ + zone * width_], stride_, group_pieces, width_, slope, scratch_.data()},
                  std::span(lines_).subspan(zone * frames, frames));
      }
    }
    return lines_;
  }

  [[nodiscard]] Sweep sweep_of(BrightLine line, int piece_rate, std::size_t frame, std::size_t zone) const {
    const double piece = rung_.piece_samples_;
    const double start = static_cast<double>(frame) * rung_.length_ / kFrameGroups;
    const double middle_piece = start / piece + (rung_.pieces_ - 1) / 2.0;
    const double place = static_cast<double>(zone * width_ + line.place) + kTurnPerPiece * piece_rate * middle_piece;
    return {.start = start,
            .end = start + rung_.length_,
            .frequency = std::remainder(place / bins_, 1.0),
            .rate = rate_of(piece_rate) + line.slope / (piece * rung_.length_),
            .snr = static_cast<double>(line.sum)};
  }

 private:
  /// The half bins by which a chirp at the first rate moves from one piece to the next.
  static constexpr int kTurnPerPiece = 8;

  [[nodiscard]] double rate_of(int piece_rate) const { return 4.0 * piece_rate / std::pow(rung_.piece_samples_, 2); }

  /// Rows are turned so that a chirp at the pieces' rate runs straight down them, and go on around the band's edges.
  void make_rows(int piece_rate, std::size_t first, std::size_t count) {
    transform_.unwind({.quadratic = rate_of(piece_rate) / 2}, rung_.times_, simd::as_floats(factor_.data()));
    const float knee = kLinearEnergy * static_cast<float>(rung_.piece_samples_) / static_cast<float>(rung_.pieces_);
    const auto most = static_cast<Level>(std::numeric_limits<Level>::max() / rung_.pieces_);
    rows_.resize(count * stride_);
    for (std::size_t piece = first; piece < first + count; ++piece) {
      transform_.run({simd::as_floats(&arranged_[piece * factor_.size()]), simd::as_floats(factor_.data())},
                     tile_.data());
      transform_.write_row(tile_.data(), simd::RowUse::store, powers_.data());
      compress(std::span(powers_).first(bins_), knee, most, levels_.data());
      std::size_t bin = (piece * static_cast<std::size_t>(kTurnPerPiece * piece_rate) - reach_) % bins_;
      Level* row = &rows_[(piece - first) * stride_];
      for (std::size_t left = stride_; left > 0; bin = 0) {
        const std::size_t run = std::min(left, bins_ - bin);
        row = std::copy_n(&levels_[bin], run, row);
        left -= run;
      }
    }
  }

  const Rung& rung_;
  const simd::RowTransform& transform_;
  std::span<const Iq> arranged_;
  std::size_t bins_;
  std::size_t width_;
  std::size_t reach_;
  std::size_t stride_;
  AlignedVector<Iq> factor_;
  AlignedVector<Iq> tile_;
  AlignedVector<float> powers_;
  std::vector<Level> levels_;
  AlignedVector<Level> scratch_;
  std::vector<Level> rows_;
  std::vector<BrightLine> lines_;
};

Rung::Rung(std::size_t length, double effort)
    : length_(length),
      pieces_(pieces_for(length, effort)),
      piece_samples_(length / pieces_),
      zones_(std::clamp<std::size_t>(piece_samples_ / 64, 1, kMostZones)),
      most_drift_(static_cast<int>(kMostBandsInFrame * piece_samples_) + 2),
      most_piece_rate_(static_cast<int>(std::lround(kMostBandsInFrame * piece_samples_ / (4 * pieces_)))),
      bar_(bar_for(pieces_, effort)),
      transform_(simd::RowTransform::make_half_empty(*simd::supported_kernels().front(), 2 * piece_samples_)),
      times_(simd::padded(transform_->order().size())) {
  std::ranges::transform(transform_->order(), times_.begin(),
                         [&](std::uint32_t place) { return place - (piece_samples_ - 1) / 2.0; });
}

AlignedVector<Iq> Rung::arrange(std::span<const Iq> samples, std::size_t count) const {
  AlignedVector<Iq> arranged(count * times_.size());
  AlignedVector<Iq> natural(2 * piece_samples_);
  for (std::size_t piece = 0; piece < count && piece * piece_samples_ < samples.size(); ++piece) {
    const std::span<const Iq> rest = samples.subspan(piece * piece_samples_);
    const auto end = std::copy_n(rest.begin(), std::min(rest.size(), piece_samples_), natural.begin());
    std::fill(end, natural.begin() + static_cast<std::ptrdiff_t>(piece_samples_), Iq{});
    transform_->arrange(natural.data(), simd::as_floats(&arranged[piece * times_.size()]));
  }
  return arranged;
}

std::vector<Sweep> Rung::nominate(std::span<const Iq> samples, const Crew& crew) const {
  const std::size_t hop = length_ / kFrameGroups;
  const std::size_t groups = std::max((samples.size() + hop - 1) / hop, kFrameGroups);
  const std::size_t frames = groups + 1 - kFrameGroups;
  const AlignedVector<Iq> arranged = arrange(samples, groups * pieces_ / kFrameGroups);
  const std::size_t run_frames = std::max<std::size_t>(64, 16384 / hop);
  const std::size_t rates = 2 * most_piece_rate_ + 1;
  std::vector<Sweep> brightest(zones_ * frames);
  std::mutex merging;
  crew.share((frames + run_frames - 1) / run_frames * rates, [&](const auto& take) {
    Worker worker(*this, arranged);
    for (std::size_t task = 0; take(task);) {
      const int piece_rate = static_cast<int>(task % rates) - most_piece_rate_;
      const std::size_t first = task / rates * run_frames;
      const std::size_t count = std::min(run_frames, frames - first);
      const std::span<const BrightLine> lines = worker.screen(piece_rate, first, count);
      const std::scoped_lock lock(merging);
      for (std::size_t i = 0; i < lines.size(); ++i) {
        if (lines[i].sum == bar_) continue;
        const Sweep sweep = worker.sweep_of(lines[i], piece_rate, first + i % count, i / count);
        const std::size_t zone = static_cast<std::size_t>((sweep.frequency + 0.5) * zones_) % zones_;
        Sweep& held = brightest[zone * frames + first + i % count];
        // Ties are broken by the line, so that the order of the threads does not matter.
        if (std::tie(sweep.snr, sweep.rate, sweep.frequency) > std::tie(held.snr, held.rate, held.frequency))
          held = sweep;
      }
    }
  });
  return local_maxima(brightest);
}

std::vector<Sweep> Rung::local_maxima(std::span<const Sweep> brightest) const {
  const std::size_t frames = brightest.size() / zones_;
  std::vector<Sweep> maxima;
  for (std::size_t i = 0; i < brightest.size(); ++i) {
    const double before = i % frames > 0 ? brightest[i - 1].snr : 0;
    const double after = (i + 1) % frames > 0 ? brightest[i + 1].snr : 0;
    if (brightest[i].snr > before && brightest[i].snr >= after) maxima.push_back(brightest[i]);
  }
  std::ranges::stable_sort(maxima, std::greater{}, &Sweep::snr);
  return maxima;
}

double sensitivity_db(double effort) {
  const std::size_t pieces = pieces_for(kLongestFrame, effort);
  return pieces > 32 ? 20.5 : pieces > 16 ? 19.5 : 18.5;
}

std::vector<Rung> make_ladder(double effort) {
  std::vector<Rung> ladder;
  for (std::size_t length = kLongestFrame; length >= kShortestFrame; length /= 2) ladder.emplace_back(length, effort);
  return ladder;
}

}  // namespace dechirp::scan
