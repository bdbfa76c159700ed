#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/diagnosis/excerpt_faults.hpp"

namespace dechirp {

/// Looks at a small excerpt of a stream now and then, and names the fault that most of the latest ones have. Where it
/// looks follows from the count of samples alone.
class SampleCheck {
 public:
  explicit SampleCheck(const Stream& stream);

  /// Takes the next whole samples.
  void add(std::span<const std::byte> bytes);
  /// Judges what has come, however little. The verdict stands until the next stream has one.
  void end();
  [[nodiscard]] const std::optional<Diagnosis>& verdict() const { return verdict_; }

 private:
  struct Look {
    /// The samples that it stands for.
    double weight = 0;
    std::optional<Diagnosis> fault;
  };

  void look();
  void judge();
  [[nodiscard]] double share_of(const std::string& cause) const;

  Stream stream_;
  ExcerptFaults faults_;
  std::size_t excerpt_bytes_;
  std::vector<std::byte> excerpt_;
  /// Samples to pass over before the next excerpt, and how many that was at first.
  std::int64_t to_skip_ = 0;
  double pause_ = 0;
  std::deque<Look> looks_;
  /// Of `looks_`.
  double weight_ = 0;
  bool seems_dead_ = false;
  std::optional<Diagnosis> verdict_;
};

}  // namespace dechirp
