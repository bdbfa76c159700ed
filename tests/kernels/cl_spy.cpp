// Stands between a program and the OpenCL loader, linked ahead of it or named in LD_PRELOAD. The environment steers it:
//
//   CL_SPY_LOG         a file that gains a line for each call that creates or releases a buffer, a program or a kernel
//   CL_SPY_FIND        text that is replaced in kernel sources...
//   CL_SPY_PUT         ...by this
//   CL_SPY_SOURCES     a folder that gains a file for each program's source, before that
//   CL_SPY_BINARIES    a folder that keeps built programs, for a driver that would compile each one anew
//   CL_SPY_POSE        "amd" or "clover": devices claim to be GPUs with 64 KB of local memory, and OpenCL C 1.1
//   CL_SPY_FAULT_FILE  a file whose first word, for as long as it exists, is the device's fault
//
//   error    launches, transfers, waits and events fail
//   second   launches fail, but only on a platform's second device
//   hang     events never complete, and blocking calls block
//   wrong    every float that is read back is half as large again, which only a comparison can reveal
//   garbage  every bit that is read back is set
//   build    programs do not compile
//   full     buffers cannot be created
//
// The driver itself never meets a fault, so any driver will do, and it is well again as soon as the file goes.

#include <CL/cl.h>
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <utility>

namespace {

std::atomic<std::uint64_t> launches = 0;

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

template <class Function>
Function* logged(const char* name) {
  if (const char* path = std::getenv("CL_SPY_LOG")) std::ofstream(path, std::ios::app) << name << '\n';
  return next<Function>(name);
}

std::string fault() {
  std::string word;
  if (const char* path = std::getenv("CL_SPY_FAULT_FILE")) std::ifstream(path) >> word;
  return word;
}

bool is_on_second_device(cl_command_queue queue) {
  const auto ask_queue = next<decltype(clGetCommandQueueInfo)>("clGetCommandQueueInfo");
  const auto ask_device = next<decltype(clGetDeviceInfo)>("clGetDeviceInfo");
  cl_device_id device = nullptr;
  cl_platform_id platform = nullptr;
  std::array<cl_device_id, 2> devices{};
  ask_queue(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), static_cast<void*>(&device), nullptr);
  ask_device(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), static_cast<void*>(&platform), nullptr);
  next<decltype(clGetDeviceIDs)>("clGetDeviceIDs")(platform, CL_DEVICE_TYPE_ALL, 2, devices.data(), nullptr);
  return device == devices[1];
}

/// What a call returns in place of doing its work, if that is not CL_SUCCESS.
cl_int admit(bool blocking) {
  while (blocking && fault() == "hang") std::this_thread::sleep_for(std::chrono::milliseconds(5));
  return fault() == "error" ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
}

/// Counts and indices look like far smaller floats than these, and so stay as they are.
void inflate_floats(char* bytes, std::size_t size) {
  for (std::size_t at = 0; at + sizeof(float) <= size; at += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, bytes + at, sizeof value);
    if (std::abs(value) > 1e-20F && std::abs(value) < 1e30F) value *= 1.5F;
    std::memcpy(bytes + at, &value, sizeof value);
  }
}

/// The file for this source in the folder that the variable names, or nothing.
std::string file_for(const char* variable, const std::string& source, const char* extension) {
  const char* folder = std::getenv(variable);
  return folder == nullptr ? ""
                           : std::string(folder) + "/" + std::to_string(std::hash<std::string>{}(source)) + extension;
}

/// Where the binary goes of the program that this thread has just made from source.
thread_local std::string unbuilt_binary;

cl_program load_binary(cl_context context, const std::string& path, cl_int* error) {
  std::ifstream file(path, std::ios::binary);
  const std::string binary(std::istreambuf_iterator<char>(file), {});
  cl_device_id device = nullptr;
  clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(cl_device_id), static_cast<void*>(&device), nullptr);
  const std::size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  return clCreateProgramWithBinary(context, 1, &device, &size, &bytes, nullptr, error);
}

void store_binary(cl_program program, const std::string& path) {
  std::size_t size = 0;
  clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
  std::string binary(size, '\0');
  char* bytes = binary.data();
  if (clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, static_cast<void*>(&bytes), nullptr) != CL_SUCCESS)
    return;
  const std::string unfinished = path + std::to_string(gettid());
  std::ofstream(unfinished, std::ios::binary) << binary;
  std::filesystem::rename(unfinished, path);
}

}  // namespace

