// Everything that differs between SimGrid 3.30 and 4.1.
#pragma once

#include <simgrid/s4u.hpp>
#include <string>
#include <utility>

// These two rely on s4u.hpp having been included.
#include <simgrid/version.h>

#include <simgrid/kernel/Timer.hpp>

namespace hear::sim::compat {

namespace s4u = simgrid::s4u;

// The default model is TCP, with slow start, acknowledgements and a window. This one is a wire.
inline void use_plain_links() {
  s4u::Engine::set_config("network/model:CM02");
  s4u::Engine::set_config("network/crosstraffic:0");
  s4u::Engine::set_config("network/TCP-gamma:1e30");
#if SIMGRID_VERSION >= 33400
  s4u::Engine::set_config("precision/timing:1e-13");
#else
  s4u::Engine::set_config("surf/precision:1e-13");
#endif
}

// A zone without routing: each pair of neighbours gets a route of its own.
inline s4u::NetZone* make_zone([[maybe_unused]] s4u::Engine& engine) {
#if SIMGRID_VERSION >= 40000
  return engine.get_netzone_root()->add_netzone_empty("fabric");
#else
  return s4u::create_empty_zone("fabric");
#endif
}

inline s4u::Host* add_host(s4u::NetZone& zone, const std::string& name) {
#if SIMGRID_VERSION >= 40000
  return zone.add_host(name, 1.0);
#else
  return zone.create_host(name, 1.0);
#endif
}

inline void add_link(s4u::NetZone& zone, s4u::Host& from, s4u::Host& to, double bytes_per_s,
                     double latency_s) {
  const std::string name = from.get_name() + ">" + to.get_name();
#if SIMGRID_VERSION >= 40000
  s4u::Link* link = zone.add_link(name, bytes_per_s);
#else
  s4u::Link* link = zone.create_link(name, bytes_per_s);
#endif
  link->set_latency(latency_s)->seal();
  zone.add_bypass_route(from.get_netpoint(), to.get_netpoint(), nullptr, nullptr,
                        {s4u::LinkInRoute(link)});
}

// Calls done(address of the Comm) as each transfer ends.
template <typename Done>
void on_transfer_end(Done done) {
#if SIMGRID_VERSION >= 33400
  s4u::Comm::on_completion_cb([done](const s4u::Comm& comm) { done(&comm); });
#else
  s4u::Activity::on_completion_cb(
      [done](const s4u::Activity& comm) { done(static_cast<const s4u::Comm*>(&comm)); });
#endif
}

template <typename Action>
void at_date(double date_s, Action action) {
  simgrid::kernel::timer::Timer::set(date_s, std::move(action));
}

inline std::string version() {
  int major = 0;
  int minor = 0;
  int patch = 0;
  sg_version_get(&major, &minor, &patch);
  return std::to_string(major) + "." + std::to_string(minor);
}

}  // namespace hear::sim::compat
