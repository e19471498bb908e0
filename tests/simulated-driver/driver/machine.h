// Streams, events and memory. Work is only queued; the schedule decides how late it is done.
#pragma once

#include <cstdint>
#include <cstdio>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

// `Schedule` and `Counts` of src/lib.rs.
enum Schedule { LATE_COPIES, LATE_CONSUMER, RANDOM };

struct Counts {
    uint64_t allocations, device_waits, bytes_sent, launches, faults, bytes_held;
};

struct Stream;

// A place in a stream, which an event has recorded.
struct Mark {
    Stream *stream;
    uint64_t position;
};

struct Work {
    Mark after;
    std::function<void()> run;
};

struct Stream {
    int device;
    bool uploads;
    std::deque<Work> queue;
    uint64_t done = 0;
    bool destroyed = false;

    Mark end() { return {this, done + queue.size()}; }
};

struct Event {
    int device;
    Mark mark;
    bool asked = false;
};

enum CaptureMode { GLOBAL, THREAD_LOCAL, RELAXED };

// A graph that a thread is capturing. Its work is not kept: only what would invalidate it is simulated.
struct Capture {
    std::thread::id thread;
    CaptureMode mode;
    bool invalidated = false;
};

struct Machine {
    static constexpr int DEVICES = 2;

    std::mutex mutex;
    Schedule schedule = LATE_CONSUMER;
    std::minstd_rand random;
    uint64_t capacity = 1ull << 32;
    bool has_pools = true;
    Counts counts = {};
    std::map<Stream *, Capture> captures;
    // The first are the devices' default streams. None is freed, since marks may outlive it.
    std::vector<Stream *> streams = {new Stream{0, false}, new Stream{1, false}};
    std::vector<Stream *> busy;
    std::map<const char *, size_t> device_memory, pinned_memory;

    bool require(bool holds, const char *fault) {
        if (!holds && counts.faults++ == 0) fprintf(stderr, "simulated driver: %s\n", fault);
        return holds;
    }

    // Whether a thread in this mode may make a call that CUDA calls potentially unsafe. If not, a capture is lost.
    bool spares_captures(CaptureMode mode) {
        bool spared = true;
        for (auto &[_, capture] : captures) {
            const bool own = capture.thread == std::this_thread::get_id();
            if (own ? mode != RELAXED && capture.mode != RELAXED : mode == GLOBAL && capture.mode == GLOBAL)
                capture.invalidated = true, spared = false;
        }
        return spared;
    }

    static bool within(const std::map<const char *, size_t> &memory, const void *start, size_t bytes) {
        auto block = memory.upper_bound((const char *)start);
        return block != memory.begin() && (--block, (const char *)start + bytes <= block->first + block->second);
    }

    bool on_device(const void *start, size_t bytes) {
        return require(within(device_memory, start, bytes), "device memory was used out of bounds or when freed");
    }

    static bool reached(Mark mark) { return !mark.stream || mark.stream->done >= mark.position; }

    // Does the work before `mark`, and whatever that waits for, and no more.
    void reach(Mark mark) {
        while (!reached(mark)) {
            reach(mark.stream->queue.front().after);
            step(*mark.stream);
        }
    }

    bool step(Stream &stream) {
        if (stream.queue.empty() || !reached(stream.queue.front().after)) return false;
        if (stream.queue.front().run) stream.queue.front().run();
        stream.queue.pop_front();
        stream.done++;
        return true;
    }

    void enqueue(Stream &stream, Work work) {
        stream.queue.push_back(std::move(work));
        if (std::find(busy.begin(), busy.end(), &stream) == busy.end()) busy.push_back(&stream);
        for (Stream *other : busy) {
            const bool prompt = other->uploads == (schedule == LATE_CONSUMER);
            while ((schedule == RANDOM ? random() % 5 == 0 : prompt) && step(*other)) {
            }
        }
        busy.erase(std::remove_if(busy.begin(), busy.end(), [](Stream *s) { return s->queue.empty(); }), busy.end());
    }

    void finish() {
        for (Stream *stream : busy) reach(stream->end());
    }
};
