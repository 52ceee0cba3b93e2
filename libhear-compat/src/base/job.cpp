#include "base/job.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <initializer_list>

#include "base/settings.hpp"
#include "hear/error.hpp"

namespace hear::shim {
namespace {

using Id = JobIdentity::Id;

struct Kind {
  Id JobIdentity::* id;
  const char* description;
};

constexpr std::array kKinds{Kind{&JobIdentity::scheduler, "job id (HEAR_JOB_ID)"},
                            Kind{&JobIdentity::launch, kLaunchIdSetting.name},
                            Kind{&JobIdentity::launcher, "launcher's id"}};

Id first_set(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    const char* set = std::getenv(variable);
    const std::string_view value = set != nullptr ? set : "";
    Id id{};
    if (value.size() > id.size()) refuse(variable + std::string(" is longer than 256 bytes"));
    if (value.copy(id.data(), id.size()) > 0) return id;
  }
  return {};
}

// Another rank's id is not authenticated yet, and must not be able to steer a terminal.
std::string printable(const Id& id) {
  std::string text(id.begin(), std::ranges::find(id, '\0'));
  std::ranges::replace_if(
      text, [](char character) { return character < ' ' || character > '~'; }, '?');
  return text;
}

}  // namespace

JobIdentity JobIdentity::of_this_process() {
  constexpr Id kUnnamedRun{"none"};  // torchrun's id for every run that was given none
  const Id launcher =
      first_set({"PMIX_NAMESPACE", "I_MPI_HYDRA_UUID", "PMI_JOBID", "TORCHELASTIC_RUN_ID"});
  return {.scheduler = first_set({kJobIdSetting.name, "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"}),
          .launch = first_set({kLaunchIdSetting.name}),
          .launcher = launcher == kUnnamedRun ? Id{} : launcher};
}

std::optional<std::string> JobIdentity::difference_from(const JobIdentity& theirs) const {
  bool share_one = false;
  for (const auto& [id, description] : kKinds) {
    if (this->*id == Id{} || theirs.*id == Id{}) continue;
    if (this->*id != theirs.*id) {
      return "its " + std::string(description) + " is " + printable(theirs.*id) +
             " and this rank's " + printable(this->*id);
    }
    share_one = true;
  }
  if (share_one || *this == theirs) return std::nullopt;
  return "only one of the two has a job id (HEAR_JOB_ID)";
}

std::string job_id() {
  const JobIdentity identity = JobIdentity::of_this_process();
  for (const Kind& kind : kKinds) {
    const Id& id = identity.*kind.id;
    if (id != Id{}) return {id.begin(), std::ranges::find(id, '\0')};
  }
  return host_name() + "-" + std::to_string(getpid());
}

std::string with_job_id(std::string_view path) {
  std::string id = job_id();
  std::ranges::replace(id, '/', '_');
  std::string expanded(path);
  for (std::size_t at = 0; (at = expanded.find("%j", at)) != std::string::npos; at += id.size()) {
    expanded.replace(at, 2, id);
  }
  return expanded;
}

std::string host_name() {
  char name[HOST_NAME_MAX + 1] = "";
  gethostname(name, HOST_NAME_MAX);
  return name;
}

}  // namespace hear::shim
