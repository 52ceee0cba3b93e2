#include "reduce/wire_types.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/failure.hpp"

namespace hear::shim {
namespace {

// The software FPU is one user operation. The datatype, a granule of lanes, tells it the plane.
struct Fpu {
  std::mutex mutex;
  MPI_Op op = MPI_OP_NULL;
  std::vector<std::pair<MPI_Datatype, Plane>> planes;
};

Fpu& fpu() {
  static Fpu& kFpu = *new Fpu;
  return kFpu;
}

void run_fpu(void* operand, void* total, int* granules, MPI_Datatype* type) {
  std::unique_lock lock(fpu().mutex);
  const auto found =
      std::ranges::find_if(fpu().planes, [&](const auto& entry) { return entry.first == *type; });
  if (found == fpu().planes.end()) abort_job("HFP", "the MPI library changed the datatype");
  const Plane plane = found->second;
  lock.unlock();
  plane.combine(static_cast<std::byte*>(total), static_cast<const std::byte*>(operand),
                *granules * hfp::granule_lanes(plane.lane_bits));
}

MPI_Datatype fpu_type(const Plane& plane, std::size_t bytes) {
  const std::lock_guard lock(fpu().mutex);
  if (fpu().op == MPI_OP_NULL) check(PMPI_Op_create(run_fpu, 1, &fpu().op));
  for (const auto& [type, known] : fpu().planes) {
    if (known.lane_op == plane.lane_op && known.format == plane.format) return type;
  }
  MPI_Datatype type = MPI_DATATYPE_NULL;
  check(PMPI_Type_contiguous(static_cast<int>(bytes), MPI_BYTE, &type));
  check(PMPI_Type_commit(&type));
  return fpu().planes.emplace_back(type, plane).first;
}

}  // namespace

WireType::WireType(const Plane& plane) : bytes(hfp::packed_bytes(plane.lane_bits, 1)) {
  if (plane.lane_op == LaneOp::hfp_add || plane.lane_op == LaneOp::hfp_multiply) {
    type = fpu_type(plane, bytes);
    op = fpu().op;
  } else if (plane.lane_op == LaneOp::bit_xor) {
    type = bytes == 8   ? MPI_UINT64_T
           : bytes == 4 ? MPI_UINT32_T
           : bytes == 2 ? MPI_UINT16_T
                        : MPI_UINT8_T;
    op = MPI_BXOR;
  } else {
    type = bytes == 8 ? MPI_UINT64_T : MPI_UINT32_T;
    op = plane.lane_op == LaneOp::add ? MPI_SUM : MPI_PROD;
    widened = bytes < 4;
  }
}

void free_wire_types() {
  for (auto& [type, plane] : fpu().planes) PMPI_Type_free(&type);
  fpu().planes.clear();
  if (fpu().op != MPI_OP_NULL) PMPI_Op_free(&fpu().op);
}

}  // namespace hear::shim
