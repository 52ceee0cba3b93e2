C     Fixed form, with the header and no PROGRAM statement.
      INCLUDE 'mpif.h'
      CALL MPI_INIT(IERR)
      CALL MPI_ALLREDUCE(2.0, TOTAL, 1, MPI_REAL, MPI_SUM,
     &                   MPI_COMM_WORLD, IERR)
      PRINT '(F3.1)', TOTAL
      CALL MPI_FINALIZE(IERR)
      END
