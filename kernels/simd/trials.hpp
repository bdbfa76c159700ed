#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/backend.hpp"
#include "kernels/plan.hpp"
#include "kernels/simd/row_transform.hpp"

namespace dechirp::simd {

/// One thread's scratch, which all banks share.
struct Workspace {
  /// Carries a frame from one trial of a block to the next.
  AlignedVector<Iq> state;
  AlignedVector<Iq> tile;
  AlignedVector<float> rows;
  AlignedVector<float> sums;
};

/// The sizes of a Workspace's arrays.
struct WorkspaceSizes {
  std::size_t state = 0;
  std::size_t tile = 0;
  std::size_t rows = 0;
  std::size_t sums = 0;

  /// Enough for both.
  [[nodiscard]] WorkspaceSizes with(const WorkspaceSizes& other) const {
    return {std::max(state, other.state), std::max(tile, other.tile), std::max(rows, other.rows),
            std::max(sums, other.sums)};
  }
};

/// Applies each trial's factor, whichever of the three sorts it is.
///
/// A block's trials share work, and so go to one thread. A trial's rounding depends on its place in its block. Blocks
/// therefore follow from the plan alone, and never from the job or the number of threads.
class Trials {
 public:
  /// Blocks have at most `max_block` trials. The plan and the kernels must outlive it.
  static std::unique_ptr<Trials> make(const BankPlan& bank, const Kernels& kernels, std::uint32_t max_block);
  virtual ~Trials() = default;

  [[nodiscard]] const RowTransform& transform() const { return *transform_; }
  [[nodiscard]] const std::vector<TrialBlock>& blocks() const { return blocks_; }
  [[nodiscard]] virtual std::size_t tile_points() const { return transform_->tile_points(); }
  [[nodiscard]] virtual std::size_t memory_bytes() const = 0;

  /// Copies a conditioned frame into the layout that `run` takes, of padded(length) points.
  virtual void stage(const Iq* conditioned, float* frame) const { transform_->arrange(conditioned, frame); }
  /// Leaves the transform of trial `block.first + member` in the tile. A block's members are run in order.
  virtual void run(const float* frame, std::uint32_t frame_in_span, TrialBlock block, std::uint32_t member,
                   Workspace& workspace) const = 0;

 protected:
  explicit Trials(std::unique_ptr<RowTransform> transform) : transform_(std::move(transform)) {}
  /// Appends blocks of `size` that cover the trials [first, first + count).
  void add_blocks(std::uint32_t first, std::uint32_t count, std::uint32_t size);

 private:
  std::unique_ptr<RowTransform> transform_;
  std::vector<TrialBlock> blocks_;
};

}  // namespace dechirp::simd
