#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "dechirp/profile.hpp"
#include "signal/event.hpp"
#include "signal/results.hpp"
#include "signal/status.hpp"

// The JSON objects of results. Every number in them is finite.
namespace dechirp {

std::string to_json(const Detection& detection, std::uint64_t seq);
std::string to_json(const Signal& signal, std::uint64_t seq);
/// Describes the array; the powers travel in a part of their own.
std::string to_json(const PowerArray& array, std::uint64_t seq);
std::string to_json(const Profile& profile, std::uint64_t seq);
std::string to_json(const Status& status, std::uint64_t seq);
std::string to_json(const Event& event, std::uint64_t seq);
/// Without what is not known.
std::string to_json(const Observation& observation);

/// Whether any signal's object may have this key, so that it cannot be one of a signal's `values`.
bool is_common_signal_key(std::string_view key);

/// Copies powers to `bytes` as float32, with 0 for NaN and the largest float for infinity.
void copy_finite(std::span<const float> power, std::span<std::byte> bytes);

}  // namespace dechirp
