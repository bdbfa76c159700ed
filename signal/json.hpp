#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "signal/event.hpp"
#include "signal/results.hpp"
#include "signal/status.hpp"

// The JSON objects of results. Every number in them is finite.
namespace dechirp {

std::string to_json(const Detection& detection, std::uint64_t seq);
/// Describes the array; the powers travel in a part of their own.
std::string to_json(const PowerArray& array, std::uint64_t seq);
std::string to_json(const Status& status, std::uint64_t seq);
std::string to_json(const Event& event, std::uint64_t seq);
/// Without what is not known.
std::string to_json(const Observation& observation);

/// Copies powers to `bytes` as float32, with 0 for NaN and the largest float for infinity.
void copy_finite(std::span<const float> power, std::span<std::byte> bytes);

}  // namespace dechirp