#define NEXT(function) next<decltype(function)>(#function)
#define LOGGED(function) logged<decltype(function)>(#function)

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void* value, size_t* used) {
  const cl_int result = NEXT(clGetDeviceInfo)(device, name, size, value, used);
  const char* pose = std::getenv("CL_SPY_POSE");
  if (pose == nullptr || value == nullptr || result != CL_SUCCESS) return result;
  if (name == CL_DEVICE_TYPE) *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  if (name == CL_DEVICE_LOCAL_MEM_SIZE) *static_cast<cl_ulong*>(value) = 64 << 10;
  if (name == CL_DEVICE_OPENCL_C_VERSION && pose == std::string("clover")) {
    std::strncpy(static_cast<char*>(value), "OpenCL C 1.1", size);
  }
  return result;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* error) {
  if (fault() == "full") {
    if (error != nullptr) *error = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return nullptr;
  }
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
  std::ofstream(file_for("CL_SPY_SOURCES", source, ".cl")) << source;
  const char* find = std::getenv("CL_SPY_FIND");
  const char* put = std::getenv("CL_SPY_PUT");
  const std::size_t at = find != nullptr && put != nullptr ? source.find(find) : std::string::npos;
  if (at != std::string::npos) source.replace(at, std::strlen(find), put);
  if (fault() == "build") source += "\n#error the compiler is out of order\n";
  unbuilt_binary = file_for("CL_SPY_BINARIES", source, ".bin");
  if (std::filesystem::exists(unbuilt_binary)) return load_binary(context, std::exchange(unbuilt_binary, {}), error);
  const char* text = source.c_str();
  return LOGGED(clCreateProgramWithSource)(context, 1, &text, nullptr, error);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                      void(CL_CALLBACK* notify)(cl_program, void*), void* data) {
  const cl_int result = NEXT(clBuildProgram)(program, count, devices, options, notify, data);
  const std::string path = std::exchange(unbuilt_binary, {});
  if (result == CL_SUCCESS && !path.empty()) store_binary(program, path);
  return result;
}

extern "C" std::uint64_t cl_spy_launches() { return launches; }

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t* offset,
                              const size_t* global, const size_t* local, cl_uint waits, const cl_event* awaited,
                              cl_event* event) {
  if (const cl_int refusal = admit(false)) return refusal;
  if (fault() == "second" && is_on_second_device(queue)) return CL_OUT_OF_RESOURCES;
  ++launches;
  return NEXT(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, local, waits, awaited, event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                            const void* host, cl_uint waits, const cl_event* awaited, cl_event* event) {
  if (const cl_int refusal = admit(blocking != CL_FALSE)) return refusal;
  return NEXT(clEnqueueWriteBuffer)(queue, buffer, blocking, offset, size, host, waits, awaited, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                           void* host, cl_uint waits, const cl_event* awaited, cl_event* event) {
  if (const cl_int refusal = admit(blocking != CL_FALSE)) return refusal;
  const std::string now = fault();
  // What is to be spoilt must have arrived.
  if (now == "wrong" || now == "garbage") blocking = CL_TRUE;
  const cl_int result = NEXT(clEnqueueReadBuffer)(queue, buffer, blocking, offset, size, host, waits, awaited, event);
  if (now == "wrong") inflate_floats(static_cast<char*>(host), size);
  if (now == "garbage") std::memset(host, 0xFF, size);
  return result;
}

/// Even when it fails it waits, since the caller may go on to free what the driver is still using.
cl_int clFinish(cl_command_queue queue) {
  const cl_int refusal = admit(true);
  const cl_int result = NEXT(clFinish)(queue);
  return refusal != CL_SUCCESS ? refusal : result;
}

cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
  if (const cl_int refusal = admit(true)) return refusal;
  return NEXT(clWaitForEvents)(count, events);
}

cl_int clGetEventInfo(cl_event event, cl_event_info name, size_t size, void* value, size_t* used) {
  const cl_int result = NEXT(clGetEventInfo)(event, name, size, value, used);
  if (name != CL_EVENT_COMMAND_EXECUTION_STATUS || value == nullptr) return result;
  const std::string now = fault();
  if (now == "hang") *static_cast<cl_int*>(value) = CL_RUNNING;
  if (now == "error") *static_cast<cl_int*>(value) = CL_OUT_OF_RESOURCES;
  return result;
}
