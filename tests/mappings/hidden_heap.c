// A heap that cannot be read while a kernel runs, as a discrete GPU cannot read the host's.
#include <omp-tools.h>
#include <stddef.h>
#include <sys/mman.h>
enum { SIZE = 1 << 28, OPEN = PROT_READ | PROT_WRITE };
static char *heap;
static size_t used;
void *__wrap_malloc(size_t n) {
  if (!heap) heap = mmap(0, SIZE, OPEN, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  used += (n + 127) & ~63ul;
  return heap + used - ((n + 63) & ~63ul);
}
void *__wrap_calloc(size_t n, size_t size) { return __wrap_malloc(n * size); }
void *__wrap__Znwm(size_t n) { return __wrap_malloc(n); }
void *__wrap__Znam(size_t n) { return __wrap_malloc(n); }
void __wrap_free(void *p) {}
void __wrap__ZdlPv(void *p) {}
void __wrap__ZdaPv(void *p) {}
void __wrap__ZdlPvm(void *p, size_t n) {}
static void launch(ompt_scope_endpoint_t end, ompt_data_t *t, ompt_id_t *id, unsigned teams) {
  if (heap) mprotect(heap, SIZE, end == ompt_scope_begin ? PROT_NONE : OPEN);
}
static int start(ompt_function_lookup_t find, int device, ompt_data_t *data) {
  ompt_set_callback_t set = (ompt_set_callback_t)find("ompt_set_callback");
  return set(ompt_callback_target_submit_emi, (ompt_callback_t)launch), 1;
}
static void stop(ompt_data_t *data) {}
ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
  static ompt_start_tool_result_t tool = {start, stop, {0}};
  return &tool;
}
