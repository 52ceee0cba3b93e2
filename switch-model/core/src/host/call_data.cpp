#include "host/call_data.hpp"

#include <cstring>
#include <stdexcept>

#include "hear/hfp/fpu.hpp"
#include "hear/sim/config/random.hpp"

namespace hear::sim {
namespace {

// Each part of the vector is checked by one member. A part has this many elements, rounded up to
// whole blocks that share a scale.
constexpr std::uint64_t kCheckedAtOnce = 1024;

std::uint64_t digest_of(const DtypeInfo& type, Range elements, const std::byte* values) {
  return with_unsigned(type.bytes / type.parts(), [&]<typename T>(T) {
    const std::uint64_t first = elements.begin * type.parts();
    std::uint64_t sum = 0;
    for (std::uint64_t i = 0; i < elements.size() * type.parts(); ++i) {
      const std::uint64_t hashed = (hfp::load<T>(values, i) ^ (first + i) * kGolden) * kGolden;
      sum += hashed ^ hashed >> 29;
    }
    return sum;
  });
}

// Pads with zeros, or with ones for a product, since some schemes admit no zero factor.
void fill_with_padding(const Request& request, std::uint64_t count, std::byte* values) {
  const DtypeInfo& type = info(request.dtype);
  std::memset(values, 0, count * type.bytes);
  if (request.op != Op::prod) return;
  const std::uint64_t one = type.is_float() ? hfp::from_double(type.ieee, 1) : 1;
  for (std::uint64_t i = 0; i < count; ++i) {
    hfp::store_bytes(values, i * type.parts(), type.bytes / type.parts(), one);
  }
}

}  // namespace

CallData::CallData(const Job& job, const CallPlan& plan, const Operation& operation)
    : plan_(plan), operation_(operation) {
  if (plan.stages.size() > 1) between_stages_ = std::make_unique<std::map<Piece, Bytes>>();
  const std::optional<std::string>& path = job.fabric.config.run.output_path;
  if (path && plan.communicator == 0 && operation.member == 0) {
    output_ = std::make_unique<File>(*path, O_WRONLY | O_CREAT | O_TRUNC);
  }
}

void CallData::read(std::uint32_t stage, std::uint32_t slice, Range positions,
                    std::byte* values) const {
  if (stage == 0) return read_input(operation_.member, slice, positions, values);
  for (std::uint64_t position = positions.begin; position < positions.end;) {
    const auto piece = between_stages_->upper_bound({slice, stage - 1, position});
    const std::uint64_t end = piece == between_stages_->end() ? 0 : std::get<2>(piece->first);
    if (end == 0 || piece->first != Piece{slice, stage - 1, end} ||
        (end - position) * width() > piece->second.size()) {
      throw std::logic_error("a stage needs values that the one before did not carry");
    }
    const std::uint64_t taken = std::min(end, positions.end) - position;
    std::memcpy(values + (position - positions.begin) * width(),
                piece->second.data() + piece->second.size() - (end - position) * width(),
                taken * width());
    position += taken;
  }
}

// A caller's send buffer for an all-gather holds its own block alone.
void CallData::read_input(std::uint32_t member, std::uint32_t slice, Range positions,
                          std::byte* values) const {
  const Slicing& slicing = plan_.slicing;
  if (slicing.slices * slicing.stride > slicing.block_elements) {
    fill_with_padding(plan_.main_phase().protection->scheme->request(), positions.size(), values);
  }
  slicing.for_each_run(slice, positions, [&](std::uint64_t position, Range elements) {
    std::byte* out = values + (position - positions.begin) * width();
    if (!operation_.buffers.given()) return plan_.inputs->read(member, elements, out);
    const std::uint64_t skipped =
        plan_.collective.action == Action::all_gather ? member * slicing.block_elements : 0;
    const std::byte* sent = member == operation_.member ? operation_.buffers.send
                                                        : operation_.buffers.sent_by_member[member];
    std::memcpy(out, sent + (elements.begin - skipped) * width(), elements.size() * width());
  });
}

void CallData::write(std::uint32_t stage, std::uint32_t slice, Range positions,
                     const std::byte* values) {
  if (stage + 1 < plan_.stages.size()) {
    (*between_stages_)[{slice, stage, positions.end}].assign(values,
                                                             values + positions.size() * width());
    return;
  }
  plan_.checked.for_each_part(positions, [&](Range part) {
    plan_.slicing.for_each_run(slice, part, [&](std::uint64_t position, Range elements) {
      accept(slice, position, elements, values + (position - positions.begin) * width());
    });
  });
}

void CallData::forget(std::uint32_t slice) {
  if (!between_stages_) return;
  between_stages_->erase(between_stages_->begin(), between_stages_->lower_bound({slice + 1, 0, 0}));
}

void CallData::require_complete() const {
  std::uint64_t expected = 0;
  for (std::uint32_t slice = 0; slice < plan_.slicing.slices; ++slice) {
    for (const Range positions : plan_.checked.ranges()) {
      plan_.slicing.for_each_run(slice, positions, [&](std::uint64_t, Range elements) {
        if (plan_.collective.receives(operation_.member, elements.begin))
          expected += elements.size();
      });
    }
  }
  if (accepted_ != expected) throw std::logic_error("a call ended without all of its result");
}

// A caller's receive buffer for a reduce-scatter holds its own block alone.
void CallData::accept(std::uint32_t slice, std::uint64_t position, Range elements,
                      const std::byte* result) {
  accepted_ += elements.size();
  digest_ +=
      digest_of(info(plan_.main_phase().protection->scheme->request().dtype), elements, result);
  if (output_) output_->write(elements.begin * width(), result, elements.size() * width());
  const Buffers& buffers = operation_.buffers;
  if (!buffers.given() || buffers.sent_by_member != nullptr) {
    check_own_share(slice, {position, position + elements.size()}, elements.begin, result);
  }
  if (!buffers.given()) return;
  const std::uint64_t skipped = plan_.collective.action == Action::reduce_scatter
                                    ? operation_.member * plan_.slicing.block_elements
                                    : 0;
  std::memcpy(buffers.receive + (elements.begin - skipped) * width(), result,
              elements.size() * width());
}

// Where all members get a result, one compares it with the reference, and their digests show that
// the rest agree.
void CallData::check_own_share(std::uint32_t slice, Range positions, std::uint64_t first_element,
                               const std::byte* result) {
  const Collective& collective = plan_.collective;
  const Request& request = plan_.main_phase().protection->scheme->request();
  const std::optional<std::uint32_t> sender = collective.sole_sender(first_element);
  const Reduction reduction{request.dtype, request.op, sender ? 1 : collective.members,
                            [&](std::uint32_t member, Range wanted, std::byte* out) {
                              read_input(sender.value_or(member), slice, wanted, out);
                            }};
  const std::uint64_t share = plan_.main_phase().collective.count;
  const std::uint64_t part_elements = round_up(kCheckedAtOnce, plan_.error_bound.shared_scale);
  for (std::uint64_t begin = positions.begin; begin < positions.end;) {
    const Range vector{begin / share * share, begin / share * share + share};
    const std::uint64_t part_begin = begin - (begin - vector.begin) % part_elements;
    const std::uint64_t end = std::min({positions.end, vector.end, part_begin + part_elements});
    if (collective.sole_receiver(0) ||
        mix(part_begin + slice) % collective.members == operation_.member) {
      check(reduction, plan_.error_bound, vector, {begin, end},
            result + (begin - positions.begin) * width(), verdict_);
    }
    begin = end;
  }
}

}  // namespace hear::sim
