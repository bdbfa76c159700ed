#include "io/recordings/readers/vdif_census.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

namespace dechirp {
namespace {

using packets::vdif::Header;

/// Each thread is expected within so many frames of any one.
constexpr std::size_t kFramesForThreads = 16;
/// Neighbours differ by this many frames at most, with those that were lost or overtaken between them.
constexpr std::int64_t kNearFrames = 8;

bool are_neighbours(const Header& earlier, const Header& later) {
  const auto values = [](const Header& header) {
    return std::tie(header.channels, header.is_complex, header.bits, header.sample_rate_hz);
  };
  if (values(earlier) != values(later)) return false;
  if (later.gps_s == earlier.gps_s) return std::abs(std::int64_t{later.frame} - earlier.frame) <= kNearFrames;
  return later.gps_s == earlier.gps_s + 1 && later.frame <= kNearFrames;
}

}  // namespace

void VdifCensus::Tally::add(const Header& header) {
  if (frames == 0) first = header;
  threads.insert(header.thread);
  seconds.insert(header.gps_s);
  ++frames;
  last_frame = std::max(last_frame, header.frame);
}

void VdifCensus::add(const Header& header) {
  all_.add(header);
  const auto before = latest_.find(header.thread);
  const bool follows = before != latest_.end() && are_neighbours(before->second.header, header);
  if (follows && !before->second.is_borne_out) borne_out_.add(before->second.header);
  if (follows) borne_out_.add(header);
  latest_[header.thread] = {header, follows};
}

bool VdifCensus::has_all_threads() const { return all_.frames >= kFramesForThreads * all_.threads.size(); }

const VdifCensus::Tally& VdifCensus::tally() const {
  return has_all_threads() && 2 * borne_out_.frames > all_.frames ? borne_out_ : all_;
}

}  // namespace dechirp
