// `masked` logical operations (section 5.4 of the HEAR paper). `land` and `lor` count the true
// values.
#include <bit>

#include "schemes/masked_lanes.hpp"

namespace hear {
namespace {

Plane plane_of(const Request& request) {
  if (request.op == Op::lxor) return {LaneOp::bit_xor, 8};
  return {LaneOp::add, lane_bits_for(static_cast<int>(std::bit_width(request.ranks)))};
}

class Logical final : public MaskedLanes {
 public:
  explicit Logical(const Request& request)
      : MaskedLanes(request, {"masked", {{{plane_of(request)}, info(request.dtype).bytes}}}) {}

 private:
  // Writes `input != pivot` for each input if `differs` is true, and otherwise `input == pivot`.
  static void compare(const std::byte* in, std::size_t in_bytes, std::uint32_t pivot, bool differs,
                      std::size_t count, std::byte* out, std::size_t out_bytes) {
    with_unsigned(in_bytes, [=]<typename In>(In) {
      with_unsigned(out_bytes, [=]<typename Out>(Out) {
        for (std::size_t i = 0; i < count; ++i) {
          hfp::store<Out>(out, i, (hfp::load<In>(in, i) != static_cast<In>(pivot)) == differs);
        }
      });
    });
  }

  void encode(const std::byte* values, const std::byte*, std::size_t count,
              std::byte* lanes) const override {
    compare(values, info(request().dtype).bytes, 0, true, count, lanes, plane().bytes(1));
  }

  void decode(const std::byte* lanes, const std::byte*, std::size_t count,
              std::uint32_t contributors, std::byte* result) const override {
    const bool all = request().op == Op::land;
    compare(lanes, plane().bytes(1), all ? contributors : 0, !all, count, result,
            info(request().dtype).bytes);
  }
};

}  // namespace

SchemePtr make_logical(const Request& request) {
  return std::make_shared<Logical>(request);
}

}  // namespace hear
