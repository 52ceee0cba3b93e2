// What the shim keeps for a file that several ranks of this job have open.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "datatype/typemap.hpp"
#include "io/descriptor.hpp"
#include "runtime/context.hpp"
#include "runtime/operation.hpp"

namespace hear::shim {

struct View {
  MPI_Offset displacement = 0;
  std::size_t etype_bytes = 1;
  bool may_have_gaps = false;
  // Null if only the library may place the bytes: before the first MPI_File_set_view, in a data
  // representation other than "native", and in a sequential file.
  std::shared_ptr<const Typemap> filetype;
};

class File final : public ErrorTarget {
 public:
  File(MPI_File opened, std::shared_ptr<Context> own_context, const std::string& name, int mode)
      : handle(opened),
        context(std::move(own_context)),
        access_mode(mode),
        descriptor(name, mode) {}

  int raise(const char* call, const Refusal& refusal) const override;

  // After the library has accepted the view.
  void note_view(MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype,
                 const char* representation);
  bool is_sequential() const { return (access_mode & MPI_MODE_SEQUENTIAL) != 0; }

  MPI_File const handle;
  const std::shared_ptr<Context> context;
  const int access_mode;
  Descriptor descriptor;
  View view;
  std::optional<Outcome> split;  // of a split collective that has begun and not ended
  std::atomic<int> pending = 0;  // nonblocking accesses
  std::atomic<bool> is_closed = false;
};

// Null for a file of one rank or of several jobs, and for a handle that is not valid.
std::shared_ptr<File> find_file(MPI_File handle);
void remember_file(std::shared_ptr<File> file);
// Does nothing if the handle has since been given to another file.
void forget_file(const File& file);

}  // namespace hear::shim
