// The CUDA driver's pointer query, for one address that the test declares to be on a device.
#include <cstdint>

namespace {

std::uintptr_t device_address = 0;
bool is_managed = false;

}  // namespace

extern "C" void gpu_mock_declare(const void* address, bool managed) {
  device_address = reinterpret_cast<std::uintptr_t>(address);
  is_managed = managed;
}

extern "C" int cuPointerGetAttribute(void* answer, int attribute, std::uintptr_t pointer) {
  constexpr int kInvalidValue = 1;
  constexpr int kMemoryType = 2;
  constexpr unsigned kDevice = 2;
  if (pointer != device_address) return kInvalidValue;
  *static_cast<unsigned*>(answer) = attribute == kMemoryType ? kDevice : unsigned{is_managed};
  return 0;
}
