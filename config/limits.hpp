#pragma once

#include <cstddef>
#include <cstdint>

namespace dechirp {

/// Of one spectrum.
inline constexpr std::uint32_t kMaxFrequencyChannels = 1U << 29U;
inline constexpr std::size_t kMaxSampleBytes = std::size_t{1} << 31U;

}  // namespace dechirp

// On the size of a configuration. docs/limits.md lists these with the planner's.
namespace dechirp::config {

inline constexpr std::size_t kMaxFileBytes = 4U << 20U;
/// Tables, lists and single values, each counted once.
inline constexpr std::size_t kMaxValues = 1U << 18U;
/// Of tables and lists within one another. The keys that exist need 5.
inline constexpr std::size_t kMaxNesting = 16;
inline constexpr std::size_t kMaxSearches = 1024;
inline constexpr std::size_t kMaxStreams = 256;

}  // namespace dechirp::config
