#include "datatype/layout.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/buffer.hpp"
#include "base/failure.hpp"
#include "datatype/pinned.hpp"
#include "hear/error.hpp"

namespace hear::shim {
namespace {

constexpr std::size_t kPieceBytes = std::size_t{256} << 10;

// Calls use(address, count, type) for these elements. MPICH will not pack from or to MPI_BOTTOM, so
// there the same memory is described from another address.
template <typename Use>
void with_address(const std::byte* address, std::size_t count, MPI_Datatype type, const Use& use) {
  const int length = static_cast<int>(count);
  if (address != nullptr) return check(use(const_cast<std::byte*>(address), length, type));
  std::byte anchor{};
  const MPI_Aint back = -reinterpret_cast<MPI_Aint>(&anchor);
  MPI_Datatype shifted = MPI_DATATYPE_NULL;
  check(PMPI_Type_create_hindexed(1, &length, &back, type, &shifted));
  check(PMPI_Type_commit(&shifted));
  check(use(&anchor, 1, shifted));
  HEAR_REAL(Type_free)(&shifted);
}

// Having no gaps is not enough, as a datatype may list its parts in any order.
bool is_in_order(MPI_Datatype type) {
  const int combiner = combiner_of(type);
  if (combiner == MPI_COMBINER_NAMED) {
    int size = 0;
    MPI_Aint begin = 0;
    MPI_Aint extent = 0;
    check(PMPI_Type_size(type, &size));
    check(PMPI_Type_get_extent(type, &begin, &extent));
    return extent == size;
  }
  if (combiner != MPI_COMBINER_DUP && combiner != MPI_COMBINER_CONTIGUOUS) return false;
  int integer = 0;
  MPI_Aint address = 0;
  MPI_Datatype part = MPI_DATATYPE_NULL;
#if HEAR_HAS_MPI_Type_get_contents_c
  MPI_Count large = 0;
  check(PMPI_Type_get_contents_c(type, 1, 1, 1, 1, &integer, &address, &large, &part));
#else
  check(PMPI_Type_get_contents(type, 1, 1, 1, &integer, &address, &part));
#endif
  const bool in_order = is_in_order(part);
  const int made_by = combiner_of(part);
  if (made_by != MPI_COMBINER_NAMED && made_by != MPI_COMBINER_F90_INTEGER &&
      made_by != MPI_COMBINER_F90_REAL && made_by != MPI_COMBINER_F90_COMPLEX) {
    HEAR_REAL(Type_free)(&part);
  }
  return in_order;
}

}  // namespace

std::byte* moved(const void* base, MPI_Aint bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::intptr_t>(base) + bytes);
}

void pack(const std::byte* elements, std::size_t count, MPI_Datatype type,
          std::span<std::byte> packed, MPI_Comm comm) {
  with_address(elements, count, type, [&](void* from, int length, MPI_Datatype described) {
    int position = 0;
    return PMPI_Pack(from, length, described, packed.data(), static_cast<int>(packed.size()),
                     &position, comm);
  });
}

void unpack(std::span<const std::byte> packed, std::byte* elements, std::size_t count,
            MPI_Datatype type, MPI_Comm comm) {
  with_address(elements, count, type, [&](void* to, int length, MPI_Datatype described) {
    int position = 0;
    return PMPI_Unpack(packed.data(), static_cast<int>(packed.size()), &position, to, length,
                       described, comm);
  });
}

int combiner_of(MPI_Datatype type) {
  int combiner = MPI_COMBINER_NAMED;
#if HEAR_HAS_MPI_Type_get_envelope_c
  MPI_Count counts[4] = {};
  check(PMPI_Type_get_envelope_c(type, counts, counts + 1, counts + 2, counts + 3, &combiner));
#else
  int counts[3] = {};
  check(PMPI_Type_get_envelope(type, counts, counts + 1, counts + 2, &combiner));
#endif
  return combiner;
}

// Neither MPI says what a pointer is, but a CUDA-aware one has loaded the driver, which does.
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

struct Layout::Scattered {
  Scattered(MPI_Datatype datatype, MPI_Comm any, std::size_t packed_size, MPI_Aint stride)
      : pinned(datatype, MPI_OP_NULL),
        type(datatype),
        comm(any),
        size(packed_size),
        extent(stride) {}

  Pinned pinned;
  MPI_Datatype type;
  MPI_Comm comm;
  std::size_t size;
  MPI_Aint extent;
};

