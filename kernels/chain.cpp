#include "kernels/operations/chain.hpp"

#include "kernels/operations/channelise.hpp"

namespace dechirp {

double trial_samples_per_frame(const BankPlan& bank, std::uint32_t inputs) {
  return bank.chain ? bank.chain->work_per_frame() : static_cast<double>(inputs) * bank.trial_count() * bank.length;
}

std::int64_t first_spectrum(const BankPlan& bank, const BankJob& job) {
  const std::int64_t average = bank.channeliser ? bank.channeliser->average : 1;
  return (job.first_sample + bank.length) / average - bank.chain->spectra;
}

float leniency_of(const BankJob& job) { return job.rehearsal ? job.rehearsal->leniency : 1; }

}  // namespace dechirp
