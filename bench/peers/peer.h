/* What a peer in C++ gives to harness/native.py. It defines three functions, which throw on failure. */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include <cstdint>
#include <stdexcept>
#include <string>

static void begin(const void *const *arrays, const int64_t *numbers); /* not timed */
static void run(int64_t calls);                                       /* makes so many calls, and waits for them */
static void end(void *result);                                        /* copies the last result out, and frees all */

static std::string note; /* shown beside the time */

/* Gives the failure's message, or NULL. */
template <typename Action>
static const char *attempt(Action action) {
    static std::string message;
    try {
        action();
        return nullptr;
    } catch (const std::exception &failure) {
        message = failure.what();
        return message.c_str();
    }
}

extern "C" const char *peer_begin(const void *const *arrays, const int64_t *numbers) {
    note.clear();
    return attempt([=] { begin(arrays, numbers); });
}

extern "C" const char *peer_run(int64_t calls) {
    return attempt([=] { run(calls); });
}

extern "C" const char *peer_end(void *result) {
    return attempt([=] { end(result); });
}

extern "C" const char *peer_note() { return note.c_str(); }

#endif
