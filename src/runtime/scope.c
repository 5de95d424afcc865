/* Each thread's stack of scopes: the user's, and the frames of calls. */
#include "base/memory.h"
#include "base/operation.h"
#include "base/os.h"
#include "runtime/device.h"
#include "runtime/history.h"

typedef struct scope {
    uint64_t id;  /* 0 for a frame */
    size_t first; /* of the handles that it owns */
    tn__failure *failure;
    bool no_grad, holds_lock;
} scope;

typedef struct tn__scope_stack {
    scope *scopes;
    tn_tensor *owned;
    size_t depth, depth_capacity, owned_count, owned_capacity;
    size_t frames;       /* open, lost ones included */
    size_t lost_frames;  /* innermost, that there was no memory for */
    uint64_t lost_locks; /* a bit for each of those: whether it holds the lock */
    bool has_used_no_grad, should_reclaim;
} stack;

static _Thread_local stack mine;
static uint64_t last_id;

/* `mine`, at less cost to a thread that holds the lock. */
static stack *holders(void) { return tn__holder->stack ? tn__holder->stack : (tn__holder->stack = &mine); }

static void free_owned(stack *s, size_t first) {
    while (s->owned_count > first)
        tn__handle_free(s->owned[--s->owned_count]);
}

/* Ends the scopes from `depth` up. `*result`, unless NULL, is replaced by a handle that the scope around them owns:
 * to the same node, or else to the first failure, which is returned with a reference. */
static tn__failure *unwind(stack *s, size_t depth, tn_tensor *result) {
    tn__node *node = result ? tn__node_of(*result) : NULL;
    size_t first = s->scopes[depth].first;
    bool is_frame = s->scopes[depth].id == 0;
    tn__failure *failure = NULL;
    while (s->depth > depth) {
        tn__failure *earlier = s->scopes[--s->depth].failure;
        if (earlier) {
            tn__failure_release(failure);
            failure = earlier;
        }
    }
    if (failure)
        tn__failure_raise(failure);
    if (!node || failure) {
        free_owned(s, first);
    } else if (is_frame && s->owned_count > first && s->owned[s->owned_count - 1].handle == result->handle) {
        s->owned_count--; /* the usual case: the last tensor that was made moves out as it is */
        free_owned(s, first);
        if (depth)
            s->owned[s->owned_count++] = *result;
    } else {
        tn__node_retain(node);
        free_owned(s, first);
        *result = tn__publish(node);
    }
    return failure;
}

void tn__scopes_trim(void) {
    if (mine.depth || mine.frames)
        return;
    tn__free(mine.scopes);
    tn__free(mine.owned);
    mine = (stack){0};
}

static void thread_ends(void) {
    tn__lock();
    if (mine.depth)
        tn__failure_release(unwind(&mine, 0, NULL));
    mine.frames = 0;
    tn__scopes_trim();
    tn__unlock();
}

static inline bool push(stack *s, uint64_t id, bool holds_lock) {
    if (s->depth == s->depth_capacity) {
        tn__os_at_thread_exit(thread_ends);
        if (tn__reserve(&s->scopes, &s->depth_capacity, s->depth + 1, sizeof *s->scopes) != TN_OK)
            return false;
    }
    s->scopes[s->depth] = (scope){id, s->owned_count, NULL, s->depth && s->scopes[s->depth - 1].no_grad, holds_lock};
    s->depth++;
    return true;
}

bool tn__keeps_history(void) {
    const stack *s = tn__holds_lock() ? holders() : &mine;
    return !s->depth || !s->scopes[s->depth - 1].no_grad;
}

void tn__resume_history(void) {
    if (!mine.lost_frames)
        mine.scopes[mine.depth - 1].no_grad = false;
}

void tn__request_reclaim(void) { mine.should_reclaim = mine.has_used_no_grad; }

void tn__reclaim_if_requested(void) {
    if (!mine.should_reclaim || mine.frames)
        return;
    mine.should_reclaim = false;
    tn__reclaim();
}

