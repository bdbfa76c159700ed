#pragma once

namespace dechirp {

/// ln Q(powers, sum): how likely that many noise powers, each of mean 1, are to add up to more than `sum`.
/// It is finite for every finite sum.
double log_tail(double powers, double sum);

}  // namespace dechirp
