// The host library, on flat byte arrays. hearsim.host adds dtypes, shapes and labels.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/unique_ptr.h>

#include <algorithm>

#include "byte_arrays.hpp"
#include "hear/api/messages.hpp"
#include "hear/api/reduction.hpp"

namespace hear::python {
namespace {

using api::Member;
using api::MessageStream;
using api::PublicPlan;
using api::Reduction;
using std::size_t;
using std::uint32_t;
using std::uint64_t;
using Run = std::pair<uint32_t, uint32_t>;

PublicPlan make_plan(const std::string& scheme, std::string_view dtype, std::string_view op,
                     uint32_t ranks, size_t count, int gamma, std::optional<int> delta,
                     std::pair<double, double> range, const std::optional<std::string>& noise,
                     std::optional<int> scale_bits, size_t exponent_block, bool verify, bool prefix,
                     std::optional<size_t> scale_block) {
  return without_gil([&] {
    Request request{.scheme = scheme,
                    .dtype = parse_dtype(dtype),
                    .op = parse_op(op),
                    .ranks = ranks,
                    .count = count,
                    .gamma = gamma,
                    .delta = delta,
                    .range = {range.first, range.second},
                    .scale_bits = scale_bits,
                    .exponent_block = exponent_block,
                    .scale_block = scale_block,
                    .verify = verify,
                    .prefix = prefix};
    if (noise) request.noise = static_cast<Noise>(choose("noise", *noise, kNoiseNames));
    return PublicPlan(request);
  });
}

nb::tuple describe(const PublicPlan& self) {
  const Plan& plan = self.plan();
  nb::list rounds;
  for (const Round& round : plan.rounds) rounds.append(nb::make_tuple(round.sealed, round.granule));
  return nb::make_tuple(
      plan.scheme, plan.leak, to_list(plan.notes), rounds,
      nb::make_tuple(plan.input_range.min_magnitude, plan.input_range.max_magnitude));
}

nb::list planes(const PublicPlan& self, size_t round, size_t count) {
  nb::list all;
  for (const api::PlaneLayout& plane : checked([&] { return self.planes(round, count); })) {
    all.append(nb::make_tuple(kLaneOpNames[static_cast<size_t>(plane.lane_op)], plane.lane_bits,
                              plane.lanes, plane.offset, plane.bytes));
  }
  return all;
}

void combine_all(const PublicPlan& self, size_t round, size_t count,
                 const std::vector<Source>& operands, const Target& total) {
  without_gil([&] {
    std::vector<api::In> all(operands.size());
    std::ranges::transform(operands, all.begin(), in);
    self.combine_all(round, count, all, out(total));
  });
}

void bind_plan(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<PublicPlan>(module, "PublicPlan")
      .def_static("make", make_plan, "scheme"_a, "dtype"_a, "op"_a, "ranks"_a, "count"_a, "gamma"_a,
                  "delta"_a.none(), "input_range"_a, "noise"_a.none(), "scale_bits"_a.none(),
                  "exponent_block"_a, "verify"_a, "prefix"_a, "scale_block"_a.none() = nb::none())
      .def("describe", describe)
      .def("scale_block", [](const PublicPlan& self) { return self.plan().scale_block; })
      .def("planes", planes)
      .def("combine_all", combine_all)
      .def("wire_bytes",
           [](const PublicPlan& self, size_t round, size_t count) {
             return checked([&] { return self.wire_bytes(round, count); });
           })
      .def("combine", [](const PublicPlan& self, size_t round, size_t count, const Target& total,
                         const Source& operand) {
        without_gil([&] { self.combine(round, count, out(total), in(operand)); });
      });
}

void bind_member(nb::module_& module) {
  using Shared = const std::shared_ptr<Member>&;
  nb::class_<Member>(module, "Member")
      .def_static("local",
                  [](uint32_t ranks) { return without_gil([&] { return Member::local(ranks); }); })
      .def_static("make",
                  [](uint32_t rank, uint32_t ranks) {
                    return checked([&] { return std::make_shared<Member>(rank, ranks); });
                  })
      .def_prop_ro("rank", &Member::rank)
      .def_prop_ro("ranks", &Member::ranks)
      .def("nonce", [](const Member& self) { return to_bytes(self.nonce()); })
      .def("key_id",
           [](const Member& self) { return checked([&] { return to_bytes(self.key_id()); }); })
      .def("connect",
           [](Member& self, const Source& secret, const Source& nonces) {
             without_gil([&] { self.connect(in(secret), in(nonces)); });
           })
      .def("start",
           [](Shared self, const PublicPlan& plan) {
             return without_gil([&] { return std::make_unique<Reduction>(self, plan); });
           })
      .def("seal",
           [](Member& self, uint32_t peer, uint64_t tag, const Source& from, const Target& to) {
             without_gil([&] { api::seal(self, peer, tag, in(from), out(to)); });
           })
      .def("open",
           [](Member& self, uint32_t peer, uint64_t tag, const Source& from, const Target& to) {
             without_gil([&] { api::open(self, peer, tag, in(from), out(to)); });
           })
      .def("stream_to",
           [](Shared self, uint32_t peer, uint64_t tag, const Target& header) {
             return checked([&] { return MessageStream::to(self, peer, tag, out(header)); });
           })
      .def("stream_from", [](Shared self, uint32_t peer, uint64_t tag, const Source& header) {
        return checked([&] { return MessageStream::from(self, peer, tag, in(header)); });
      });
}

void encrypt(Reduction& self, size_t round, size_t offset, std::string_view dtype,
             const Source& values, const Target& wire) {
  without_gil([&] {
    const Dtype type = parse_dtype(dtype);
    self.encrypt({round, offset, values.size() / info(type).bytes}, type, in(values).data(),
                 out(wire));
  });
}

void merge(Reduction& self, size_t round, size_t offset, size_t count,
           const std::vector<std::pair<Run, Source>>& parts, const Target& wire) {
  without_gil([&] {
    std::vector<api::Part> all;
    all.reserve(parts.size());
    for (const auto& [ranks, data] : parts) all.push_back({{ranks.first, ranks.second}, in(data)});
    self.merge({round, offset, count}, all, out(wire));
  });
}

void decrypt(Reduction& self, size_t round, size_t offset, size_t count, Run ranks,
             const Source& wire, std::string_view dtype, const Target& result) {
  without_gil([&] {
    self.decrypt({round, offset, count}, {ranks.first, ranks.second}, in(wire), parse_dtype(dtype),
                 out(result));
  });
}

void bind_reduction(nb::module_& module) {
  nb::class_<Reduction>(module, "Reduction")
      .def("number", [](Reduction& self) { return checked([&] { return self.number(); }); })
      .def("next_round",
           [](Reduction& self, size_t offset, size_t count) {
             return checked([&] { return self.next_round(offset, count); });
           })
      .def("agreed",
           [](Reduction& self) {
             const Contributors ranks = self.agreed().value_or(self.everyone());
             return Run{ranks.first, ranks.last};
           })
      .def("encrypt", encrypt)
      .def("merge", merge)
      .def("decrypt", decrypt);
}

void bind_messages(nb::module_& module) {
  module.attr("header_bytes") = kSealHeaderBytes;
  module.attr("merger_bytes") = api::kMergerBytes;
  module.attr("tag_bytes") = kSealTagBytes;
  module.attr("segment_bytes") = kSealSegmentBytes;
  module.def("sealed_size", sealed_size);
  module.def("room_to_open", api::room_to_open);
  module.def("room_to_open_segment", api::room_to_open_segment);
  nb::class_<MessageStream>(module, "MessageStream")
      .def("seal",
           [](MessageStream& self, const Source& from, bool last, const Target& to) {
             without_gil([&] { self.seal(in(from), last, out(to)); });
           })
      .def("open", [](MessageStream& self, const Source& from, bool last, const Target& to) {
        without_gil([&] { self.open(in(from), last, out(to)); });
      });
}

// Returns a NumPy view of a DLPack capsule's host memory, and whether it holds bfloat16. The view
// is read-only if the capsule is. NumPy's DLPack reader refuses bfloat16, so that is viewed as
// uint16.
template <typename... Access>
nb::tuple view_of_capsule(const nb::ndarray<Access...>& array) {
  const auto code = static_cast<nb::dlpack::dtype_code>(array.dtype().code);
  if (code > nb::dlpack::dtype_code::Bool) throw nb::type_error("NumPy has no floats this short");
  const bool is_bfloat16 = code == nb::dlpack::dtype_code::Bfloat;
  const std::vector<size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const nb::capsule owner(new nb::ndarray<Access...>(array), [](void* held) noexcept {
    delete static_cast<nb::ndarray<Access...>*>(held);
  });
  const nb::ndarray<nb::numpy, Access...> view(
      array.data(), shape.size(), shape.data(), owner, array.stride_ptr(),
      is_bfloat16 ? nb::dtype<std::uint16_t>() : array.dtype());
  return nb::make_tuple(view, is_bfloat16);
}

}  // namespace

void bind_host(nb::module_& module) {
  module.def("view_of_capsule", view_of_capsule<>, nb::arg().noconvert());
  module.def("view_of_capsule", view_of_capsule<nb::ro>, nb::arg().noconvert());
  bind_plan(module);
  bind_reduction(module);
  bind_messages(module);
  bind_member(module);
}

}  // namespace hear::python
