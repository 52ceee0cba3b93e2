// What hearsim.torch needs of the host library and of the shim: settings, the key exchange, and a
// group's key. No secret reaches Python.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>

#include <cstring>

#include "base/job.hpp"
#include "base/options.hpp"
#include "byte_arrays.hpp"
#include "hear/call.hpp"
#include "hear/schedule.hpp"
#include "keys/key_edge.hpp"

namespace hear::python {
namespace {

using shim::Handover;
using shim::KeyEdge;
using shim::Options;
using std::size_t;
using std::uint32_t;
using std::uint64_t;

// The scheme that the settings choose for one reduction.
struct ChosenScheme {
  std::shared_ptr<const Scheme> scheme;
  size_t block_elements;  // of a pipeline block
};

ChosenScheme choose_scheme(const Options& chosen, std::string_view dtype, std::string_view op,
                           uint32_t ranks, size_t count) {
  return checked([&] {
    Request request =
        chosen.request_for(parse_dtype(dtype), parse_op(op), ranks, count, /*prefix=*/false);
    if (ranks == 1) request.scheme = "sealed";  // which leaves the values as they are
    const std::shared_ptr<const Scheme> scheme = shim::scheme_for(request);
    return ChosenScheme{scheme, chosen.block_elements_for(scheme->plan())};
  });
}

void bind_settings(nb::module_& module) {
  nb::class_<Options>(module, "Settings")
      .def_static("read", [] { return checked([] { return Options(); }); })
      .def_ro("verify", &Options::verify)
      .def_ro("key_bits", &Options::key_bits)
      .def_ro("block_bytes", &Options::block_bytes)
      .def_ro("blocks_in_flight", &Options::blocks_in_flight)
      .def_ro("quiet", &Options::quiet)
      .def_prop_ro("report_path",
                   [](const Options& self) { return nb::bytes(self.report_path.c_str()); })
      .def_prop_ro("record_path",
                   [](const Options& self) { return nb::bytes(self.record_path.c_str()); })
      .def_prop_ro("is_authenticated",
                   [](const Options& self) { return !self.pre_shared_key.empty(); })
      .def_prop_ro("unprotected_policy",
                   [](const Options& self) {
                     const shim::Policy policy =
                         self.unprotected[static_cast<size_t>(shim::Exposure::spawn)];
                     return shim::kPolicyNames[static_cast<size_t>(policy)];
                   })
      .def("is_bound_to_job", &Options::is_bound_to_job)
      .def("summary", &Options::summary)
      .def("warnings", &Options::warnings)
      .def("choose_scheme", choose_scheme);
  module.def("job_id", shim::job_id);
}

void combine_lanes(const Plane& plane, size_t count, const Target& total, const Source& operand) {
  without_gil([&] {
    api::require_bytes("total", total.size(), plane.bytes(count));
    api::require_bytes("operand", operand.size(), plane.bytes(count));
    api::require_apart(in(operand), out(total));
    if (count > 0) plane.combine(out(total).data(), in(operand).data(), plane.lanes(count));
  });
}

// The number of blocks, and this rank's steps: what it sends, what it receives, and whether it
// combines that with its own. A leg is a peer and a run of blocks.
auto host_schedule(size_t bytes, uint32_t rank, uint32_t ranks) {
  using FlatLeg = std::optional<std::tuple<uint32_t, uint64_t, uint64_t>>;
  const auto flat = [](const std::optional<Leg>& leg) {
    return leg ? FlatLeg({leg->peer, leg->blocks.begin, leg->blocks.end}) : std::nullopt;
  };
  const Schedule schedule(algorithm_by_size(bytes), ranks);
  std::vector<std::tuple<FlatLeg, FlatLeg, bool>> steps;
  for (uint32_t index = 0; index < schedule.steps(); ++index) {
    const Step step = schedule.step(rank, index);
    if (step.send || step.receive)
      steps.emplace_back(flat(step.send), flat(step.receive), step.reduces);
  }
  return std::pair(schedule.blocks(), steps);
}

void bind_schemes(nb::module_& module) {
  nb::class_<Plane>(module, "Plane")
      .def_prop_ro("lane_op", [](const Plane& self) { return name(self.lane_op); })
      .def_ro("lane_bits", &Plane::lane_bits)
      .def("bytes", &Plane::bytes)
      .def("combine", combine_lanes);
  nb::class_<Round>(module, "Round")
      .def_ro("sealed", &Round::sealed)
      .def_ro("granule", &Round::granule)
      .def_prop_ro("planes", [](const Round& self) { return to_list(self.planes); })
      .def("bytes", &Round::bytes)
      .def("result_bytes", &Round::result_size);
  nb::class_<ChosenScheme>(module, "ChosenScheme")
      .def_prop_ro("name", [](const ChosenScheme& self) { return self.scheme->plan().scheme; })
      .def_prop_ro("rounds",
                   [](const ChosenScheme& self) { return to_list(self.scheme->plan().rounds); })
      .def_ro("block_elements", &ChosenScheme::block_elements);
  module.def("host_schedule", host_schedule);
}

// A greeting or a sealed handover, as it came from the store.
template <typename Message>
Message message_from(const nb::bytes& bytes) {
  if (bytes.size() != sizeof(Message)) {
    refuse("a rank runs another build of hearsim, or the key exchange was tampered with");
  }
  Message message;
  std::memcpy(&message, bytes.data(), sizeof(message));
  return message;
}

void bind_key_exchange(nb::module_& module) {
  nb::class_<Handover>(module, "Handover").def_static("draw", [](const Options& chosen) {
    return checked([&] { return std::make_unique<Handover>(chosen); });
  });
  nb::class_<KeyEdge>(module, "KeyEdge")
      .def(
          "__init__",
          [](KeyEdge* self, const Options& chosen, const std::string& occasion,
             const std::vector<int>& members, int rank, int peer) {
            checked([&] {
              new (self) KeyEdge(chosen, {occasion, members, shim::JobIdentity::of_this_process()},
                                 rank, peer, static_cast<int>(members.size()));
            });
          },
          nb::keep_alive<1, 2>())
      .def("greeting",
           [](const KeyEdge& self) { return nb::bytes(&self.greeting(), sizeof(shim::Greeting)); })
      .def("meet",
           [](KeyEdge& self, const nb::bytes& theirs) {
             checked([&] { self.meet(message_from<shim::Greeting>(theirs)); });
           })
      .def("seal",
           [](KeyEdge& self, const Handover& handover) {
             return to_bytes(checked([&] { return self.seal(handover); }));
           })
      .def("open", [](KeyEdge& self, const nb::bytes& sealed) {
        return checked([&] {
          return std::make_unique<Handover>(self.open(message_from<shim::SealedHandover>(sealed)));
        });
      });
  module.def("parent_in_key_tree", shim::parent_in_key_tree);
  module.def("children_in_key_tree", shim::children_in_key_tree);
}

struct GroupKey {
  GroupKey(const Secret& secret, uint32_t rank, uint32_t ranks, int key_bits)
      : communicator(secret, rank, ranks, key_bits),
        name(secret.derive("public name of a group")) {}

