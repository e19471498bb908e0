// The part of CUDA's driver API that framefeed and cudarc call. See src/lib.rs.

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <utility>

#include "kernels.h"
#include "machine.h"

enum Status { OK = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, INVALID_DEVICE = 101,
              INVALID_CONTEXT = 201, INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600, ILLEGAL_ADDRESS = 700,
              NOT_SUPPORTED = 801, CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901 };
constexpr int MEMORY_POOLS_SUPPORTED = 115;

// Never destroyed, since threads may outlive `main`.
static Machine &machine = *new Machine;
// A context is its device's number plus one.
static thread_local intptr_t context;
static thread_local CaptureMode capture_mode = GLOBAL;
// The process that called `cuInit`.
static std::atomic<pid_t> owner;
static std::atomic<bool> torn_down;

// It lingers, so that a thread that is still at work is caught.
static void tear_down() {
    if (owner == getpid()) torn_down = true, usleep(100000);
}

// A forked child can use nothing of the driver. A call during the exit may crash the real one, and ends this one.
static bool is_usable() {
    if (torn_down) fputs("simulated driver: a call came while the process was exiting\n", stderr), _exit(70);
    return !owner || owner == getpid();
}

#define API extern "C" Status
#define USABLE if (!is_usable()) return NOT_INITIALIZED
#define LOCKED std::lock_guard<std::mutex> lock(machine.mutex)
#define IN_CONTEXT                                                                                                 \
    USABLE;                                                                                                        \
    LOCKED;                                                                                                        \
    if (!machine.require(context, "a call had no current context")) return INVALID_CONTEXT
#define UNSAFE_IN_CAPTURE                                                                                          \
    IN_CONTEXT;                                                                                                    \
    if (!machine.spares_captures(capture_mode)) return CAPTURE_UNSUPPORTED

static Stream &stream_of(Stream *handle) {
    Stream &stream = uintptr_t(handle) <= 2 ? *machine.streams[context - 1] : *handle;
    machine.require(!stream.destroyed, "a stream was used after it was destroyed");
    return stream;
}

static Status enqueue(Stream *handle, std::function<void()> run) {
    machine.enqueue(stream_of(handle), {{}, std::move(run)});
    return OK;
}

static Status waited() { return machine.counts.faults ? ILLEGAL_ADDRESS : OK; }

static Status allocate(std::map<const char *, size_t> &memory, char **start, size_t bytes) {
    if (machine.counts.bytes_held + bytes > machine.capacity) return OUT_OF_MEMORY;
    *start = (char *)aligned_alloc(256, bytes / 256 * 256 + 256);
    memset(*start, 0xa5, bytes);
    memory[*start] = bytes;
    machine.counts.allocations++;
    machine.counts.bytes_held += bytes;
    return OK;
}

static void release(std::map<const char *, size_t> &memory, char *start) {
    if (!machine.require(memory.count(start), "memory was freed twice")) return;
    machine.counts.bytes_held -= memory[start];
    memory.erase(start);
    free(start);
}

extern "C" void simulation_start(Schedule schedule, uint64_t capacity) {
    LOCKED;
    machine.finish();
    machine.schedule = schedule, machine.capacity = capacity, machine.has_pools = true;
    machine.random.seed();
    machine.captures.clear();
    machine.counts = {0, 0, 0, 0, 0, machine.counts.bytes_held};
}

extern "C" void simulation_remove_pools() {
    LOCKED;
    machine.has_pools = false;
}

extern "C" Counts simulation_counts(bool finish) {
    LOCKED;
    if (finish) machine.finish();
    return machine.counts;
}

API cuInit(unsigned) {
    USABLE;
    if (!owner.exchange(getpid())) atexit(tear_down);
    return OK;
}
API cuDriverGetVersion(int *version) { return *version = 12000, OK; }
API cuGetErrorString(Status status, const char **text) {
    return *text = status == OUT_OF_MEMORY ? "out of memory" : "simulated failure", OK;
}

