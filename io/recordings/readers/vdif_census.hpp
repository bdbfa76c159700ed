#pragma once

#include <map>
#include <set>

#include "io/packets/vdif.hpp"

namespace dechirp {

/// What the headers at the start of a VDIF stream say of it, without the few that are damaged.
class VdifCensus {
 public:
  struct Tally {
    packets::vdif::Header first{};
    std::set<std::uint32_t> threads{};
    std::set<std::int64_t> seconds{};
    std::size_t frames = 0;
    /// The highest number of a frame within its second.
    std::uint32_t last_frame = 0;

    void add(const packets::vdif::Header& header);
  };

  void add(const packets::vdif::Header& header);
  /// Whether any thread that has not shown itself is overdue.
  [[nodiscard]] bool has_all_threads() const;
  /// Of the headers that a neighbour in their thread bears out, if there are enough to tell, and else of all.
  [[nodiscard]] const Tally& tally() const;

 private:
  struct Latest {
    packets::vdif::Header header;
    bool is_borne_out = false;
  };

  std::map<std::uint32_t, Latest> latest_;
  Tally all_;
  Tally borne_out_;
};

}  // namespace dechirp
