// Preloaded, it makes the host look as if it had FAKE_CPUS processors.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static int processors(void) { return atoi(getenv("FAKE_CPUS")); }

long sysconf(int name) {
  long (*const real)(int) = dlsym(RTLD_NEXT, "sysconf");
  return name == _SC_NPROCESSORS_CONF || name == _SC_NPROCESSORS_ONLN ? processors() : real(name);
}

int sched_getaffinity(pid_t process, size_t bytes, cpu_set_t* allowed) {
  CPU_ZERO_S(bytes, allowed);
  for (int i = processors(); i-- > 0;) CPU_SET_S(i, bytes, allowed);
  return 0;
}
