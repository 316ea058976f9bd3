// A kernel that spins on the GPU's own clock for MICROSECONDS.
#include <infermeter/kernel.hpp>

__global__ void spin(unsigned long long nanoseconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
}

INFERMETER_KERNEL(spin)(const infermeter::Call& call) {
  spin<<<1, 1, 0, call.stream()>>>(1000 * MICROSECONDS);
}
