#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/host/chain.hpp"
#include "kernels/host/front_end.hpp"
#include "kernels/host/peak_finder.hpp"
#include "kernels/simd/conditioner.hpp"
#include "kernels/simd/screener.hpp"
#include "kernels/simd/trials.hpp"

namespace dechirp::simd {

/// The steps of a job, in order. A channeliser's are `tune` and `detect`, and a chain's begin at `chain`.
enum class Step : std::uint8_t {
  unpack,
  tune,
  detect,
  chain,
  measure = chain + HostChain::kSteps,
  finish,
  screen,
  choose,
  search
};
inline constexpr std::size_t kSteps = static_cast<std::size_t>(Step::search) + 1;
/// The last ones read only what the job has staged, so they may overlap any step of the next job.
inline constexpr std::size_t kSharedSteps = 3;

/// One bank's share of every step after tuning, cut into tasks. The plan, the kernels and the front end must outlive
/// it.
class Bank {
 public:
  Bank(const BackendPlan& plan, std::size_t index, const Kernels& kernels, const FrontEnd<float>& front_end);

  [[nodiscard]] std::string method() const { return trials_->transform().method(); }
  [[nodiscard]] WorkspaceSizes workspace_sizes() const;
  [[nodiscard]] std::size_t memory_bytes() const;
  /// Before the first job.
  void set_thread_count(std::size_t threads);

  /// For the submitting thread, while the slot is free.
  void accept(std::size_t slot, const BankJob& job);
  [[nodiscard]] BankResults results(std::size_t slot) const;

  [[nodiscard]] std::size_t task_count(std::size_t slot, Step step) const;
  void run_task(std::size_t slot, Step step, std::size_t task, std::size_t thread, Workspace& workspace);

 private:
  struct Piece {
    TrialBlock block;
    /// Among the rows of its span.
    std::uint32_t first_row = 0;
  };

  /// Trials that the screen has chosen.
  struct Confirmation {
    std::uint32_t span = 0;
    TrialBlock block;
  };

  struct Slot {
    BankJob job;
    /// Of the job's first frame: since the last restart, and since the back end was built.
    std::uint64_t number = 0;
    std::uint64_t serial = 0;
    /// Frames of the job's first span that earlier jobs held, and frames at its start that none did.
    std::uint32_t held = 0;
    std::uint32_t absent = 0;
    std::uint32_t spans = 0;
    /// The rows of each span, which only a rehearsal makes fewer than the bank's trials, and the tasks they make.
    std::uint32_t span_rows = 0;
    std::span<const Piece> pieces;
    std::vector<Piece> rehearsed;
    /// If so, the confirmations take the place of the pieces.
    bool is_screened = false;
    /// [span][line]
    std::vector<LineScore> scores;

    std::vector<FrameReport> frames;
    std::vector<float> profiles;
    std::vector<float> rows;
    /// Guards the rest, whose order depends on the threads.
    std::mutex mutex;
    std::vector<Confirmation> confirmations;
    std::uint64_t confirmations_skipped = 0;
    std::vector<Peak> peaks;
    std::uint64_t peaks_overflowed = 0;
  };

  struct alignas(64) Searcher {
    PeakFinder<float> finder;
    Confirmations chosen{};
    std::vector<Peak> peaks{};
    std::uint64_t peaks_overflowed = 0;
  };

  [[nodiscard]] std::uint32_t terms() const { return plan_.integrate * conditioners_.size(); }
  [[nodiscard]] std::vector<Piece> cut_into_pieces(std::span<const TrialBlock> wanted) const;
  [[nodiscard]] std::size_t staged_place(std::uint64_t serial, std::size_t channel) const {
    return serial % staged_frames_ * conditioners_.size() + channel;
  }
  [[nodiscard]] float* staged_frame(std::size_t place) { return as_floats(&staged_[place * padded(plan_.length)]); }
  [[nodiscard]] Iq* staged_segments(std::size_t place) { return &segments_[place * screener_->staged_points()]; }
  void screen(Slot& slot, std::size_t task, Workspace& workspace);
  void choose(Slot& slot, std::uint32_t span, Confirmations& chosen);
  void search(Slot& slot, std::uint32_t span, Piece piece, Searcher& searcher, Workspace& workspace);
  [[nodiscard]] bool passes(std::span<const Boxcar> boxcars, const float* row, float largest,
                            Workspace& workspace) const;

  const BankPlan& plan_;
  std::size_t index_;
  const Kernels& kernels_;
  const FrontEnd<float>& front_end_;
  std::vector<Conditioner> conditioners_;
  std::unique_ptr<Trials> trials_;
  std::unique_ptr<Screener> screener_;
  /// A ring of [frame][channel][point], with room for every outstanding job and an unfinished span.
  AlignedVector<Iq> staged_;
  /// The same, as the screener stages it.
  AlignedVector<Iq> segments_;
  /// For each of those, whether it has a valid sample. If not it is neither staged nor transformed.
  std::vector<std::uint8_t> present_;
  std::size_t staged_frames_;
  std::vector<Piece> pieces_;
  std::vector<Searcher> searchers_;
  std::array<Slot, Backend::kSlots> slots_;
  std::uint64_t next_number_ = 0;
  std::uint64_t next_serial_ = 0;
};

}  // namespace dechirp::simd