Layout::Layout(const void* buffer, MPI_Count count, MPI_Datatype type, MPI_Comm comm)
    : base_(moved(buffer, 0)) {
  if (count < 0) throw Refusal{MPI_ERR_COUNT};
#if !defined(OPEN_MPI)
  if (count == 0) return;  // MPICH then takes any datatype
#endif
  if (type == MPI_DATATYPE_NULL) throw Refusal{MPI_ERR_TYPE};
  MPI_Count size = 0;
  check(PMPI_Type_size_x(type, &size));
  if (__builtin_mul_overflow(count, size, &bytes_)) throw Refusal{MPI_ERR_COUNT};
  if (bytes_ == 0) return;
  if (buffer == MPI_IN_PLACE) throw Refusal{MPI_ERR_BUFFER};
  require_host_memory(buffer);
  if (is_in_order(type)) {
    if (buffer == nullptr) throw Refusal{MPI_ERR_BUFFER};
    return;
  }
  if (size > INT32_MAX) {
    throw Refusal{
        MPI_ERR_TYPE,
        "one element of this scattered datatype is over 2 GiB; send several smaller ones"};
  }
  // The library says whether it is committed.
  std::byte unused[2];
  int position = 0;
  if (PMPI_Pack(&unused[0], 0, type, &unused[1], 1, &position, comm) != MPI_SUCCESS)
    throw Refusal{MPI_ERR_TYPE};
  MPI_Aint begin = 0;
  MPI_Aint extent = 0;
  check(PMPI_Type_get_extent(type, &begin, &extent));
  scattered_ = std::make_shared<Scattered>(type, comm, size, extent);
}

Layout Layout::snapshot() const {
  Layout own;
  own.owned_ = std::make_unique_for_overwrite<std::byte[]>(bytes_);
  own.base_ = own.owned_.get();
  own.bytes_ = bytes_;
  copy(*this, own);
  return own;
}

// Calls whole(address, elements, bytes before, bytes) for runs of whole elements, and
// cut(bytes of the held element, bytes before) for parts of one.
void Cursor::for_each_piece(std::size_t offset, std::size_t bytes, const auto& whole,
                            const auto& cut) {
  const Layout::Scattered& type = *layout_.scattered_;
  for (std::size_t done = 0, step = 0; done < bytes; done += step) {
    const std::size_t index = (offset + done) / type.size;
    const std::size_t skipped = (offset + done) % type.size;
    std::byte* address = moved(layout_.base_, static_cast<MPI_Aint>(index) * type.extent);
    if (skipped == 0 && bytes - done >= type.size) {
      flush();
      held_ = SIZE_MAX;
      step = (bytes - done) / type.size * type.size;
      whole(address, step / type.size, done, step);
      continue;
    }
    if (held_ != index) {
      flush();
      element_.resize(type.size);
      pack(address, 1, type.type, element_, type.comm);
      held_ = index;
    }
    step = std::min(type.size - skipped, bytes - done);
    cut(std::span(element_).subspan(skipped, step), done);
  }
}

const std::byte* Cursor::read(std::size_t offset, std::span<std::byte> scratch) {
  if (!layout_.scattered_) return layout_.base_ + offset;
  const Layout::Scattered& type = *layout_.scattered_;
  for_each_piece(
      offset, scratch.size(),
      [&](std::byte* address, std::size_t count, std::size_t done, std::size_t bytes) {
        pack(address, count, type.type, scratch.subspan(done, bytes), type.comm);
      },
      [&](std::span<std::byte> part, std::size_t done) {
        std::ranges::copy(part, &scratch[done]);
      });
  return scratch.data();
}

void Cursor::copy_out(std::size_t offset, std::span<std::byte> out) {
  const std::byte* bytes = read(offset, out);
  if (bytes != out.data() && !out.empty()) std::memcpy(out.data(), bytes, out.size());
}

void Cursor::write(std::size_t offset, std::span<const std::byte> data) {
  if (offset >= layout_.bytes_ || data.empty()) return;
  data = data.first(std::min(data.size(), layout_.bytes_ - offset));
  if (!layout_.scattered_)
    return static_cast<void>(std::memmove(layout_.base_ + offset, data.data(), data.size()));
  const Layout::Scattered& type = *layout_.scattered_;
  for_each_piece(
      offset, data.size(),
      [&](std::byte* address, std::size_t count, std::size_t done, std::size_t bytes) {
        unpack(data.subspan(done, bytes), address, count, type.type, type.comm);
      },
      [&](std::span<std::byte> part, std::size_t done) {
        std::ranges::copy(data.subspan(done, part.size()), part.begin());
        changed_ = true;
      });
}

void Cursor::flush() {
  if (!std::exchange(changed_, false)) return;
  const Layout::Scattered& type = *layout_.scattered_;
  unpack(element_, moved(layout_.base_, static_cast<MPI_Aint>(held_) * type.extent), 1, type.type,
         type.comm);
}

void Cursor::wipe(std::size_t bytes) {
  bytes = std::min(bytes, layout_.bytes_);
  const std::vector<std::byte> zeros(std::min(bytes, kPieceBytes));
  for (std::size_t done = 0; done < bytes; done += kPieceBytes) {
    write(done, std::span(zeros).first(std::min(kPieceBytes, bytes - done)));
  }
  flush();
}

int copy(const Layout& from, const Layout& to) {
  Cursor reader(from);
  Cursor writer(to);
  const Buffer scratch(std::min(from.bytes(), kPieceBytes));
  for (std::size_t done = 0; done < from.bytes(); done += kPieceBytes) {
    const std::size_t bytes = std::min(kPieceBytes, from.bytes() - done);
    writer.write(done, {reader.read(done, {scratch.data(), bytes}), bytes});
  }
  writer.flush();
  return from.bytes() > to.bytes() ? MPI_ERR_TRUNCATE : MPI_SUCCESS;
}

}  // namespace hear::shim
