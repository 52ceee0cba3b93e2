// The shim's writer of recordings, for hearsim.torch. Paths are bytes, as the file system has them.
#include <nanobind/stl/pair.h>

#include "bindings.hpp"
#include "record/job_file.hpp"
#include "record/journal.hpp"

namespace hear::python {

void bind_recording(nb::module_& module) {
  using namespace shim::record;
  nb::class_<Journal>(module, "Journal")
      .def(nb::init<>())
      .def("open", [](Journal& self, const nb::bytes& folder, const std::string& id, int rank,
                      int ranks) { self.open(folder.c_str(), id, rank, ranks); })
      .def("computed", &Journal::computed)
      .def("start", &Journal::start_collective)
      .def("wait", [](Journal& self, OperationId operation) { self.wait({operation}); })
      .def("describe", [](Journal& self, std::string_view line) { self.describe(line); })
      .def("omit_concurrent", [](Journal& self) { self.omit("concurrent"); })
      .def("write_if_due", &Journal::write_if_due)
      .def("finish", &Journal::finish)
      .def("take_warning", [](Journal& self) { return nb::bytes(self.take_warning().c_str()); });
  module.def("rank_list", [](const std::vector<int>& ranks) { return rank_list(ranks); });
  module.def("recording_folder", [](const nb::bytes& job_file, const std::string& id) {
    return nb::bytes(folder_of(job_file.c_str(), id).c_str());
  });
  // The scenario, and whether it places the ranks as the job did.
  module.def("job_file_text", [](const std::vector<int>& host_of, const nb::bytes& folder) {
    const Placement placement(host_of);
    return std::pair(job_file_text(placement, folder.c_str()), placement.is_true);
  });
}

}  // namespace hear::python
