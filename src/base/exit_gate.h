// Lets a process exit while other threads are in the engine. Exit destroys the static objects of
// Arrow and of the C++ library, so those threads are first stopped and waited for.
#pragma once

namespace pilum {

// While one lives, StopOtherThreadsForExit waits. They nest.
class DelayExit {
 public:
  DelayExit();
  ~DelayExit();
  DelayExit(const DelayExit&) = delete;
  DelayExit& operator=(const DelayExit&) = delete;
};

// Suspends this thread's DelayExit, while it runs foreign code that may never return.
class AllowExit {
 public:
  AllowExit();
  ~AllowExit();
  AllowExit(const AllowExit&) = delete;
  AllowExit& operator=(const AllowExit&) = delete;

 private:
  int depth_;
};

// Makes CheckInterrupt fail on every other thread for good, and waits until none of them has a
// DelayExit, for five seconds at most. The calling thread can still use the engine, alone.
void StopOtherThreadsForExit();

// Whether another thread has called StopOtherThreadsForExit.
bool IsStoppedForExit();

}  // namespace pilum
