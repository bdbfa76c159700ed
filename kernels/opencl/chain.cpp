#include "kernels/opencl/chain.hpp"

#include "kernels/opencl/chirp_fold.hpp"
#include "kernels/opencl/line_bank.hpp"
#include "kernels/opencl/period_bank.hpp"
#include "kernels/opencl/sweep_map.hpp"
#include "kernels/operations/chirp_fold.hpp"

namespace dechirp::opencl {

std::unique_ptr<DeviceChain> make_device_chain(const DeviceChainSetup& setup) {
  const Chain* chain = setup.bank.chain.get();
  if (dynamic_cast<const LineBank*>(chain) != nullptr) return std::make_unique<DeviceLineBank>(setup);
  if (dynamic_cast<const ChirpFold*>(chain) != nullptr) return make_device_chirp_fold(setup);
  if (dynamic_cast<const SweepMap*>(chain) != nullptr) return make_device_sweep_map(setup);
  if (dynamic_cast<const PeriodBank*>(chain) != nullptr) return make_device_period_bank(setup);
  throw BackendError(setup.bank.name + " has no form for a device");
}

}  // namespace dechirp::opencl
