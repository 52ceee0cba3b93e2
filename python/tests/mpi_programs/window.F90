! A put, and the attributes of its window. BINDING is the module, and WINDOW the type of a handle.
program window_attributes
  use BINDING
  implicit none
  WINDOW :: handle
  integer, asynchronous :: cells(5) = -1, rank
  integer :: error
  integer(MPI_ADDRESS_KIND) :: address, bytes = 20, place = 2

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Win_create(cells, bytes, 4, MPI_INFO_NULL, MPI_COMM_WORLD, handle, error)
  call MPI_Get_address(cells, address, error)
  if (attribute(MPI_WIN_BASE) /= address) error stop "base"
  if (attribute(MPI_WIN_SIZE) /= 20) error stop "size"
  if (attribute(MPI_WIN_DISP_UNIT) /= 4) error stop "unit"
  if (attribute(MPI_WIN_CREATE_FLAVOR) /= MPI_WIN_FLAVOR_CREATE) error stop "flavor"
  if (attribute(MPI_WIN_MODEL) /= MPI_WIN_UNIFIED) error stop "model"

  call MPI_Win_fence(0, handle, error)
  call MPI_Put(rank, 1, MPI_INTEGER, 1 - rank, place, 1, MPI_INTEGER, handle, error)
  call MPI_Win_fence(0, handle, error)
  if (any(cells /= [-1, -1, 1 - rank, -1, -1])) error stop "put"
  call MPI_Win_free(handle, error)
  call MPI_Finalize(error)
  print "(a)", "passed"

contains

  integer(MPI_ADDRESS_KIND) function attribute(key)
    integer, intent(in) :: key
    logical :: found

    call MPI_Win_get_attr(handle, key, attribute, found, error)
    if (.not. found) error stop "missing"
  end function
end program