void tn__scope_fail(tn__failure *failure) {
    tn__failure_raise(failure);
    if (mine.depth && !mine.scopes[mine.depth - 1].failure)
        mine.scopes[mine.depth - 1].failure = tn__failure_retain(failure);
}

/* Before the list grows, it forgets the handles that tn_free has already released. */
static bool make_room(stack *s, size_t more) {
    size_t live = 0, next = 0;
    for (size_t depth = 0; depth < s->depth; depth++) {
        size_t end = depth + 1 < s->depth ? s->scopes[depth + 1].first : s->owned_count;
        for (s->scopes[depth].first = live; next < end; next++)
            if (tn__handle_place(s->owned[next]))
                s->owned[live++] = s->owned[next];
    }
    s->owned_count = live;
    return tn__reserve(&s->owned, &s->owned_capacity, live + live / 2 + more, sizeof *s->owned) == TN_OK;
}

tn_tensor tn__publish(tn__node *node) {
    stack *s = holders();
    if (s->depth && s->owned_count == s->owned_capacity && !make_room(s, 1)) {
        tn__node_release(node);
        node = NULL;
    }
    tn_tensor t = tn__handle_new(node);
    tn__failure *failure = tn__node_failure(tn__handle_node(t));
    if (failure)
        tn__scope_fail(failure);
    if (s->depth && node)
        s->owned[s->owned_count++] = t;
    return t;
}

/* An error tensor, which takes over a reference to `failure`. */
static tn_tensor publish_failure(tn__failure *failure) {
    tn__node *node = tn__node_new(TN__NODE_DATA, NULL, TN_F32, &(tn_shape){0}, 0, NULL);
    if (node)
        node->failure = failure;
    else
        tn__failure_release(failure);
    return tn__publish(node);
}

tn_tensor tn__failed(tn_status status) {
    tn__lock();
    tn_tensor t = publish_failure(tn__failure_capture(status));
    tn__unlock();
    return t;
}

tn_tensor tn__fail(tn_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tn__set_cause_list(format, arguments);
    va_end(arguments);
    return tn__failed(status);
}

static inline void begin_frame(stack *s, const char *operation, bool holds_lock) {
    if (s->frames++ == 0)
        tn__begin_operation(operation);
    if (s->lost_frames || !push(s, 0, holds_lock)) {
        s->lost_frames++;
        s->lost_locks = s->lost_locks << 1 | holds_lock;
    }
}

void tn__enter(const char *operation) { begin_frame(tn__holds_lock() ? holders() : &mine, operation, false); }

void tn__enter_locked(const char *operation) {
    tn__lock();
    begin_frame(holders(), operation, true);
}

/* Ends the innermost frame, with any scope that a callback left open inside it. The caller holds the lock too. */
static inline tn__failure *end_frame(stack *s, tn_tensor *result) {
    tn__failure *failure = &tn__no_memory;
    bool held_lock = s->lost_locks & 1;
    if (s->lost_frames) {
        s->lost_frames--;
        s->lost_locks >>= 1;
    } else {
        size_t depth = s->depth - 1;
        while (s->scopes[depth].id)
            depth--;
        held_lock = s->scopes[depth].holds_lock;
        failure = unwind(s, depth, result);
    }
    if (--s->frames == 0)
        tn__end_operation(failure != NULL);
    if (held_lock)
        tn__unlock();
    return failure;
}

tn_tensor tn__leave(tn_tensor result) {
    tn__lock();
    tn__failure *failure = end_frame(holders(), &result);
    if (failure)
        result = publish_failure(failure);
    tn__unlock();
    return result;
}

static void record(tn_status status) {
    if (status == TN_OK)
        return;
    tn__failure *failure = tn__failure_capture(status);
    tn__scope_fail(failure);
    tn__failure_release(failure);
}