API cuDeviceGetCount(int *count) { return *count = Machine::DEVICES, OK; }
API cuDeviceGet(int *device, int ordinal) { return *device = ordinal, ordinal < Machine::DEVICES ? OK : INVALID_DEVICE; }
API cuDeviceGetAttribute(int *value, int attribute, int) {
    LOCKED;
    return *value = attribute != MEMORY_POOLS_SUPPORTED || machine.has_pools, OK;
}
API cuDeviceGetName(char *name, int room, int) { return snprintf(name, room, "simulated device"), OK; }
API cuDevicePrimaryCtxRetain(intptr_t *retained, int device) { return *retained = device + 1, OK; }
API cuDevicePrimaryCtxRelease_v2(int) { USABLE; return OK; }
API cuCtxGetCurrent(intptr_t *current) { USABLE; return *current = context, OK; }
API cuCtxSetCurrent(intptr_t current) { USABLE; return context = current, OK; }
API cuCtxGetStreamPriorityRange(int *lowest, int *highest) { return *lowest = 0, *highest = -5, OK; }
API cuCtxSynchronize() {
    IN_CONTEXT;
    machine.counts.device_waits++;
    return machine.finish(), waited();
}

API cuStreamCreateWithPriority(Stream **stream, unsigned, int priority) {
    IN_CONTEXT;
    return machine.streams.push_back(*stream = new Stream{int(context - 1), priority < 0}), OK;
}
API cuStreamCreate(Stream **stream, unsigned flags) { return cuStreamCreateWithPriority(stream, flags, 0); }
// The work that it has been given is still done.
API cuStreamDestroy_v2(Stream *stream) {
    USABLE;
    LOCKED;
    return stream->destroyed = true, OK;
}
API cuStreamSynchronize(Stream *stream) {
    UNSAFE_IN_CAPTURE;
    return machine.reach(stream_of(stream).end()), waited();
}
API cuStreamWaitEvent(Stream *stream, Event *event, unsigned) {
    IN_CONTEXT;
    return machine.enqueue(stream_of(stream), {event->mark, {}}), OK;
}

API cuThreadExchangeStreamCaptureMode(CaptureMode *mode) { USABLE; return std::swap(*mode, capture_mode), OK; }
API cuStreamBeginCapture_v2(Stream *stream, CaptureMode mode) {
    IN_CONTEXT;
    return machine.captures[stream] = {std::this_thread::get_id(), mode}, OK;
}
API cuStreamEndCapture(Stream *stream, void **graph) {
    IN_CONTEXT;
    const auto capture = machine.captures.extract(stream);
    return *graph = nullptr, !capture ? INVALID_VALUE : capture.mapped().invalidated ? CAPTURE_INVALIDATED : OK;
}

API cuEventCreate(Event **event, unsigned) {
    IN_CONTEXT;
    machine.counts.allocations++;
    return *event = new Event{int(context - 1), {}}, OK;
}
API cuEventDestroy_v2(Event *event) { USABLE; return delete event, OK; }
API cuEventRecord(Event *event, Stream *stream) {
    IN_CONTEXT;
    if (!machine.require(event->device == stream_of(stream).device, "an event of another device")) return INVALID_HANDLE;
    return event->mark = stream_of(stream).end(), event->asked = false, OK;
}
// A host that asks again is waiting.
API cuEventQuery(Event *event) {
    UNSAFE_IN_CAPTURE;
    if (std::exchange(event->asked, true)) machine.reach(event->mark);
    return Machine::reached(event->mark) ? waited() : NOT_READY;
}
API cuEventSynchronize(Event *event) {
    UNSAFE_IN_CAPTURE;
    return machine.reach(event->mark), waited();
}

