// What the machine, the launcher and the user's variables allow.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "cluster/mpi_library.hpp"
#include "device/cores.hpp"
#include "device/packages.hpp"
#include "support.hpp"
#include "sys/variables.hpp"

namespace infermeter {
namespace {

using TextsByName = std::map<std::string, std::string>;

/// Sets variables for as long as it lives. An empty one counts as not set.
class ScopedVariables {
 public:
  explicit ScopedVariables(const TextsByName& values) {
    for (const auto& [name, value] : values) {
      earlier_[name] = variable(name.c_str());
      ::setenv(name.c_str(), value.c_str(), 1);
    }
  }
  ScopedVariables(const ScopedVariables&) = delete;
  ScopedVariables& operator=(const ScopedVariables&) = delete;
  ~ScopedVariables() {
    for (const auto& [name, value] : earlier_)
      value.empty() ? ::unsetenv(name.c_str()) : ::setenv(name.c_str(), value.c_str(), 1);
  }

 private:
  TextsByName earlier_;
};

std::optional<std::int64_t> quota_with(const TextsByName& files) {
  const std::filesystem::path root = testing::TempDir() + fmt::format("quota-{}", ::getpid());
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const auto quota = cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(Cores, TheTightestQuotaOfAGroupAndItsAncestorsCounts) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/a/b"},
                        {"sys/fs/cgroup/a/b/cpu.max", "max 100000"},
                        {"sys/fs/cgroup/a/cpu.max", "250000 100000"},
                        {"sys/fs/cgroup/cpu.max", "800000 100000"}}),
            2);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/hidden/group"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}}),
            1);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "1:cpu:/"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}}),
            std::nullopt);
}

TEST(Cores, OpenMpsVariableLowersTheThreadsAndNeverRaisesThem) {
  const auto threads_with = [](const char* value) {
    const ScopedVariables variables({{"OMP_NUM_THREADS", value}, {"OMP_THREAD_LIMIT", ""}});
    return usable_threads();
  };
  for (const char* one : {"1", "1,4"}) EXPECT_EQ(threads_with(one), 1);
  for (const char* idle : {"", "0", "many", "100000"})
    EXPECT_EQ(threads_with(idle), usable_cores());
}

std::string ranks_with(const TextsByName& values) {
  const ScopedVariables variables(values);
  const LaunchedRanks ranks = launched_ranks();
  return fmt::format("{}{}", ranks.least, ranks.exact ? "" : " or more");
}

TEST(Launchers, ACommandTypedIntoAShellOfSrunIsAlone) {
  TextsByName shell{{"SLURM_STEP_NUM_TASKS", "4"},
                    {"PMI_SIZE", "4"},
                    {"PMIX_RANK", "0"},
                    {"PMIX_NAMESPACE", "slurm.pmix.7.0"}};
  const auto with = [&](TextsByName more) {
    more.insert(shell.begin(), shell.end());
    return ranks_with(more);
  };
  EXPECT_EQ(with({}), "4");
  shell["SLURM_PTY_PORT"] = "40000";
  EXPECT_EQ(with({}), "1");
  // What a launcher starts from that shell is a job again.
  EXPECT_EQ(with({{"SLURM_TASK_PID", std::to_string(::getpid())}}), "4");
  EXPECT_EQ(with({{"OMPI_COMM_WORLD_SIZE", "2"}}), "2");
  EXPECT_EQ(with({{"PMI_SIZE", "3"}, {"MPI_LOCALNRANKS", "3"}}), "3");
  EXPECT_EQ(with({{"PMIX_NAMESPACE", "prte@1"}, {"PMIX_RANK", "1"}}), "2 or more");
}

TEST(Launchers, ARanksNumberAloneLeavesTheCountToMpi) {
  EXPECT_EQ(ranks_with({{"PMIX_RANK", "0"}}), "1 or more");
  EXPECT_EQ(ranks_with({{"PMI_RANK", "5"}}), "6 or more");
  EXPECT_EQ(ranks_with({{"PMIX_RANK", "5"}, {"INFERMETER_MPI", "off"}}), "1");
}

TEST(Packages, AdviceFollowsTheDriver) {
  EXPECT_EQ(nvidia_requirement("nvidia-cublas", 12), "nvidia-cublas-cu12");
  EXPECT_EQ(nvidia_requirement("nvidia-cuda-cupti", 13), "'nvidia-cuda-cupti==13.*'");
}

}  // namespace
}  // namespace infermeter