  Communicator communicator;
  Secret name;  // public: it reveals nothing of the key
};

// A Call that checks the sizes of its buffers. `carry` is the result of the round before, and is
// empty in the first round.
class GroupCall {
 public:
  GroupCall(std::shared_ptr<GroupKey> key, const ChosenScheme& chosen)
      : key_(std::move(key)), scheme_(chosen.scheme), call_(key_->communicator, *scheme_) {}

  template <auto to_lanes>
  void encode(size_t round, size_t offset, size_t count, const Source& values, const Source& carry,
              const Target& lanes) {
    without_gil([&] {
      const Slice slice{round, offset, count};
      require_lanes_and_carry(slice, lanes.size(), carry.size());
      api::require_bytes("values", values.size(), rounds().back().result_size(count));
      (call_.*to_lanes)(slice, in(values).data(), round > 0 ? in(carry).data() : nullptr,
                        out(lanes).data());
    });
  }

  template <auto from_lanes>
  void decode(size_t round, size_t offset, size_t count, const Source& lanes, const Source& carry,
              const Target& result) {
    without_gil([&] {
      const Slice slice{round, offset, count};
      require_lanes_and_carry(slice, lanes.size(), carry.size());
      api::require_bytes("result", result.size(), rounds()[round].result_size(count));
      (call_.*from_lanes)(slice, call_.everyone(), in(lanes).data(),
                          round > 0 ? in(carry).data() : nullptr, out(result).data());
    });
  }

