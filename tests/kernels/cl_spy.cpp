// Stands between a program and the OpenCL loader, linked ahead of it or named in LD_PRELOAD. The environment steers it:
//
//   CL_SPY_LOG     a file that gains a line for each call that creates or releases a buffer, a program or a kernel
//   CL_SPY_FIND    text that is replaced in kernel sources...
//   CL_SPY_PUT     ...by this
//   CL_SPY_STATUS  a status that every event reports

#include <CL/cl.h>
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

namespace {

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

template <class Function>
Function* logged(const char* name) {
  if (const char* path = std::getenv("CL_SPY_LOG")) std::ofstream(path, std::ios::app) << name << '\n';
  return next<Function>(name);
}

}  // namespace

#define LOGGED(function) logged<decltype(function)>(#function)

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* error) {
  return LOGGED(clCreateBuffer)(context, flags, size, host, error);
}

cl_mem clCreateSubBuffer(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type, const void* info,
                         cl_int* error) {
  return LOGGED(clCreateSubBuffer)(buffer, flags, type, info, error);
}

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* error) {
  return LOGGED(clCreateKernel)(program, name, error);
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint room, cl_kernel* kernels, cl_uint* count) {
  return LOGGED(clCreateKernelsInProgram)(program, room, kernels, count);
}

cl_int clReleaseMemObject(cl_mem buffer) { return LOGGED(clReleaseMemObject)(buffer); }
cl_int clReleaseKernel(cl_kernel kernel) { return LOGGED(clReleaseKernel)(kernel); }
cl_int clReleaseProgram(cl_program program) { return LOGGED(clReleaseProgram)(program); }

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** pieces, const size_t* lengths,
                                     cl_int* error) {
  std::string source;
  for (cl_uint i = 0; i < count; ++i) {
    source.append(pieces[i], lengths != nullptr && lengths[i] != 0 ? lengths[i] : std::strlen(pieces[i]));
  }
  const char* find = std::getenv("CL_SPY_FIND");
  const char* put = std::getenv("CL_SPY_PUT");
  const std::size_t at = find != nullptr && put != nullptr ? source.find(find) : std::string::npos;
  if (at != std::string::npos) source.replace(at, std::strlen(find), put);
  const char* text = source.c_str();
  return LOGGED(clCreateProgramWithSource)(context, 1, &text, nullptr, error);
}

cl_int clGetEventInfo(cl_event event, cl_event_info name, size_t size, void* value, size_t* used) {
  const cl_int result = next<decltype(clGetEventInfo)>("clGetEventInfo")(event, name, size, value, used);
  const char* status = std::getenv("CL_SPY_STATUS");
  if (status != nullptr && name == CL_EVENT_COMMAND_EXECUTION_STATUS && value != nullptr) {
    *static_cast<cl_int*>(value) = std::atoi(status);
  }
  return result;
}
