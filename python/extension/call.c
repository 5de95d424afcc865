/* What every call from Python needs: its scope, its arguments, and exceptions. */
#include "core.h"
#include <math.h>
#include <time.h>

static _Thread_local bool recording;
static _Thread_local int open_calls; /* more than one while the package converts an operand */

bool set_recording(bool on) {
    bool was_on = recording;
    recording = on;
    return was_on;
}

tn_scope begin(void) {
    if (open_calls++ == 0)
        backlog_begin();
    return recording ? tn_scope_begin() : tn_scope_begin_no_grad();
}

/* The end of a scope may start work that holds much memory. Its status has reached Python through `result`. */
PyObject *end(tn_scope scope, PyObject *result) {
    open_calls--;
    if (backlog_is_large())
        WITHOUT_GIL(tn_scope_end(scope));
    else
        tn_scope_end(scope);
    return result;
}

PyObject *finish(tn_scope scope, tn_tensor t) {
    if (open_calls > 1 || backlog_is_large() || PyErr_Occurred())
        return end(scope, wrap(t));
    open_calls = 0;
    return adopt(tn_scope_return(scope, t));
}

/* Taking the GIL may mean a wait of milliseconds for another thread, so it looks only every so often. */
bool has_signal(void *Py_UNUSED(user)) {
    static _Thread_local double last_look;
    const double interval = 0.05;
    struct timespec clock;
    timespec_get(&clock, TIME_UTC);
    double now = (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
    if (fabs(now - last_look) < interval)
        return false;
    PyGILState_STATE state = PyGILState_Ensure();
    bool stops = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(state);
    last_look = stops ? 0 : now;
    return stops;
}

PyObject *fail(tn_status status, const char *message) {
    if (PyErr_Occurred())
        return NULL;
    bool is_known = (Py_ssize_t)status < PyTuple_Size(package.exceptions);
    return PyErr_Format(is_known ? PyTuple_GetItem(package.exceptions, status) : PyExc_RuntimeError, "%s", message);
}

PyObject *check(tn_status status) {
    return status == TN_OK && !PyErr_Occurred() ? Py_NewRef(Py_None) : fail(status, tn_error());
}

PyObject *wrap_many(tn_status status, size_t n, const tn_tensor *results) {
    PyObject *tuple = status == TN_OK ? PyTuple_New((Py_ssize_t)n) : check(status);
    for (size_t i = 0; tuple && i < n; i++) {
        PyObject *item = wrap(results[i]);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

int parse_tensor(PyObject *object, void *tensor) {
    if (object != Py_None && !is_array(object)) {
        PyErr_Format(PyExc_TypeError, "expected an array of Tenon's, not %R", Py_TYPE(object));
        return 0;
    }
    *(tn_tensor *)tensor = object == Py_None ? TN_NONE : value_of(as_array(object));
    return 1;
}

int parse_device(PyObject *object, void *device) {
    *(tn_device **)device = PyLong_AsVoidPtr(object);
    return !PyErr_Occurred();
}

int parse_shape(PyObject *object, void *shape) {
    Py_ssize_t rank = PyTuple_Size(object);
    if (rank > TN_MAX_RANK)
        PyErr_Format(PyExc_ValueError, "an array has at most %d axes, not %zd", TN_MAX_RANK, rank);
    tn_shape *out = shape;
    out->rank = (int32_t)rank;
    for (Py_ssize_t d = 0; d < rank && !PyErr_Occurred(); d++)
        out->size[d] = PyLong_AsLongLong(PyTuple_GetItem(object, d));
    return !PyErr_Occurred();
}

tn_tensor *tensors_of(PyObject *tuple, size_t spare) {
    Py_ssize_t n = PyTuple_Size(tuple);
    if (n < 0)
        return NULL;
    tn_tensor *tensors = PyMem_Calloc((size_t)n + spare + 1, sizeof *tensors);
    if (!tensors)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; tensors && i < n; i++)
        if (!parse_tensor(PyTuple_GetItem(tuple, i), &tensors[i])) {
            PyMem_Free(tensors);
            return NULL;
        }
    return tensors;
}
