// The C API's key-free half: plans and combining.
#include <algorithm>
#include <cstring>

#include "c_boundary.hpp"

using namespace hear;
using namespace hear::api;

namespace {

static_assert(HEAR_MAX + 1 == kOpNames.size());
static_assert(HEAR_LANE_HFP_MULTIPLY == static_cast<int>(LaneOp::hfp_multiply));

// A caller's struct may be older and shorter than ours, or newer with its further fields unset.
hear_options read_options(const hear_options* given) {
  constexpr std::size_t kFirstVersion = offsetof(hear_options, exponent_block) + sizeof(size_t);
  constexpr std::size_t kAnyVersion = 4096;
  hear_options options = HEAR_OPTIONS_INIT;
  if (given == nullptr) return options;
  if (given->struct_bytes < kFirstVersion || given->struct_bytes > kAnyVersion) {
    refuse("options: struct_bytes is wrong; start from HEAR_OPTIONS_INIT");
  }
  const In bytes = input("options", given, given->struct_bytes);
  const std::size_t known = std::min(bytes.size(), sizeof(options));
  if (std::ranges::any_of(bytes.subspan(known), [](std::byte set) { return set != std::byte{}; })) {
    refuse("options: one is set that this version lacks; upgrade the library");
  }
  std::memcpy(&options, given, known);
  return options;
}

Request to_request(hear_dtype dtype, hear_op op, uint32_t ranks, size_t count,
                   const hear_options& options) {
  if (op < 0 || op > HEAR_MAX) refuse("op: use a constant such as HEAR_SUM");
  if (options.noise < 0 || options.noise > HEAR_NOISE_LOG_UNIFORM) {
    refuse("noise: use a constant such as HEAR_NOISE_UNIFORM");
  }
  Request request{.dtype = to_dtype(dtype),
                  .op = static_cast<Op>(op),
                  .ranks = ranks,
                  .count = count,
                  .gamma = options.gamma,
                  .verify = options.verify != 0,
                  .prefix = options.prefix != 0};
  if (options.scheme != nullptr) request.scheme = options.scheme;
  if (options.has_delta != 0) request.delta = options.delta;
  if (options.has_scale_bits != 0) request.scale_bits = options.scale_bits;
  if (options.noise != HEAR_NOISE_DEFAULT) {
    request.noise = options.noise == HEAR_NOISE_UNIFORM ? Noise::uniform : Noise::log_uniform;
  }
  request.range.min_magnitude = options.min_magnitude;
  if (options.max_magnitude != 0) request.range.max_magnitude = options.max_magnitude;
  if (options.exponent_block != 0) request.exponent_block = options.exponent_block;
  if (options.scale_block != 0) request.scale_block = options.scale_block;
  return request;
}

}  // namespace

hear_status hear_plan_create(hear_dtype dtype, hear_op op, uint32_t ranks, size_t count,
                             const hear_options* options, hear_plan** plan) {
  return guarded([&] {
    hear_plan*& handle = required("plan", plan);
    const PublicPlan made(to_request(dtype, op, ranks, count, read_options(options)));
    std::string notes;
    for (const std::string& note : made.plan().notes) notes.append(note).append("\n");
    handle = new hear_plan{made, notes};
  });
}

void hear_plan_free(hear_plan* plan) {
  delete plan;
}

hear_status hear_plan_describe(const hear_plan* plan, hear_plan_info* info) {
  return guarded([&] {
    const Plan& made = required("plan", plan).plan.plan();
    required("info", info) = {made.scheme.c_str(),
                              made.leak.c_str(),
                              plan->notes.c_str(),
                              made.rounds.size(),
                              made.input_range.min_magnitude,
                              made.input_range.max_magnitude};
  });
}

hear_status hear_plan_scale_block(const hear_plan* plan, size_t* elements) {
  return guarded(
      [&] { required("elements", elements) = required("plan", plan).plan.plan().scale_block; });
}

hear_status hear_plan_round(const hear_plan* plan, size_t round, size_t count,
                            hear_round_info* info) {
  return guarded([&] {
    const Round& found = required("plan", plan).plan.round_of({round, 0, count});
    required("info", info) = {found.sealed, found.granule, found.sealed ? 0 : found.planes.size(),
                              plan->plan.wire_bytes(round, count)};
  });
}

hear_status hear_plan_plane(const hear_plan* plan, size_t round, size_t plane, size_t count,
                            hear_plane_info* info) {
  return guarded([&] {
    const std::vector<PlaneLayout> planes = required("plan", plan).plan.planes(round, count);
    if (plane >= planes.size()) {
      refuse("plane: it must be below the round's " + std::to_string(planes.size()));
    }
    const PlaneLayout& found = planes[plane];
    required("info", info) = {static_cast<hear_lane_op>(found.lane_op), found.lane_bits,
                              found.lanes, found.offset, found.bytes};
  });
}

hear_status hear_combine(const hear_plan* plan, size_t round, size_t count, void* total,
                         const void* operand, size_t bytes) {
  return guarded([&] {
    required("plan", plan)
        .plan.combine(round, count, output("total", total, bytes),
                      input("operand", operand, bytes));
  });
}
