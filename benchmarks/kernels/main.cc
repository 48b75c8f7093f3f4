// Prints the speed of each kernel in use as a share of the peak that bounds it, in Markdown. It
// takes Google Benchmark's flags.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "jobs.h"

namespace pilum::benchmarks {
namespace {

// Keeps each job's best time, since other work on the machine only ever adds to it.
class BestTimes final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      const double seconds = run.cpu_accumulated_time / static_cast<double>(run.iterations);
      double& best = seconds_.try_emplace(run.run_name.function_name, seconds).first->second;
      best = std::min(best, seconds);
    }
  }

  bool Ran(const Job& job) const { return seconds_.contains(job.name); }
  double Nanoseconds(const Job& job) const { return seconds_.at(job.name) * 1e9; }
  double BillionsPerSecond(const Job& job) const { return job.amount / Nanoseconds(job); }

 private:
  std::map<std::string, double> seconds_;
};

void Register(const std::vector<Job>& jobs) {
  for (const Job& job : jobs) {
    benchmark::RegisterBenchmark(job.name.c_str(), [&job](benchmark::State& state) {
      while (state.KeepRunning()) job.run();
    });
  }
}

void PrintTables(const std::vector<Job>& peaks, const std::vector<Job>& jobs,
                 const BestTimes& times) {
  std::map<Resource, const Job*> bounds;
  std::printf("| peak of one core | billions a second |\n|---|--:|\n");
  for (const Job& peak : peaks) {
    if (!times.Ran(peak)) continue;
    bounds[peak.resource] = &peak;
    std::printf("| %s | %.1f |\n", peak.name.c_str(), times.BillionsPerSecond(peak));
  }
  std::printf("\n| %s kernel | ns a run | bound by | billions a second | share of peak |\n",
              kernels().name);
  std::printf("|---|--:|---|--:|--:|\n");
  for (const Job& job : jobs) {
    if (!times.Ran(job)) continue;
    const Job* peak = bounds[job.resource];
    const double rate = times.BillionsPerSecond(job);
    std::printf("| %s | %.1f | %s | %.1f | ", job.name.c_str(), times.Nanoseconds(job),
                peak != nullptr ? peak->name.c_str() : "-", rate);
    if (peak != nullptr) std::printf("%.0f%% ", 100 * rate / times.BillionsPerSecond(*peak));
    std::printf("|\n");
  }
}

int Main(int argc, char** argv) {
  std::string defaults[] = {"--benchmark_min_time=0.01", "--benchmark_repetitions=35",
                            "--benchmark_enable_random_interleaving=true"};
  std::vector<char*> arguments = {argv[0]};
  for (std::string& flag : defaults) arguments.push_back(flag.data());
  arguments.insert(arguments.end(), argv + 1, argv + argc);
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;

  // The peaks are the machine's, whichever table is measured against them.
  const std::vector<Job> peaks = PeakJobs(SupportedKernels().back()->name);
  const std::vector<Job> jobs = KernelJobs(kernels());
  Register(peaks);
  Register(jobs);
  BestTimes times;
  benchmark::RunSpecifiedBenchmarks(&times);
  PrintTables(peaks, jobs, times);
  return 0;
}

}  // namespace
}  // namespace pilum::benchmarks

int main(int argc, char** argv) { return pilum::benchmarks::Main(argc, argv); }