tn_status tn__leave_many(tn_status status, size_t n, tn_tensor *results) {
    tn__lock();
    record(status);
    /* The results cross the end of the frame as handles that no scope owns. */
    bool whole = tn__frame_status() == TN_OK;
    for (size_t i = 0; i < n; i++) {
        tn__node *node = whole && !tn__is_none(results[i]) ? tn__node_of(results[i]) : NULL;
        results[i] = node ? tn__handle_new(tn__node_retain(node)) : TN_NONE;
        if (node)
            tn__node_of(results[i]);
    }
    stack *s = &mine;
    if (s->owned_count + n > s->owned_capacity && !make_room(s, n))
        tn__scope_fail(&tn__no_memory);
    tn__failure *failure = end_frame(s, NULL);
    for (size_t i = 0; i < n; i++) {
        if (failure) {
            tn__handle_free(results[i]);
            results[i] = publish_failure(tn__failure_retain(failure));
        } else if (s->depth) {
            s->owned[s->owned_count++] = results[i];
        }
    }
    status = failure ? failure->status : TN_OK;
    if (failure)
        tn__scope_fail(failure);
    tn__failure_release(failure);
    tn__unlock();
    return status;
}

tn_status tn__leave_status(tn_status status) { return tn__leave_many(status, 0, NULL); }

tn_status tn__frame_status(void) {
    const stack *s = tn__holds_lock() ? holders() : &mine;
    const tn__failure *failure = s->lost_frames ? &tn__no_memory : s->scopes[s->depth - 1].failure;
    return failure ? tn__failure_raise(failure) : TN_OK;
}

static void clear(scope *cleared) {
    tn__lock();
    tn__failure_release(cleared->failure);
    cleared->failure = NULL;
    tn__unlock();
}

void tn__frame_clear(void) {
    if (!mine.lost_frames)
        clear(&mine.scopes[mine.depth - 1]);
}

tn_scope tn_scope_begin(void) {
    tn__lock();
    tn_scope begun = {!mine.lost_frames && push(&mine, ++last_id, false) ? last_id : UINT64_MAX};
    tn__unlock();
    return begun;
}

tn_scope tn_scope_begin_no_grad(void) {
    tn_scope begun = tn_scope_begin();
    if (begun.id != UINT64_MAX)
        mine.scopes[mine.depth - 1].no_grad = mine.has_used_no_grad = true;
    return begun;
}

/* The depth of an open scope of this thread. A callback cannot reach past the call that runs it. */
static tn_status find(tn_scope wanted, size_t *depth) {
    if (wanted.id == UINT64_MAX)
        return tn__out_of_memory();
    for (*depth = mine.depth; (*depth)-- > 0 && mine.scopes[*depth].id;)
        if (mine.scopes[*depth].id == wanted.id)
            return TN_OK;
    return tn__raise(TN_ERR_HANDLE, "the scope has ended, or belongs to another thread");
}

static tn__failure *end_scope(const char *operation, tn_scope ended, tn_tensor *result) {
    size_t depth;
    if (!mine.frames)
        tn__begin_operation(operation);
    tn_tensor inner = result ? *result : TN_NONE;
    tn_status status = find(ended, &depth);
    tn__failure *failure = status == TN_OK ? unwind(&mine, depth, result) : tn__failure_capture(status);
    if (result)
        tn__hand_on_pending(inner, *result);
    status = result ? tn__postpone_pending() : tn__run_all_pending();
    if (status == TN_OK)
        tn__reclaim_if_requested();
    if (failure)
        tn__failure_raise(failure);
    else if (status != TN_OK)
        failure = tn__failure_capture(status);
    if (!mine.frames)
        tn__end_operation(failure != NULL);
    return failure;
}

tn_status tn_scope_end(tn_scope ended) {
    tn__lock();
    tn__failure *failure = end_scope(__func__, ended, NULL);
    tn_status status = failure ? failure->status : TN_OK;
    tn__failure_release(failure);
    tn__unlock();
    return status;
}

tn_tensor tn_scope_return(tn_scope ended, tn_tensor result) {
    tn__lock();
    tn__failure *failure = end_scope(__func__, ended, &result);
    if (failure)
        result = publish_failure(failure);
    tn__unlock();
    return result;
}

void tn_scope_clear(tn_scope cleared) {
    for (size_t depth = 0; depth < mine.depth; depth++)
        if (cleared.id && mine.scopes[depth].id == cleared.id)
            clear(&mine.scopes[depth]);
}
