! Puts, gets, sections, atomics, locks, events and collectives of coarrays, with their results.
program coarrays
  use iso_fortran_env, only: atomic_int_kind, event_type, lock_type
  implicit none
  integer, parameter :: long = 100000
  integer :: cells(10)[*], guarded(2)[*], me, next, previous, images, total, i
  integer(atomic_int_kind) :: counter[*], before
  real(8), allocatable :: field(:)[:]
  real(8), save :: copy(long)
  type(lock_type) :: mutex[*]
  type(event_type) :: arrived[*]

  me = this_image()
  images = num_images()
  next = mod(me, images) + 1
  previous = mod(me + images - 2, images) + 1
  allocate (field(long)[*])
  cells = 0
  guarded = 0
  call atomic_define(counter, 0)
  sync all

  cells(1:9:2)[next] = [(10 * me + i, i = 1, 5)]
  field(:)[next] = [(real(me + i, 8), i = 1, long)]
  sync all
  if (any(cells(1:9:2) /= [(10 * previous + i, i = 1, 5)])) error stop "section"
  if (any(cells(2:10:2) /= 0)) error stop "gaps"
  copy(:) = field(:)[next]
  if (any(copy /= [(real(me + i, 8), i = 1, long)])) error stop "get"

  do i = 1, 20
    call atomic_add(counter[1], 1)
    lock (mutex[1])
    guarded(1)[1] = guarded(1)[1] + 1
    unlock (mutex[1])
    critical
      guarded(2)[1] = guarded(2)[1] + 1
    end critical
  end do
  sync all
  call atomic_ref(before, counter[1])
  if (before /= 20 * images) error stop "atomics"
  if (guarded(1)[1] /= 20 * images) error stop "lock"
  if (guarded(2)[1] /= 20 * images) error stop "critical"

  cells(2)[next] = me
  event post (arrived[next])
  event wait (arrived)
  if (cells(2) /= previous) error stop "event"
  sync images (*)

  total = me
  call co_sum(total)
  if (total /= images * (images + 1) / 2) error stop "sum"
  deallocate (field)
  print "(a)", "passed"
end program
