// Calls that SMPI runs. They pass through here so that a failure can say what each rank was doing.
#include "interception.hpp"

using namespace hear::sim::smpi;

int MPI_Abort(MPI_Comm /*comm*/, int errorcode) {
  stop_program("rank " + std::to_string(Job::rank()) + " called MPI_Abort with code " +
                   std::to_string(errorcode),
               errorcode);
}

int MPI_Finalize() {
  const int error = while_blocked_in({"MPI_Finalize"}, [] { return SMPI_OWN(MPI_Finalize)(); });
  Job::current().own().has_finalized = true;
  return error;
}

int MPI_Send(const void* buf, int count, MPI_Datatype datatype, int dst, int tag, MPI_Comm comm) {
  return while_blocked_in({"MPI_Send", "to", dst, tag},
                          [&] { return SMPI_OWN(MPI_Send)(buf, count, datatype, dst, tag, comm); });
}

int MPI_Ssend(const void* buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
  return while_blocked_in({"MPI_Ssend", "to", dest, tag}, [&] {
    return SMPI_OWN(MPI_Ssend)(buf, count, datatype, dest, tag, comm);
  });
}

int MPI_Recv(void* buf, int count, MPI_Datatype datatype, int src, int tag, MPI_Comm comm,
             MPI_Status* status) {
  return while_blocked_in({"MPI_Recv", "from", src, tag}, [&] {
    return SMPI_OWN(MPI_Recv)(buf, count, datatype, src, tag, comm, status);
  });
}

int MPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status* status) {
  return while_blocked_in({"MPI_Probe", "from", source, tag},
                          [&] { return SMPI_OWN(MPI_Probe)(source, tag, comm, status); });
}

int MPI_Sendrecv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, int dst, int sendtag,
                 void* recvbuf, int recvcount, MPI_Datatype recvtype, int src, int recvtag,
                 MPI_Comm comm, MPI_Status* status) {
  return while_blocked_in({"MPI_Sendrecv"}, [&] {
    return SMPI_OWN(MPI_Sendrecv)(sendbuf, sendcount, sendtype, dst, sendtag, recvbuf, recvcount,
                                  recvtype, src, recvtag, comm, status);
  });
}

int MPI_Barrier(MPI_Comm comm) {
  return while_blocked_in({"MPI_Barrier"}, [&] { return SMPI_OWN(MPI_Barrier)(comm); });
}

int MPI_Bcast(void* buf, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  return while_blocked_in({"MPI_Bcast"},
                          [&] { return SMPI_OWN(MPI_Bcast)(buf, count, datatype, root, comm); });
}

int MPI_Alltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                 int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return while_blocked_in({"MPI_Alltoall"}, [&] {
    return SMPI_OWN(MPI_Alltoall)(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
  });
}
