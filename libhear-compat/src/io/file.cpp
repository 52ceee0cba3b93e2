#include "io/file.hpp"

#include <strings.h>

#include <mutex>
#include <unordered_map>

namespace hear::shim {
namespace {

struct OpenFiles {
  std::mutex mutex;
  std::unordered_map<MPI_File, std::shared_ptr<File>> by_handle;
};

OpenFiles& open_files() {
  static OpenFiles& kFiles = *new OpenFiles;
  return kFiles;
}

}  // namespace

int File::raise(const char* call, const Refusal& refusal) const {
  if (is_closed) return refusal.error_class;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  PMPI_File_get_errhandler(handle, &handler);
  report_refusal(call, handler, refusal);
  PMPI_File_call_errhandler(handle, refusal.error_class);
  return refusal.error_class;
}

void File::note_view(MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype,
                     const char* representation) {
  MPI_Count etype_bytes = 0;
  check(PMPI_Type_size_x(etype, &etype_bytes));
  view = {displacement, static_cast<std::size_t>(std::max<MPI_Count>(etype_bytes, 1)), true};
  if (is_sequential()) return;
  try {
    std::shared_ptr<const Typemap> typemap = typemap_of(filetype, context->private_comm);
    view.may_have_gaps = !typemap->is_contiguous(2);
    if (strcasecmp(representation, "native") == 0) view.filetype = std::move(typemap);
  } catch (const Refusal&) {
    view.filetype = nullptr;  // some libraries take one that is not committed
  }
}

std::shared_ptr<File> find_file(MPI_File handle) {
  OpenFiles& files = open_files();
  const std::lock_guard lock(files.mutex);
  const auto found = files.by_handle.find(handle);
  return found != files.by_handle.end() ? found->second : nullptr;
}

void remember_file(std::shared_ptr<File> file) {
  OpenFiles& files = open_files();
  const std::lock_guard lock(files.mutex);
  files.by_handle[file->handle].swap(file);
}

void forget_file(const File& file) {
  OpenFiles& files = open_files();
  const std::lock_guard lock(files.mutex);
  const auto found = files.by_handle.find(file.handle);
  if (found != files.by_handle.end() && found->second.get() == &file) files.by_handle.erase(found);
}

}  // namespace hear::shim
