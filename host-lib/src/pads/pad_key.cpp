#include "pads/pad_key.hpp"

#include <array>

#include "hear/pads.hpp"
#include "hear/settings.hpp"

namespace hear {
namespace {

const PadKernels& checked_kernels() {
  const PadKernels& kernels = pad_kernels(cpu_path());
  if (!agrees_with_openssl(kernels)) {
    throw Error(Failure::system, "the " + name(cpu_path()) +
                                     " kernels disagree with OpenSSL's AES on this CPU; set " +
                                     kCpuPathSetting.name + " to another path, such as portable");
  }
  return kernels;
}

}  // namespace

PadKey::PadKey(const PadKernels& table, const std::byte* key) : kernels(table) {
  if (kernels.expand != nullptr) {
    kernels.expand(key, schedule);
  } else {
    portable_ = std::make_unique<PortableAes>(key);
    schedule.portable = portable_.get();
  }
}

PadKey::~PadKey() {
  wipe(&schedule, sizeof(schedule));
}

const PadKernels& pad_kernels(CpuPath path) {
#if defined(__x86_64__)
  if (path == CpuPath::aesni) return kAesniPads;
  if (path == CpuPath::vaes) return has_avx512() ? kVaes512Pads : kVaesPads;
#else
  if (path == CpuPath::neon) return kNeonPads;
#endif
  return kPortablePads;
}

bool agrees_with_openssl(const PadKernels& kernels) {
  constexpr std::size_t kBlocks = 69;  // whole batches and a remainder on every path
  constexpr Counter kOwn{0x0123456789abcdfe, 0x1122334455667788};
  constexpr Counter kNext{0x0f1e2d3c4b5a6978, 0x8796a5b4c3d2e1f0};
  const auto outputs = [&](const PadKernels& table) {
    const PadKey key(table, reinterpret_cast<const std::byte*>("a public test key"));
    std::array<std::byte, kBlocks * kBlockBytes> data{};
    table.fill(key.schedule, kOwn, kBlocks, data.data());
    for (const MaskKernel mask :
         {table.add[0], table.add[1], table.add[2], table.add[3], table.bit_xor}) {
      mask(key.schedule, &kOwn, &kNext, data.data(), kBlocks, data.data());
      mask(key.schedule, &kOwn, nullptr, data.data(), kBlocks, data.data());
      mask(key.schedule, nullptr, &kNext, data.data(), kBlocks, data.data());
      mask(key.schedule, &kOwn, nullptr, data.data(), kBlocks, data.data());
    }
    return data;
  };
  return outputs(kernels) == outputs(kPortablePads);
}

std::shared_ptr<const PadKey> make_pad_key(const Secret& secret) {
  static const PadKernels& kKernels = checked_kernels();
  return std::make_shared<PadKey>(kKernels, secret.derive("pads").bytes().data());
}

}  // namespace hear
