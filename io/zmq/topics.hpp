#pragma once

#include <string>
#include <string_view>

namespace dechirp {

inline constexpr std::string_view kEventTopic = "event/";
inline constexpr std::string_view kSpectrumTopic = "spectrum/";
inline constexpr std::string_view kStatusTopic = "status/";
inline std::string detection_topic(const std::string& search) { return "detection/" + search + "/"; }
inline std::string signal_topic(const std::string& search) { return "signal/" + search + "/"; }
inline std::string profile_topic(const std::string& search) { return "profile/" + search + "/"; }
inline std::string power_topic(const std::string& search) { return "power/" + search + "/"; }

}  // namespace dechirp
