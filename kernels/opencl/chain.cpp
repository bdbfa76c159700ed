#include "kernels/opencl/chain.hpp"

#include "kernels/opencl/line_bank.hpp"

namespace dechirp::opencl {

std::unique_ptr<DeviceChain> make_device_chain(const DeviceChainSetup& setup) {
  const Chain* chain = setup.bank.chain.get();
  if (dynamic_cast<const LineBank*>(chain) != nullptr) return std::make_unique<DeviceLineBank>(setup);
  throw BackendError(setup.bank.name + " has no form for a device");
}

}  // namespace dechirp::opencl
