#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/recordings/readers/keywords.hpp"

// SIGPROC's header: keywords, each followed by a value whose type only the keyword tells.
namespace dechirp {

inline constexpr std::string_view kSigprocSignature{"\x0c\0\0\0HEADER_START", 16};

/// Leaves `stream` at the first sample. A table of evenly spaced frequencies becomes fch1 and foff.
Keywords take_sigproc_header(ByteStream& stream);

/// Whether src_raj and src_dej are numbers written ddmmss.s, or hours and degrees.
enum class SigprocAngles : std::uint8_t { sexagesimal, decimal };

/// What these keywords say of the axes and the observation, whether they came from a .fil or from HDF5. Returns the
/// start. `is_series` takes the channels for those that one time series was summed from.
Segment describe_sigproc(const Keywords& header, bool is_series, FileLayout& layout,
                         SigprocAngles angles = SigprocAngles::sexagesimal);
/// Narrows such a layout to the coarse channel that `options` names, if any, and returns the first channel of that.
std::uint32_t keep_coarse_channel(const ReadOptions& options, FileLayout& layout);

/// Empty for a number that has no name.
std::string sigproc_telescope(std::int64_t id);
/// 0 for a name that has no number.
std::int32_t sigproc_telescope_id(std::string_view telescope);

/// Writes a header, from HEADER_START on.
class SigprocHeader {
 public:
  SigprocHeader& text(std::string_view key, std::string_view value) { return word(key).word(value); }
  SigprocHeader& byte(std::string_view key, std::int8_t value) { return word(key).number(value); }
  SigprocHeader& whole(std::string_view key, std::int32_t value) { return word(key).number(value); }
  SigprocHeader& real(std::string_view key, double value) { return word(key).number(value); }
  /// The telescope and the coordinates.
  SigprocHeader& pointing(const Observation& observation);
  [[nodiscard]] std::string finish() { return word("HEADER_END").bytes_; }

 private:
  SigprocHeader& word(std::string_view text);
  template <class T>
  SigprocHeader& number(T value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }

  std::string bytes_{kSigprocSignature};
};

}  // namespace dechirp
