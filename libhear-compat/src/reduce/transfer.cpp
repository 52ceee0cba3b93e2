#include "reduce/transfer.hpp"

#include <cstdint>
#include <cstring>

#include "base/failure.hpp"

namespace hear::shim {
namespace {

Collective on_the_wire(Collective collective) {
  return collective == Collective::reduce_scatter ? Collective::allreduce : collective;
}

}  // namespace

Transfer::Transfer(const WireType& type, Collective collective, std::span<std::byte> lanes)
    : type_(type), collective_(on_the_wire(collective)), lanes_(lanes) {}

bool Transfer::extend(const WireType& type, Collective collective, std::size_t bytes) {
  if (type != type_ || on_the_wire(collective) != collective_) return false;
  lanes_ = {lanes_.data(), lanes_.size() + bytes};
  return true;
}

void Transfer::start(const CollectiveCall& call, int root, bool nonblocking) {
  const std::size_t count = units();
  std::span<std::byte> data = lanes_;
  if (type_.widened) {
    const std::size_t bytes = count * sizeof(std::uint32_t);
    data = {widened_.emplace(bytes).data(), bytes};
    for (std::size_t i = 0; i < count; ++i) {
      hfp::store(data.data(), i,
                 static_cast<std::uint32_t>(hfp::load_bytes(lanes_.data(), i, type_.bytes)));
    }
  }
  const auto reduce = [&](auto blocking, auto immediate, const void* send, auto... to) {
    const int length = static_cast<int>(count);
    MPI_Comm comm = call.context->comm;
    call.check(nonblocking
                   ? immediate(send, data.data(), length, type_.type, type_.op, to..., comm,
                               request_.emplace().handle())
                   : blocking(send, data.data(), length, type_.type, type_.op, to..., comm));
  };
  switch (collective_) {
    case Collective::scan: return reduce(HEAR_REAL(Scan), HEAR_REAL(Iscan), MPI_IN_PLACE);
    case Collective::exscan: return reduce(HEAR_REAL(Exscan), HEAR_REAL(Iexscan), MPI_IN_PLACE);
    case Collective::reduce:
      return reduce(HEAR_REAL(Reduce), HEAR_REAL(Ireduce),
                    reduce_input(data, call.geometry().rank, root), root);
    default: return reduce(HEAR_REAL(Allreduce), HEAR_REAL(Iallreduce), MPI_IN_PLACE);
  }
}

void Transfer::finish(const CollectiveCall& call) {
  if (request_) call.check(request_->error);
  if (!widened_) return;
  const std::byte* sums = widened_->data();
  for (std::size_t i = 0, count = units(); i < count; ++i) {
    hfp::store_bytes(lanes_.data(), i, type_.bytes, hfp::load<std::uint32_t>(sums, i));
  }
}

// MPICH 4.0 takes MPI_IN_PLACE for an address at any root but 0, so those roots send a copy.
const void* Transfer::reduce_input(std::span<const std::byte> data, int rank, int root) {
  if (rank != root) return data.data();
  if (root == 0) return MPI_IN_PLACE;
  return std::memcpy(root_input_.emplace(data.size()).data(), data.data(), data.size());
}

}  // namespace hear::shim
