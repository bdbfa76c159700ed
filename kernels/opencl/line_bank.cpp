#include "kernels/opencl/line_bank.hpp"

#include <cmath>

#include "kernels/opencl/summary.hpp"
#include "kernels/opencl/validation.hpp"

namespace dechirp::opencl {
namespace {

/// More than this many need a second read.
constexpr std::uint32_t kFirstLinePeaks = 256;
constexpr std::uint64_t kMostLinePeaks = 1U << 20U;

}  // namespace

DeviceLineBank::DeviceLineBank(const DeviceChainSetup& setup)
    : plan_(setup.bank),
      lines_(setup.bank.chain_of<LineBank>()),
      queue_(setup.device.queue()),
      planes_(std::visit([&](const auto& plane) { return make_plane_maker(plane, setup); }, lines_.plane)),
      trees_(setup.device, lines_, plan_.max_frames) {
  for (const LineTree& tree : lines_.trees) {
    blocks_ += divide_up(tree.trials.size(), kBlockTrials) * divide_up(lines_.cells >> tree.level, kBlockCells) *
               plan_.max_frames;
  }
  room_ = std::clamp<std::uint64_t>(blocks_, kFirstLinePeaks, kMostLinePeaks);
  Device& device = setup.device;
  all_peaks_ = device.pageable(room_ * sizeof(LinePeak));
  for (Slot& slot : slots_) {
    lay_out(slot, plan_.max_frames);
    slot.summary = device.filled(slot.monitor_words.back(), 0.0F);
    slot.host_summary = device.pinned(slot.monitor_words.back() * sizeof(float));
    slot.peaks = device.filled(room_ * sizeof(LinePeak) / sizeof(float), 0.0F);
    slot.first_peaks = device.pinned(kFirstLinePeaks * sizeof(LinePeak));
  }
}

void DeviceLineBank::lay_out(Slot& slot, std::uint32_t frames) const {
  slot.frames = frames;
  slot.monitor_words.assign(1, kFirstFrameWord + frames * lines_.branches() * sizeof(LineFrame) / sizeof(float));
  for (const LineTree& tree : lines_.trees)
    slot.monitor_words.push_back(slot.monitor_words.back() +
                                 (tree.monitor ? frames * (lines_.cells >> tree.level) : 0));
}

void DeviceLineBank::enqueue(const BankJob& job, std::size_t index) {
  Slot& slot = slots_[index];
  lay_out(slot, job.frames);
  if (job.frames == 0 && !job.restart) return;
  queue_.enqueueFillBuffer(slot.summary, std::uint32_t{0}, 0, sizeof(std::uint32_t));
  const TreeOutput output{slot.summary(),  slot.monitor_words.front(), job.frames, slot.peaks(), room_,
                          leniency_of(job)};
  planes_->enqueue(job, first_frame_number(plan_, job), slot.summary,
                   [&](const PlaneStretch& stretch) { trees_.enqueue(stretch, output); });
}

void DeviceLineBank::read(std::size_t index, const cl::CommandQueue& queue) {
  const Slot& slot = slots_[index];
  if (slot.frames == 0) return;
  queue.enqueueReadBuffer(slot.summary, CL_FALSE, 0, slot.monitor_words.back() * sizeof(float),
                          slot.host_summary.get());
  queue.enqueueReadBuffer(slot.peaks, CL_FALSE, 0, kFirstLinePeaks * sizeof(LinePeak), slot.first_peaks.get());
}

std::uint32_t DeviceLineBank::peaks_found(const Slot& slot) {
  return slot.frames == 0 ? 0 : summary_values<std::uint32_t>(slot.host_summary.get(), 0, 1)[0];
}

bool DeviceLineBank::read_more_peaks(std::size_t index, const cl::CommandQueue& queue, cl::Event& done) {
  const Slot& slot = slots_[index];
  const std::uint32_t found = peaks_found(slot);
  if (found > blocks_) reject_results(plan_, "more peaks than it has blocks");
  if (found <= kFirstLinePeaks) return false;
  queue.enqueueReadBuffer(slot.peaks, CL_FALSE, 0, std::min(found, room_) * sizeof(LinePeak), all_peaks_.get(), nullptr,
                          &done);
  return true;
}

const ChainResults& DeviceLineBank::take(std::size_t index) {
  const Slot& slot = slots_[index];
  const std::byte* summary = slot.host_summary.get();
  const std::uint32_t found = peaks_found(slot);
  results_.set_frames(summary_values<LineFrame>(summary, kFirstFrameWord, std::size_t{slot.frames} * lines_.branches()),
                      lines_.branches());
  results_.peaks = summary_values<LinePeak>((found <= kFirstLinePeaks ? slot.first_peaks : all_peaks_).get(), 0,
                                            std::min(found, room_));
  results_.monitors.clear();
  for (std::size_t t = 0; t < lines_.trees.size(); ++t) {
    results_.monitors.push_back(
        summary_values<float>(summary, slot.monitor_words[t], slot.monitor_words[t + 1] - slot.monitor_words[t]));
  }
  for (const LineFrame& frame : results_.frames) {
    if (!(frame.valid >= 0 && frame.excised >= 0 &&
          std::isfinite(frame.valid + frame.excised + frame.skewness + frame.correlation + frame.spread)))
      reject_results(plan_, "an impossible report of a frame");
  }
  for (const LinePeak& peak : results_.peaks) {
    if (peak.frame >= slot.frames || peak.tree >= lines_.trees.size() || peak.boxcar >= kLineWidths.size() ||
        peak.trial >= lines_.trees[peak.tree].trials.size() ||
        peak.cell >= lines_.cells >> lines_.trees[peak.tree].level || !(peak.sum > 0 && std::isfinite(peak.sum))) {
      reject_results(plan_, "a peak outside what was searched");
    }
  }
  results_.peaks_overflowed = found - results_.peaks.size();
  return results_;
}

}  // namespace dechirp::opencl
