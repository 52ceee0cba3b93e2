#include "reduce/reduction.hpp"

#include "base/failure.hpp"
#include "base/options.hpp"
#include "datatype/layout.hpp"
#include "hear/error.hpp"
#include "runtime/report.hpp"
#include "runtime/sessions.hpp"

namespace hear::shim {

Reduction::Reduction(const Arguments& arguments, const Geometry& geometry)
    : collective(arguments.collective),
      input(static_cast<const std::byte*>(arguments.send)),
      output(static_cast<std::byte*>(arguments.receive)),
      count(arguments.count),
      type(arguments.type),
      op(arguments.op),
      root(arguments.root) {
  const bool inter = geometry.remote.size > 0;
  if (inter && route_key().prefix) throw Refusal{MPI_ERR_COMM};
  bool receives = collective != Collective::exscan || geometry.rank > 0;
  if (collective == Collective::reduce) {
    contributes = !inter || (root != MPI_ROOT && root != MPI_PROC_NULL);
    receives = root == (inter ? MPI_ROOT : geometry.rank);
    if (contributes && (root < 0 || root >= (inter ? geometry.remote : geometry.local).size)) {
      throw Refusal{MPI_ERR_ROOT};
    }
    if (!contributes && !receives) {  // the standard ignores this rank's other arguments
      count = 0;
      type = MPI_INT;
      op = MPI_SUM;
      return;
    }
  }
  if (arguments.count < 0) throw Refusal{MPI_ERR_COUNT};
  if (receives) kept = {0, count};
  if (collective == Collective::reduce_scatter) {
    kept.begin = arguments.own_first;
    kept.end = kept.begin + arguments.own_count;
  }
  if (contributes && arguments.send == MPI_IN_PLACE) {
    if (inter || (collective == Collective::reduce && !receives)) throw Refusal{MPI_ERR_BUFFER};
    input = output;
  }
  if (receives && arguments.receive == MPI_IN_PLACE) throw Refusal{MPI_ERR_BUFFER};
}

void check_usable(const Reduction& reduction, const Route& route) {
  if (!route.scheme) {
    const int verdict = library_verdict(reduction.type, reduction.op);
    if (verdict != MPI_SUCCESS) throw Refusal{verdict};
  }
  const auto check_buffer = [&](const std::byte* buffer) {
    // With a derived datatype, null is MPI_BOTTOM.
    if (buffer == nullptr && route.scheme) refuse("a buffer is null");
    require_host_memory(buffer);
  };
  if (reduction.contributes && reduction.count > 0) check_buffer(reduction.input);
  if (reduction.kept.size() > 0) check_buffer(reduction.output);
}

void run(Channel& channel, const Route& route, const Reduction& reduction) {
  if (reduction.count == 0) return;
  if (options().trust_node && run_node_first(channel, route, reduction)) return;
  run_encrypted(channel, route, reduction);
}

void run_encrypted(Channel& channel, const Route& route, const Reduction& reduction) {
  (route.homomorphic() ? run_offloaded : run_sealed)(channel, route, reduction);
}

}  // namespace hear::shim