 private:
  const std::vector<Round>& rounds() const { return scheme_->plan().rounds; }

  void require_lanes_and_carry(const Slice& slice, size_t lane_bytes, size_t carry_bytes) const {
    api::require_bytes("lanes", lane_bytes, rounds().at(slice.round).bytes(slice.count));
    api::require_bytes("carry", carry_bytes,
                       slice.round > 0 ? rounds()[slice.round - 1].result_size(slice.count) : 0);
  }

  std::shared_ptr<GroupKey> key_;
  std::shared_ptr<const Scheme> scheme_;
  Call call_;
};

// Sender, receiver, channel and sequence number.
using FlatEnvelope = std::tuple<uint32_t, uint32_t, uint64_t, uint64_t>;

Envelope envelope_of(const FlatEnvelope& flat) {
  const auto [sender, receiver, channel, sequence] = flat;
  return {sender, receiver, channel, sequence};
}

void seal(GroupKey& key, const FlatEnvelope& envelope, const Source& message, const Target& to) {
  without_gil([&] {
    api::require_bytes("out", to.size(), sealed_size(message.size()));
    api::require_apart(in(message), out(to));
    key.communicator.sealer().seal(envelope_of(envelope), in(message), out(to).data());
  });
}

void open(GroupKey& key, const FlatEnvelope& envelope, const Source& sealed, const Target& to) {
  without_gil([&] {
    api::require_bytes("sealed", sealed.size(), sealed_size(to.size()));
    api::require_apart(in(sealed), out(to));
    key.communicator.sealer().open(envelope_of(envelope), in(sealed), out(to).data());
  });
}

void bind_group_key(nb::module_& module) {
  module.attr("every_rank") = kEveryRank;
  nb::class_<GroupCall>(module, "GroupCall")
      .def("encrypt", &GroupCall::encode<&Call::encrypt>)
      .def("decrypt", &GroupCall::decode<&Call::decrypt>)
      .def("contribute", &GroupCall::encode<&Call::contribute>)
      .def("conclude", &GroupCall::decode<&Call::conclude>);
  nb::class_<GroupKey>(module, "GroupKey")
      .def("name", [](const GroupKey& self) { return to_bytes(self.name.bytes()); })
      .def("seal", seal)
      .def("open", open)
      .def("start", [](const std::shared_ptr<GroupKey>& self, const ChosenScheme& scheme) {
        return checked([&] { return std::make_unique<GroupCall>(self, scheme); });
      });
  // A second key from one handover would repeat the first one's pads, so the handover is wiped.
  module.def("group_key", [](std::unique_ptr<Handover> handover, const Options& chosen,
                             uint32_t rank, uint32_t ranks) {
    return checked([&] {
      return std::make_shared<GroupKey>(handover->secret(), rank, ranks, chosen.key_bits);
    });
  });
}

}  // namespace

void bind_backend(nb::module_& module) {
  bind_schemes(module);
  bind_settings(module);
  bind_key_exchange(module);
  bind_group_key(module);
}

}  // namespace hear::python