API cuMemGetInfo_v2(size_t *unused, size_t *total) {
    IN_CONTEXT;
    return *total = machine.capacity, *unused = machine.capacity - machine.counts.bytes_held, OK;
}
API cuMemAllocAsync(char **start, size_t bytes, Stream *) {
    UNSAFE_IN_CAPTURE;
    return machine.has_pools ? allocate(machine.device_memory, start, bytes) : NOT_SUPPORTED;
}
API cuMemFreeAsync(char *start, Stream *stream) {
    UNSAFE_IN_CAPTURE;
    return machine.has_pools ? enqueue(stream, [=] { release(machine.device_memory, start); }) : NOT_SUPPORTED;
}
API cuMemAlloc_v2(char **start, size_t bytes) {
    UNSAFE_IN_CAPTURE;
    return allocate(machine.device_memory, start, bytes);
}
// The real driver may wait for the device here, but does not promise to. So it counts, and protects nothing.
API cuMemFree_v2(char *start) {
    UNSAFE_IN_CAPTURE;
    machine.counts.device_waits++;
    return release(machine.device_memory, start), OK;
}
API cuMemHostAlloc(char **start, size_t bytes, unsigned) {
    UNSAFE_IN_CAPTURE;
    return allocate(machine.pinned_memory, start, bytes);
}
API cuMemFreeHost(char *start) {
    UNSAFE_IN_CAPTURE;
    machine.counts.device_waits++;
    return release(machine.pinned_memory, start), OK;
}

API cuMemcpyHtoDAsync_v2(char *to, const char *from, size_t bytes, Stream *stream) {
    IN_CONTEXT;
    machine.counts.bytes_sent += bytes;
    const bool pinned = Machine::within(machine.pinned_memory, from, bytes);
    // The real driver stages pageable memory at once, and reads pinned memory when the copy runs.
    return enqueue(stream, [=, staged = std::vector<char>(from, from + bytes)] {
        const bool kept = !pinned || (Machine::within(machine.pinned_memory, from, bytes) && !memcmp(from, staged.data(), bytes));
        machine.require(kept, "a pinned buffer was refilled or freed before its copy ended");
        if (machine.on_device(to, bytes)) memcpy(to, staged.data(), bytes);
    });
}
API cuMemcpyDtoDAsync_v2(char *to, const char *from, size_t bytes, Stream *stream) {
    IN_CONTEXT;
    return enqueue(stream, [=] {
        if (machine.on_device(to, bytes) && machine.on_device(from, bytes)) memcpy(to, from, bytes);
    });
}
API cuMemcpyDtoHAsync_v2(char *to, const char *from, size_t bytes, Stream *stream) {
    IN_CONTEXT;
    return enqueue(stream, [=] {
        if (machine.on_device(from, bytes)) memcpy(to, from, bytes);
    });
}
API cuMemsetD8Async(char *to, unsigned char value, size_t bytes, Stream *stream) {
    IN_CONTEXT;
    return enqueue(stream, [=] {
        if (machine.on_device(to, bytes)) memset(to, value, bytes);
    });
}

// A module is its PTX, which must name each kernel that is asked for.
API cuModuleLoadData(std::string **module, const char *ptx) { return *module = new std::string(ptx), OK; }
API cuModuleUnload(std::string *module) { return delete module, OK; }
API cuModuleGetFunction(const Kernel **kernel, const std::string *module, const char *name) {
    if (module->find(".entry " + std::string(name) + "(") == std::string::npos || !kernels.count(name)) return NOT_FOUND;
    return *kernel = &kernels.at(name), OK;
}
API cuLaunchKernel(const Kernel *kernel, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                   unsigned, Stream *stream, char ***parameters, void **) {
    IN_CONTEXT;
    if (blocks == 0 || threads == 0 || threads > 1024) return INVALID_VALUE;
    machine.counts.launches++;
    const Arguments a = {*parameters[0], *parameters[1], *parameters[2], *parameters[3], *(Shape *)parameters[4]};
    return enqueue(stream, [=] {
        const size_t frame_bytes = a.shape.width * kernel->frame_pack_bytes, cells = a.shape.cells;
        if (!machine.on_device(a.frames, a.shape.frames * frame_bytes) || !machine.on_device(a.cells, cells * sizeof(Cell)) ||
            !machine.on_device(a.out, cells * a.shape.dim * kernel->out_pack_bytes) ||
            (a.normalizer && !machine.on_device(a.normalizer, 2 * frame_bytes)))
            return;
        blockDim.x = threads;
        for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
            for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) kernel->run_thread(a);
    });
}
