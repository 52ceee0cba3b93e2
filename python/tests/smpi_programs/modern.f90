! Reductions, freed communicators, one unit number on all ranks, and STOP.
program sums
  use mpi
  implicit none
  integer :: rank, request, error, whole, round, copy, unused
  double precision :: total
  logical :: flags(3)
  character(len=16) :: argument
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  total = rank + 0.5d0
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  flags = [.true., rank == 0, .true.]
  call MPI_Iallreduce(MPI_IN_PLACE, flags, 3, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, request, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Reduce(rank, whole, 1, MPI_INTEGER, MPI_MAX, 0, MPI_COMM_WORLD, error)
  do round = 1, 50
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
    call MPI_Allreduce(rank, unused, 1, MPI_INTEGER, MPI_SUM, copy, error)
    call MPI_Comm_free(copy, error)
  end do
  open(10, file='rank' // achar(iachar('0') + rank), access='stream')
  call MPI_Barrier(MPI_COMM_WORLD, error)
  write(10) achar(iachar('0') + rank)
  close(10)
  call get_command_argument(1, argument)
  if (rank == 0) print '(f4.1, 3l2, i2, 1x, a)', total, flags, whole, trim(argument)
  call MPI_Finalize(error)
  stop
end program sums
