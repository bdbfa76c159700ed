#pragma once

#include <cstdint>

// A running estimate never quite forgets how it began, so one that starts in mid-stream would never agree to the last
// bit with one that has seen it all. A relay bounds that memory. A fresh estimate starts at every multiple of a lap of
// frames, learns for one lap, and is used for the next:
//
//   frame     0         lap       2 lap     3 lap
//             |..learns.|===used==|
//                       |..learns.|===used==|
//
// What is used therefore rests on the last two laps alone.
namespace dechirp {

template <class Estimate>
class Relay {
 public:
  Relay(const Estimate& fresh, std::int64_t lap_frames)
      : fresh_(fresh), used_(fresh), learning_(fresh), lap_frames_(lap_frames) {}

  /// Call before each frame, in rising order of their numbers. Both estimates are then to be given that frame.
  void move_to(std::int64_t frame) {
    const std::int64_t lap = frame / lap_frames_;
    if (lap == lap_) return;
    used_ = lap == lap_ + 1 ? learning_ : fresh_;
    learning_ = fresh_;
    lap_ = lap;
  }
  void restart() { used_ = learning_ = fresh_; }

  Estimate& used() { return used_; }
  [[nodiscard]] const Estimate& used() const { return used_; }
  Estimate& learning() { return learning_; }

 private:
  Estimate fresh_;
  Estimate used_;
  Estimate learning_;
  std::int64_t lap_frames_;
  std::int64_t lap_ = 0;
};

}  // namespace dechirp
