// Lets fork wait until other threads are between pieces of work. Arrow's allocator, its registries
// and C++'s own initialisation of statics all take locks that a child would inherit held.
#pragma once

namespace pilum {

// While one lives, a fork on another thread waits, for two seconds at most. They nest.
class DelayFork {
 public:
  DelayFork();
  ~DelayFork();
  DelayFork(const DelayFork&) = delete;
  DelayFork& operator=(const DelayFork&) = delete;
};

// Suspends this thread's DelayFork, for a wait that the forking thread may have to end.
class AllowFork {
 public:
  AllowFork();
  ~AllowFork();
  AllowFork(const AllowFork&) = delete;
  AllowFork& operator=(const AllowFork&) = delete;

 private:
  int depth_;
};

}  // namespace pilum
