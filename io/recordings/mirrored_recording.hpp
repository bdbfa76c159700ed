#pragma once

#include <memory>
#include <vector>

#include "io/source.hpp"

namespace dechirp {

/// The same signals at the same sky frequencies, in the other sideband. Complex samples are conjugated. Real ones
/// change sign at every odd index, which puts their 0 Hz at the other edge of the band.
class MirroredRecording final : public Source {
 public:
  /// Throws InputError for real samples whose rate or frequency is unknown.
  explicit MirroredRecording(std::unique_ptr<Source> original);

  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  Block read(std::size_t count) override;

 private:
  std::unique_ptr<Source> original_;
  SourceInfo info_;
  double shift_hz_ = 0;
  std::vector<std::byte> bytes_;
};

}  // namespace dechirp
