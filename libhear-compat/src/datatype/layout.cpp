#include "datatype/layout.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/failure.hpp"
#include "datatype/typemap_cache.hpp"
#include "hear/error.hpp"

namespace hear::shim {
namespace {

constexpr std::size_t kPieceBytes = std::size_t{16} << 10;

}  // namespace

void pack(const std::byte* elements, std::size_t count, MPI_Datatype type,
          std::span<std::byte> packed, MPI_Comm comm) {
  const Layout from(elements, static_cast<MPI_Count>(count), typemap_of(type, comm));
  if (from.bytes() > packed.size()) throw Refusal{MPI_ERR_TRUNCATE};
  Cursor(from).copy_out(0, packed.first(from.bytes()));
}

void unpack(std::span<const std::byte> packed, std::byte* elements, std::size_t count,
            MPI_Datatype type, MPI_Comm comm) {
  Cursor(Layout(elements, static_cast<MPI_Count>(count), typemap_of(type, comm))).write(0, packed);
}

// Neither MPI can be asked whether a pointer is a GPU's. A CUDA-aware MPI has loaded the CUDA
// driver, which can.
void require_host_memory(const void* pointer) {
  using Query = int (*)(void* answer, int attribute, std::uintptr_t pointer);
  static const auto kQuery = reinterpret_cast<Query>(dlsym(RTLD_DEFAULT, "cuPointerGetAttribute"));
  if (kQuery == nullptr) return;
  constexpr int kMemoryType = 2;
  constexpr int kIsManaged = 8;
  constexpr unsigned kDevice = 2;
  const auto ask = [&](int attribute) {
    unsigned answer = 0;
    return kQuery(&answer, attribute, reinterpret_cast<std::uintptr_t>(pointer)) == 0 ? answer : 0;
  };
  if (ask(kMemoryType) == kDevice && ask(kIsManaged) == 0) {
    refuse("GPU buffers are not supported; copy the data to host memory first");
  }
}

Layout::Layout(const void* buffer, MPI_Count count, MPI_Datatype type, MPI_Comm comm)
    : base_(moved(buffer, 0)) {
  if (count < 0) throw Refusal{MPI_ERR_COUNT};
#if !defined(OPEN_MPI)
  if (count == 0) return;  // MPICH then takes any datatype
#endif
  const Typemap* typemap = named_typemaps.find(type);
  std::shared_ptr<const Typemap> held;
  if (typemap == nullptr || !place(count, *typemap)) {
    held = typemap_of(type, comm);
    typemap = held.get();
    if (!place(count, *typemap)) scattered_ = std::move(held);
  }
  if (bytes_ == 0) return;
  // A null buffer is MPI_BOTTOM if the datatype holds addresses.
  if (buffer == MPI_IN_PLACE || (buffer == nullptr && typemap->true_bounds().lower == 0)) {
    throw Refusal{MPI_ERR_BUFFER};
  }
  require_host_memory(moved(buffer, typemap->true_bounds().lower));
}

Layout::Layout(const void* address, MPI_Count count, std::shared_ptr<const Typemap> typemap)
    : base_(moved(address, 0)) {
  if (count < 0) throw Refusal{MPI_ERR_COUNT};
  if (!place(count, *typemap)) scattered_ = std::move(typemap);
}

inline bool Layout::place(MPI_Count count, const Typemap& typemap) {
  MPI_Count bytes = 0;
  if (__builtin_mul_overflow(count, typemap.size(), &bytes)) throw Refusal{MPI_ERR_COUNT};
  bytes_ = static_cast<std::size_t>(bytes);
  if (bytes_ == 0) return true;
  if (!typemap.is_contiguous(static_cast<std::size_t>(count))) return false;
  base_ = moved(base_, typemap.true_bounds().lower);
  return true;
}

// Open MPI accepts a message that ends inside a basic element. MPICH accepts one only into
// contiguous memory.
int Layout::error_for_short_message([[maybe_unused]] std::size_t message_bytes) const {
#if !defined(OPEN_MPI)
  if (scattered_->cuts_basic_element(skipped_ + message_bytes)) return MPI_ERR_TRUNCATE;
#endif
  return MPI_SUCCESS;
}

Layout Layout::slice(std::size_t offset, std::size_t bytes) const {
  offset = std::min(offset, bytes_);
  Layout part = *this;
  part.bytes_ = std::min(bytes, bytes_ - offset);
  if (scattered_) {
    part.skipped_ += offset;
  } else {
    part.base_ += offset;
  }
  return part;
}

Layout Layout::snapshot() const {
  Layout own;
  own.owned_ = std::make_unique_for_overwrite<std::byte[]>(bytes_);
  own.base_ = own.owned_.get();
  own.bytes_ = bytes_;
  copy(*this, own);
  return own;
}

void Cursor::copy_out(std::size_t offset, std::span<std::byte> out) const {
  const std::byte* bytes = read(offset, out);
  if (bytes != out.data() && !out.empty()) std::memmove(out.data(), bytes, out.size());
}

void Cursor::write(std::size_t offset, std::span<const std::byte> data) const {
  if (offset >= layout_.bytes_ || data.empty()) return;
  data = data.first(std::min(data.size(), layout_.bytes_ - offset));
  if (layout_.scattered_)
    return layout_.scattered_->unpack(data, layout_.base_, layout_.skipped_ + offset);
  std::memmove(layout_.base_ + offset, data.data(), data.size());
}

void Cursor::wipe(std::size_t bytes) const {
  bytes = std::min(bytes, layout_.bytes_);
  const std::vector<std::byte> zeros(std::min(bytes, kPieceBytes));
  for (std::size_t done = 0; done < bytes; done += kPieceBytes) {
    write(done, std::span(zeros).first(std::min(kPieceBytes, bytes - done)));
  }
}

int copy(const Layout& from, const Layout& to) {
  const Cursor reader(from);
  const Cursor writer(to);
  const std::size_t bytes = std::min(from.bytes(), to.bytes());
  if (from.contiguous() != nullptr) {
    writer.write(0, {from.contiguous(), bytes});
  } else if (to.contiguous() != nullptr) {
    reader.copy_out(0, {to.contiguous(), bytes});
  } else {
    std::byte scratch[kPieceBytes];
    for (std::size_t done = 0; done < bytes; done += kPieceBytes) {
      const std::size_t step = std::min(kPieceBytes, bytes - done);
      writer.write(done, {reader.read(done, {scratch, step}), step});
    }
  }
  return from.bytes() > to.bytes() ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
}

}  // namespace hear::shim
