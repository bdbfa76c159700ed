#include "io/recordings/late_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "dechirp/error.hpp"

namespace dechirp {

constinit LateLibrary cfitsio_library(DECHIRP_CFITSIO_SONAME, "CFITSIO");
constinit LateLibrary hdf5_library(DECHIRP_HDF5_SONAME, "HDF5");
constinit LateLibrary pcap_library(DECHIRP_PCAP_SONAME, "libpcap");

void* LateLibrary::find(const char* symbol) {
  std::call_once(loading_, [this] { handle_ = dlopen(soname_, RTLD_LAZY | RTLD_LOCAL); });
  void* const address = handle_ != nullptr ? dlsym(handle_, symbol) : nullptr;
  if (address != nullptr) return address;
  throw InputError(fmt::format("this file needs {}, but {} {}.\nInstall the package that holds it.", package_, soname_,
                               handle_ == nullptr ? "cannot be loaded" : fmt::format("has no {}", symbol)));
}

}  // namespace dechirp
