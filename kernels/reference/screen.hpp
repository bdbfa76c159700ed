#pragma once

#include <complex>
#include <functional>

#include "kernels/host/line_sums.hpp"

namespace dechirp {

/// Writes one polarisation of a span's frame, times the factor of a coarse trial, and conjugated for phase filters.
using CoarseProduct = std::function<void(std::uint32_t group, std::size_t term, std::complex<double>* points)>;

/// The plain screen of a span that has `terms` polarisations with valid samples.
Confirmations screen_plainly(const BankPlan& bank, std::size_t terms, const CoarseProduct& product);

}  // namespace dechirp
