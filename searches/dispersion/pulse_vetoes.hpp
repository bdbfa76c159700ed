#pragma once

#include <string_view>

#include "pipeline/post/frame_profile.hpp"
#include "pipeline/post/signal_model.hpp"

namespace dechirp::dispersion {

/// Holds a pulse against its frame's power at DM 0. At its DM, the band's edges arrive `first` and `last` samples after
/// the centre. Returns the reason that it is not a pulse, or nothing.
std::string_view veto_pulse(const Candidate& pulse, double first, double last, const FrameProfile& profile,
                            bool seeks_undispersed);

}  // namespace dechirp::dispersion
