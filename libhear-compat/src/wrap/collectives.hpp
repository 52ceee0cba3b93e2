// The collectives that do not reduce. `form` is nothing, a request, or an info and a request.
#pragma once

#include "collective/blocks.hpp"
#include "wrap/form.hpp"

namespace hear::shim::wrap {

int run_broadcast(const Form& form, const Blocks& data, int root);
int run_gather(const Form& form, const Blocks& sent, const Blocks& received, int root);
int run_scatter(const Form& form, const Blocks& sent, const Blocks& received, int root);
int run_allgather(const Form& form, const Blocks& sent, const Blocks& received);
int run_alltoall(const Form& form, const Blocks& sent, const Blocks& received);
int run_among_neighbours(const Form& form, const Blocks& sent, const Blocks& received);

inline int bcast(const Invocation& call, void* data, MPI_Count count, MPI_Datatype type, int root,
                 MPI_Comm comm, auto... form) {
  return run_broadcast({call, comm, form...}, single(data, count, type), root);
}

inline int gather(const Invocation& call, const void* send, MPI_Count send_count,
                  MPI_Datatype send_type, void* receive, MPI_Count receive_count,
                  MPI_Datatype receive_type, int root, MPI_Comm comm, auto... form) {
  return run_gather({call, comm, form...}, single(send, send_count, send_type),
                    regular(receive, receive_count, receive_type), root);
}

inline int gatherv(const Invocation& call, const void* send, MPI_Count send_count,
                   MPI_Datatype send_type, void* receive, Numbers receive_counts,
                   Numbers receive_offsets, MPI_Datatype receive_type, int root, MPI_Comm comm,
                   auto... form) {
  return run_gather({call, comm, form...}, single(send, send_count, send_type),
                    varied(receive, receive_counts, receive_offsets, receive_type), root);
}

inline int scatter(const Invocation& call, const void* send, MPI_Count send_count,
                   MPI_Datatype send_type, void* receive, MPI_Count receive_count,
                   MPI_Datatype receive_type, int root, MPI_Comm comm, auto... form) {
  return run_scatter({call, comm, form...}, regular(send, send_count, send_type),
                     single(receive, receive_count, receive_type), root);
}

inline int scatterv(const Invocation& call, const void* send, Numbers send_counts,
                    Numbers send_offsets, MPI_Datatype send_type, void* receive,
                    MPI_Count receive_count, MPI_Datatype receive_type, int root, MPI_Comm comm,
                    auto... form) {
  return run_scatter({call, comm, form...}, varied(send, send_counts, send_offsets, send_type),
                     single(receive, receive_count, receive_type), root);
}

inline int allgather(const Invocation& call, const void* send, MPI_Count send_count,
                     MPI_Datatype send_type, void* receive, MPI_Count receive_count,
                     MPI_Datatype receive_type, MPI_Comm comm, auto... form) {
  return run_allgather({call, comm, form...}, single(send, send_count, send_type),
                       regular(receive, receive_count, receive_type));
}

inline int allgatherv(const Invocation& call, const void* send, MPI_Count send_count,
                      MPI_Datatype send_type, void* receive, Numbers receive_counts,
                      Numbers receive_offsets, MPI_Datatype receive_type, MPI_Comm comm,
                      auto... form) {
  return run_allgather({call, comm, form...}, single(send, send_count, send_type),
                       varied(receive, receive_counts, receive_offsets, receive_type));
}

inline int alltoall(const Invocation& call, const void* send, MPI_Count send_count,
                    MPI_Datatype send_type, void* receive, MPI_Count receive_count,
                    MPI_Datatype receive_type, MPI_Comm comm, auto... form) {
  return run_alltoall({call, comm, form...}, regular(send, send_count, send_type),
                      regular(receive, receive_count, receive_type));
}

inline int alltoallv(const Invocation& call, const void* send, Numbers send_counts,
                     Numbers send_offsets, MPI_Datatype send_type, void* receive,
                     Numbers receive_counts, Numbers receive_offsets, MPI_Datatype receive_type,
                     MPI_Comm comm, auto... form) {
  return run_alltoall({call, comm, form...}, varied(send, send_counts, send_offsets, send_type),
                      varied(receive, receive_counts, receive_offsets, receive_type));
}

inline int alltoallw(const Invocation& call, const void* send, Numbers send_counts,
                     Numbers send_offsets, const MPI_Datatype* send_types, void* receive,
                     Numbers receive_counts, Numbers receive_offsets,
                     const MPI_Datatype* receive_types, MPI_Comm comm, auto... form) {
  return run_alltoall({call, comm, form...}, typed(send, send_counts, send_offsets, send_types),
                      typed(receive, receive_counts, receive_offsets, receive_types));
}

inline int neighbor_allgather(const Invocation& call, const void* send, MPI_Count send_count,
                              MPI_Datatype send_type, void* receive, MPI_Count receive_count,
                              MPI_Datatype receive_type, MPI_Comm comm, auto... form) {
  return run_among_neighbours({call, comm, form...}, single(send, send_count, send_type),
                              regular(receive, receive_count, receive_type));
}

inline int neighbor_allgatherv(const Invocation& call, const void* send, MPI_Count send_count,
                               MPI_Datatype send_type, void* receive, Numbers receive_counts,
                               Numbers receive_offsets, MPI_Datatype receive_type, MPI_Comm comm,
                               auto... form) {
  return run_among_neighbours({call, comm, form...}, single(send, send_count, send_type),
                              varied(receive, receive_counts, receive_offsets, receive_type));
}

inline int neighbor_alltoall(const Invocation& call, const void* send, MPI_Count send_count,
                             MPI_Datatype send_type, void* receive, MPI_Count receive_count,
                             MPI_Datatype receive_type, MPI_Comm comm, auto... form) {
  return run_among_neighbours({call, comm, form...}, regular(send, send_count, send_type),
                              regular(receive, receive_count, receive_type));
}

inline int neighbor_alltoallv(const Invocation& call, const void* send, Numbers send_counts,
                              Numbers send_offsets, MPI_Datatype send_type, void* receive,
                              Numbers receive_counts, Numbers receive_offsets,
                              MPI_Datatype receive_type, MPI_Comm comm, auto... form) {
  return run_among_neighbours({call, comm, form...},
                              varied(send, send_counts, send_offsets, send_type),
                              varied(receive, receive_counts, receive_offsets, receive_type));
}

inline int neighbor_alltoallw(const Invocation& call, const void* send, Numbers send_counts,
                              Numbers send_offsets, const MPI_Datatype* send_types, void* receive,
                              Numbers receive_counts, Numbers receive_offsets,
                              const MPI_Datatype* receive_types, MPI_Comm comm, auto... form) {
  return run_among_neighbours({call, comm, form...},
                              typed(send, send_counts, send_offsets, send_types),
                              typed(receive, receive_counts, receive_offsets, receive_types));
}

}  // namespace hear::shim::wrap
