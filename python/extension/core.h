/* What the files of the extension tenon._core share. It is private: the package's Python files are its only callers.
 *
 * Each call from Python runs in a scope of its own, which owns every tensor that it makes. */
#ifndef TENON_PYTHON_CORE_H
#define TENON_PYTHON_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <tenon/tenon.h>

/* Runs a statement that may take long, and lets other threads run meanwhile. */
#define WITHOUT_GIL(statement)                                                                                         \
    do {                                                                                                               \
        PyThreadState *suspended = PyEval_SaveThread();                                                                \
        statement;                                                                                                     \
        PyEval_RestoreThread(suspended);                                                                               \
    } while (0)

/* The same for a call that iterates. It then runs Python's signal handlers now and then, and ends if one raises. */
#define INTERRUPTIBLY(statement)                                                                                       \
    WITHOUT_GIL(tn_set_interrupt(has_signal, NULL); statement; tn_set_interrupt(NULL, NULL))

/* Work on fewer elements than this is too short to be worth releasing the GIL for. */
enum { MANY_ELEMENTS = 1 << 15 };

typedef enum part { WHOLE, REAL_PART, IMAGINARY_PART } part;

/* Which elements of a tensor an array shows, as for tn_as_strided. */
typedef struct layout {
    tn_shape shape;
    int64_t strides[TN_MAX_RANK], offset;
    part part;
} layout;

/* An array owns one handle, or is a view of an array that does. Writing replaces that handle, so all views see the new
 * value, and whatever was computed from the old one keeps it. */
typedef struct array {
    PyObject ob_base;
    struct array *owner; /* itself, unless it is a view */
    tn_tensor tensor;
    int64_t waiting_since; /* see backlog.c */
    layout layout;
} array;

extern PyTypeObject *array_type;

/* What the package has given to configure(). */
extern struct package {
    PyObject *dtypes, *exceptions;                               /* a list by tn_dtype, and a tuple by tn_status */
    PyObject *bfloat16, *operand, *argument, *address_of_device; /* functions; _core.pyi describes them */
} package;

static inline bool is_array(PyObject *object) { return Py_IS_TYPE(object, array_type); }
static inline array *as_array(PyObject *object) { return (array *)object; }
static inline bool is_inexact(tn_dtype type) { return tn_dtype_is_float(type) || tn_dtype_is_complex(type); }

static inline int64_t count_in(const layout *which) {
    int64_t count = 1;
    for (int d = 0; d < which->shape.rank; d++)
        count *= which->shape.size[d];
    return count;
}

static inline int64_t count_of(const array *self) { return count_in(&self->layout); }

/* call.c */

/* Begins the scope of one call. Its results have history only while this thread is inside tenon.grad. */
tn_scope begin(void);

/* Ends that scope, and hands `result` on. */
PyObject *end(tn_scope scope, PyObject *result);

/* end(scope, wrap(t)), at less cost. */
PyObject *finish(tn_scope scope, tn_tensor t);

/* The callback of INTERRUPTIBLY. */
bool has_signal(void *user);

/* Says whether this thread's results have history from now on, and tells whether they had. */
bool set_recording(bool on);

/* Raises the exception for `status` with `message`, unless one is set already, and returns NULL. */
PyObject *fail(tn_status status, const char *message);

/* None for TN_OK, and else that failure with the message of tn_error. */
PyObject *check(tn_status status);

/* A tuple of arrays, from a call that gave `status`. */
PyObject *wrap_many(tn_status status, size_t n, const tn_tensor *results);

/* Converters for PyArg_ParseTuple's "O&": an array or None, a device's address, and a tuple of sizes. */
int parse_tensor(PyObject *object, void *tensor);
int parse_device(PyObject *object, void *device);
int parse_shape(PyObject *object, void *shape);

/* The values of a tuple of arrays, then room for `spare` more. Release them with PyMem_Free. NULL on failure. */
tn_tensor *tensors_of(PyObject *tuple, size_t spare);

/* array.c */

PyObject *create_array_type(void);

/* An array of `t`; or NULL with the failure that it carries, or with any exception that is set. */
PyObject *wrap(tn_tensor t);

/* The same, but it takes over a handle of no scope's. */
PyObject *adopt(tn_tensor kept);

tn_dtype type_of(const array *self);

/* `object` as a tensor that can meet `other`. Python's numbers are weak scalars if that is an array. It is TN_NONE on
 * failure, with an exception set. */
tn_tensor operand(PyObject *object, PyObject *other);

/* Integers in the device's default float type. Anything else, a weak scalar too, stays as it is. */
tn_tensor as_floats(tn_tensor t);

/* view.c */

/* Gives a layout the offset and the strides of all of a tensor of its shape. */
void make_dense(layout *which);

/* The elements of the owner of `self` that a layout names: as a tensor, and as an array that shares them. */
tn_tensor elements_of(const array *self, const layout *which);
PyObject *view_of(const array *self, const layout *which);

static inline tn_tensor value_of(const array *self) { return elements_of(self, &self->layout); }

/* The value of an array that may be gone before the scope ends. It consumes the reference, which may be NULL. */
tn_tensor take_value(PyObject *consumed);

/* Writes `value` to the elements that `which` names, and ends the scope. Returns -1 on failure, else 0. */
int write_and_end(tn_scope scope, const array *self, const layout *which, tn_tensor value);

/* The same for all of `self`, and a value of its shape and type. */
int replace_and_end(tn_scope scope, const array *self, tn_tensor value);

PyObject *transposed(PyObject *self, void *closure);
PyObject *matrix_transposed(PyObject *self, void *closure);
PyObject *real_part(PyObject *self, void *closure);
PyObject *imaginary_part(PyObject *self, void *closure);

/* backlog.c: the account of the work that waits. */

void backlog_begin(void);
void backlog_add(int64_t elements);

/* Notes that this call reads `owner`, which it computes if too much waits behind it. That releases the GIL. */
void backlog_read(array *owner);

/* The `waiting_since` of this call's results, and whether its work has many elements. */
int64_t backlog_since(void);
bool backlog_is_large(void);

/* elementwise.c */

extern const PyType_Slot operator_slots[];

/* index.c */

PyObject *get_item(PyObject *self, PyObject *key);
int set_item(PyObject *object, PyObject *key, PyObject *value);

/* Each file's part of the module. These functions begin their own scopes, */
extern PyMethodDef elementwise_functions[], table_functions[];

/* and these are called inside one, with a tuple of arguments. */
typedef struct scoped_function {
    const char *name;
    PyObject *(*run)(PyObject *args);
} scoped_function;
extern const scoped_function device_functions[], dlpack_functions[], file_functions[], gradient_functions[],
    kernel_functions[], sparse_functions[], transfer_functions[], view_functions[];

#endif
