#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "pipeline/status.hpp"
#include "signal/event.hpp"
#include "signal/results.hpp"

// The topics and JSON objects of results. Every number in them is finite.
namespace dechirp {

inline constexpr std::string_view kEventTopic = "event/";
inline constexpr std::string_view kSpectrumTopic = "spectrum/";
inline constexpr std::string_view kStatusTopic = "status/";
inline std::string detection_topic(const std::string& search) { return "detection/" + search + "/"; }
inline std::string power_topic(const std::string& search) { return "power/" + search + "/"; }

std::string to_json(const Detection& detection, std::uint64_t seq);
/// Describes the array; the powers travel in a part of their own.
std::string to_json(const PowerArray& array, std::uint64_t seq);
std::string to_json(const Status& status, std::uint64_t seq);
std::string to_json(const Event& event, std::uint64_t seq);

/// Copies powers to `bytes` as float32, with 0 for NaN and the largest float for infinity.
void copy_finite(std::span<const float> power, std::span<std::byte> bytes);

}  // namespace dechirp
