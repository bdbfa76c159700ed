#pragma once

#include <string_view>

namespace dechirp {

/// The nine lines that start turboSETI's .dat files, as a format of {fmt}. Its readers go by line and by tab.
inline constexpr std::string_view kHitsHeading =
    "# -------------------------- o --------------------------\n"
    "# File ID: {file} \n"
    "# -------------------------- o --------------------------\n"
    "# Source:{source}\n"
    "# MJD: {mjd:18.12f}\tRA: {ra}\tDEC: {dec}\n"
    "# DELTAT: {step_s:.9f}\tDELTAF(Hz): {bin_hz:.9f}\tmax_drift_rate: {fastest:.6f}\tobs_length: {span_s:.9f}\n"
    "# --------------------------\n"
    "# Top_Hit_# \tDrift_Rate \tSNR \tUncorrected_Frequency \tCorrected_Frequency \tIndex \tfreq_start \tfreq_end \t"
    "SEFD \tSEFD_freq \tCoarse_Channel_Number \tFull_number_of_hits \t\n"
    "# --------------------------\n";

}  // namespace dechirp
