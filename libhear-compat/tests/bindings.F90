! The same calls through each Fortran binding. Every rank makes 9 masked reductions, 1 float sum and
! 3 sealed, and sends 3 messages, which the test finds in the report.
#ifdef BINDING_MPI_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

program bindings
#if defined(BINDING_MPI_F08)
  use mpi_f08
#elif defined(BINDING_MPI)
  use mpi
#endif
  implicit none
#ifdef BINDING_MPIF_H
  include 'mpif.h'
#endif
#ifdef BINDING_MPI_F08
  procedure(MPI_User_function) :: keep_lower
#else
  external :: keep_lower
#endif
  HANDLE(MPI_Comm) :: comm
  HANDLE(MPI_Request) :: request
  HANDLE(MPI_Op) :: op
  integer :: rank, ranks, total, error, own(1), got(1), pair(2), i
  integer, allocatable :: many(:), parts(:)
  integer, asynchronous :: pending(1), kept(1)
  double precision, asynchronous :: reals(40)
  logical :: flag(1)
  integer :: left, right, count
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_Message) :: message
#ifdef BINDING_MPI_F08
  type(MPI_Status) :: status
#define SOURCE_OF(status) status%MPI_SOURCE
#else
  integer :: status(MPI_STATUS_SIZE)
#define SOURCE_OF(status) status(MPI_SOURCE)
#endif

  call MPI_Init(error)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
  call MPI_Comm_rank(comm, rank, error)
  call MPI_Comm_size(comm, ranks, error)
  own = rank + 1
  total = ranks * (ranks + 1) / 2

  call MPI_Allreduce(own, got, 1, MPI_INTEGER, MPI_SUM, comm, error)
  call check(got(1) == total, 'allreduce')
  got = own
  call MPI_Allreduce(MPI_IN_PLACE, got, 1, MPI_INTEGER, MPI_SUM, comm, error)
  call check(got(1) == total, 'allreduce in place')
  got = own
  if (rank == 0) then
    call MPI_Reduce(MPI_IN_PLACE, got, 1, MPI_INTEGER, MPI_SUM, 0, comm, error)
    call check(got(1) == total, 'reduce in place')
  else
    call MPI_Reduce(own, got, 1, MPI_INTEGER, MPI_SUM, 0, comm, error)
  end if
  got = own
  call MPI_Scan(MPI_IN_PLACE, got, 1, MPI_INTEGER, MPI_SUM, comm, error)
  call check(got(1) == (rank + 1) * (rank + 2) / 2, 'scan in place')
  call MPI_Exscan(own, got, 1, MPI_INTEGER, MPI_SUM, comm, error)
  call check(rank == 0 .or. got(1) == rank * (rank + 1) / 2, 'exscan')

  allocate(many(ranks), parts(ranks))
  many(:) = [(i, i = 1, ranks)]
  parts(:) = 1
  call MPI_Reduce_scatter(many, got, parts, MPI_INTEGER, MPI_SUM, comm, error)
  call check(got(1) == ranks * (rank + 1), 'reduce-scatter')
  call MPI_Reduce_scatter_block(MPI_IN_PLACE, many, 1, MPI_INTEGER, MPI_SUM, comm, error)
  call check(many(1) == ranks * (rank + 1), 'reduce-scatter of blocks in place')

  pending = own
  ! Open MPI 5's binding writes into the request of this one.
  call MPI_Ireduce_scatter(MPI_IN_PLACE, many, parts, MPI_INTEGER, MPI_MAX, comm, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call check(request == MPI_REQUEST_NULL, 'nonblocking reduce-scatter')
  call MPI_Iallreduce(MPI_IN_PLACE, pending, 1, MPI_INTEGER, MPI_SUM, comm, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call check(pending(1) == total .and. request == MPI_REQUEST_NULL, 'nonblocking allreduce')
  pending = own
  call MPI_Iscan(MPI_IN_PLACE, pending, 1, MPI_INTEGER, MPI_SUM, comm, request, error)
  flag = .false.
  do while (.not. flag(1))
    call MPI_Test(request, flag(1), MPI_STATUS_IGNORE, error)
  end do
  call check(pending(1) == (rank + 1) * (rank + 2) / 2, 'nonblocking scan')
  reals = rank + 1
  call MPI_Iallreduce(MPI_IN_PLACE, reals, 40, MPI_DOUBLE_PRECISION, MPI_SUM, comm, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call check(all(abs(reals - total) < 1d-12), 'nonblocking sum of reals')

  flag = rank == 1
  call MPI_Allreduce(MPI_IN_PLACE, flag, 1, MPI_LOGICAL, MPI_LOR, comm, error)
  call check(flag(1), 'logical or')
  pair = [-rank, rank]
  call MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2INTEGER, MPI_MINLOC, comm, error)
  call check(pair(2) == ranks - 1, 'minloc')
  call MPI_Op_create(keep_lower, .false., op, error)
  kept = own
  call MPI_Iallreduce(MPI_IN_PLACE, kept, 1, MPI_INTEGER, op, comm, request, error)
  call MPI_Op_free(op, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call check(kept(1) == 1, 'user operation')

  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  kept = own
  call MPI_Irecv(pending, 1, MPI_INTEGER, left, 1, comm, requests(1), error)
  call MPI_Issend(kept, 1, MPI_INTEGER, right, 1, comm, requests(2), error)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  call check(pending(1) == left + 1, 'nonblocking messages')
  call MPI_Sendrecv_replace(reals, 40, MPI_DOUBLE_PRECISION, right, 2, MPI_ANY_SOURCE, 2, comm, &
                            status, error)
  call MPI_Get_count(status, MPI_DOUBLE_PRECISION, count, error)
  call check(count == 40 .and. SOURCE_OF(status) == left, 'status')
  call MPI_Isend(kept, 1, MPI_INTEGER, left, 3, comm, request, error)
  call MPI_Mprobe(right, 3, comm, message, MPI_STATUS_IGNORE, error)
  call MPI_Mrecv(got, 1, MPI_INTEGER, message, MPI_STATUS_IGNORE, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call check(got(1) == right + 1 .and. message == MPI_MESSAGE_NULL, 'matched probe')
  got = own
  call MPI_Bcast(got, 1, MPI_INTEGER, ranks - 1, comm, error)
  call check(got(1) == ranks, 'broadcast')
  many(:) = rank
  call MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, many, 1, MPI_INTEGER, comm, error)
  call check(all(many == [(i, i = 0, ranks - 1)]), 'all-to-all in place')

  deallocate(many, parts)
  call MPI_Comm_free(comm, error)
  call MPI_Finalize(error)

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop 'wrong: ' // what
  end subroutine

end program

#ifdef BINDING_MPI_F08
subroutine keep_lower(lower_address, higher_address, count, datatype)
  use, intrinsic :: iso_c_binding, only: c_ptr, c_f_pointer
  use mpi_f08, only: MPI_Datatype
  implicit none
  type(c_ptr), value :: lower_address, higher_address
  integer :: count
  type(MPI_Datatype) :: datatype
  integer, pointer :: lower(:), higher(:)
  call c_f_pointer(lower_address, lower, [count])
  call c_f_pointer(higher_address, higher, [count])
  higher = lower
end subroutine
#else
subroutine keep_lower(lower, higher, count, datatype)
  implicit none
  integer :: count, datatype, lower(count), higher(count)
  higher = lower
end subroutine
#endif
