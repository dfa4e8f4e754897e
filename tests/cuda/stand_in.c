/* Stands in for libcuda and libcudart, so that TVM's real CUDA runtime loads with no GPU.
 * It has two sm_86 cards whose memory is the host's, and whose kernels do nothing.
 *
 * STAND_IN_LOG     a file that gets a line for each start, loaded binary and launch
 * STAND_IN_FAULT   a kernel with this in its name makes an illegal access
 *
 * As in CUDA, that error shows at the next synchronisation and then stays, and a process that was
 * forked after CUDA started finds no card.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NOT_INITIALIZED = 3, INVALID_IMAGE = 200, ILLEGAL_ADDRESS = 700 };
enum { MAJOR = 75, MINOR = 76 };

static int started_by, device, pending, sticky;

static void note(const char *event) {
  FILE *log = getenv("STAND_IN_LOG") ? fopen(getenv("STAND_IN_LOG"), "a") : NULL;
  if (log) fprintf(log, "%s %d %d\n", event, getpid(), device), fclose(log);
}

int cudaGetDeviceCount(int *count) {
  if (!started_by) started_by = getpid(), note("start");
  *count = 2;
  return started_by == getpid() ? 0 : NOT_INITIALIZED;
}

int cudaDeviceGetAttribute(int *value, int attribute, int index) {
  *value = attribute == MAJOR ? 8 : attribute == MINOR ? 6 : 1024;
  return 0;
}

int cuModuleLoadData(void **module, const char *image) {
  const char *kind = !memcmp(image, "\177ELF", 4)          ? "cubin"
                     : !memcmp(image, "\x50\xed\x55\xba", 4) ? "fatbin"
                     : !memcmp(image, "//", 2)               ? "ptx"
                                                             : NULL;
  if (kind) note(kind);
  *module = &device;
  return kind ? sticky : INVALID_IMAGE;
}

int cuLaunchKernelEx(void *config, const char *name, void **arguments, void **extra) {
  const char *faulty = getenv("STAND_IN_FAULT");
  if (faulty && strstr(name, faulty)) pending = ILLEGAL_ADDRESS;
  note("launch");
  return sticky;
}

int cuModuleGetFunction(char **to, void *module, const char *name) { return *to = strdup(name), 0; }
int cudaStreamSynchronize(void *stream) { return sticky = pending; }
int cudaMalloc(void **memory, size_t size) { return *memory = calloc(size + 1, 1), sticky; }
int cudaFree(void *memory) { return free(memory), sticky; }
int cudaMemcpyAsync(void *to, void *from, size_t size) { return memmove(to, from, size), sticky; }
int cudaMemGetInfo(size_t *left, size_t *total) { return *left = *total = 1 << 30, sticky; }
int cudaSetDevice(int index) { return device = index, 0; }
int cudaGetDevice(int *index) { return *index = device, 0; }
int cudaPeekAtLastError(void) { return sticky; }
int cuDeviceGetName(char *name, int size, int index) { return strcpy(name, "Stand-in"), 0; }
int cuGetErrorName(int error, const char **name) { return *name = "CUDA_ERROR", 0; }
const char *cudaGetErrorName(int error) { return "cudaErrorIllegalAddress"; }
const char *cudaGetErrorString(int error) { return "an illegal memory access was encountered"; }
int cuModuleUnload(void *module) { return 0; }

#define UNUSED(name) void name(void) { abort(); }
UNUSED(cuFuncSetAttribute) UNUSED(cuGetErrorString) UNUSED(cuTensorMapEncodeTiled)
UNUSED(cudaEventCreate) UNUSED(cudaEventDestroy) UNUSED(cudaEventElapsedTime)
UNUSED(cudaEventRecord) UNUSED(cudaEventSynchronize) UNUSED(cudaFreeHost) UNUSED(cudaGetLastError)
UNUSED(cudaGetDeviceProperties) UNUSED(cudaGraphDestroy) UNUSED(cudaGraphExecDestroy)
UNUSED(cudaGraphInstantiate) UNUSED(cudaGraphLaunch) UNUSED(cudaMallocHost)
UNUSED(cudaMemcpyPeerAsync) UNUSED(cudaStreamBeginCapture) UNUSED(cudaStreamCreate)
UNUSED(cudaStreamCreateWithFlags) UNUSED(cudaStreamDestroy) UNUSED(cudaStreamEndCapture)
UNUSED(cudaStreamWaitEvent)
