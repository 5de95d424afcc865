/* What the files of the extension tenon._core share. It is private: the package's Python files are its only callers. */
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

/* An array owns one handle. Writing to the array replaces that, so whatever read it earlier keeps the old value. */
typedef struct array {
    PyObject ob_base;
    tn_tensor tensor;
} array;

extern PyTypeObject *array_type;

/* What the package has given to configure(): tuples by tn_dtype and by tn_status, and asarray for foreign operands. */
extern PyObject *dtypes, *exceptions, *convert_operand;

static inline bool is_array(PyObject *object) { return Py_IS_TYPE(object, array_type); }
static inline tn_tensor tensor_of(PyObject *object) { return ((array *)object)->tensor; }

/* module.c */

/* Begins the scope of one call. Its results have history only while this thread is inside tenon.grad. */
tn_scope begin(void);

/* Ends that scope, and gives `result` as an array; or NULL with the scope's failure, or any exception that is set. */
PyObject *finish(tn_scope scope, tn_tensor result);

/* The same for a tuple of `n` results, from a call that gave `status`. */
PyObject *finish_many(tn_scope scope, tn_status status, size_t n, const tn_tensor *results);

/* Raises the exception for `status` with the message of tn_error, and returns NULL. For TN_OK it returns None. */
PyObject *check(tn_status status);

/* Converters for PyArg_ParseTuple's "O&": an array or None, a device's address, and a tuple of sizes. */
int parse_tensor(PyObject *object, void *tensor);
int parse_device(PyObject *object, void *device);
int parse_shape(PyObject *object, void *shape);

/* The handles of a tuple of arrays, then room for `spare` more. Release them with PyMem_Free. NULL on failure. */
tn_tensor *tensors_of(PyObject *tuple, size_t spare);

/* array.c */

PyObject *create_array_type(void);

/* An array that takes over a handle of no scope's, or NULL with the failure that it carries. */
PyObject *wrap(tn_tensor t);

/* Gives `self` the value of the array `result`, which is consumed and may be NULL. Returns -1 on failure, else 0. */
int replace(PyObject *self, PyObject *result);

/* `object` as a tensor of the current scope that can meet `other`. Python's numbers are weak scalars. It is TN_NONE on
 * failure, with an exception set. */
tn_tensor operand(PyObject *object, PyObject *other);

/* elementwise.c */

extern const PyType_Slot operator_slots[];

/* index.c */

PyObject *get_item(PyObject *self, PyObject *key);
int set_item(PyObject *self, PyObject *key, PyObject *value);

/* Each file's part of the module. */
extern PyMethodDef elementwise_functions[], transfer_functions[], sparse_functions[], file_functions[],
    kernel_functions[];

#endif
