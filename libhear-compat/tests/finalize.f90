! Rank 0's callback waits in a barrier while rank 1 still needs its buffered message.
program finalize
  implicit none
  include 'mpif.h'
  external :: wait_when_deleted
  integer, parameter :: count = 250000
  integer, save :: message(count), buffer(2 * count)
  integer(kind=MPI_ADDRESS_KIND) :: unused = 0
  integer :: rank, key, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, wait_when_deleted, key, unused, error)
  call MPI_Comm_set_attr(MPI_COMM_SELF, key, unused, error)
  if (rank == 0) then
    message = 7
    call MPI_Buffer_attach(buffer, 8 * count, error)
    call MPI_Bsend(message, count, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, error)
  else
    call sleep(1)
    call MPI_Recv(message, count, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    if (any(message /= 7)) error stop 'wrong message'
  end if
  call MPI_Finalize(error)
end program

subroutine wait_when_deleted(comm, key, attribute, state, error)
  implicit none
  include 'mpif.h'
  integer :: comm, key, error
  integer(kind=MPI_ADDRESS_KIND) :: attribute, state
  call MPI_Barrier(MPI_COMM_WORLD, error)
  print '(a)', 'called'
end subroutine
