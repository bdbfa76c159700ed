#pragma once

namespace dechirp {

/// ln Q(powers, sum): how likely that many noise powers, each of mean 1, are to add up to more than `sum`.
/// It is finite for every finite sum.
double log_tail(double powers, double sum);

/// The same for a Gaussian of deviation 1 to exceed `sigma`, and the reverse, which gives 0 for a chance over a half.
double log_gaussian_tail(double sigma);
double gaussian_sigma(double log_chance);

}  // namespace dechirp
