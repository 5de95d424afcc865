/* Sparse matrices, preconditioners, solves and eigenvalues. */
#include "core.h"
#include <string.h>

static const char matrix_tag[] = "tn_sparse", preconditioner_tag[] = "tn_preconditioner";

static void free_matrix(PyObject *capsule) { tn_sparse_free(PyCapsule_GetPointer(capsule, matrix_tag)); }

static void free_preconditioner(PyObject *capsule) {
    tn_preconditioner_free(PyCapsule_GetPointer(capsule, preconditioner_tag));
}

static int parse_matrix(PyObject *object, void *matrix) {
    *(tn_sparse **)matrix = object == Py_None ? NULL : PyCapsule_GetPointer(object, matrix_tag);
    return !PyErr_Occurred();
}

static int parse_preconditioner(PyObject *object, void *m) {
    *(tn_preconditioner **)m = object == Py_None ? NULL : PyCapsule_GetPointer(object, preconditioner_tag);
    return !PyErr_Occurred();
}

static const char *method_name(int value) { return tn_method_name((tn_method)value); }
static const char *kind_name(int value) { return tn_preconditioner_kind_name((tn_preconditioner_kind)value); }

/* Finds the value of an enum by the library's own names, which end with "?". */
static int parse_name(PyObject *object, const char *what, const char *(*name_of)(int), int *value) {
    const char *name = PyUnicode_AsUTF8AndSize(object, NULL);
    for (*value = 0; name && strcmp(name_of(*value), "?") != 0; ++*value)
        if (strcmp(name_of(*value), name) == 0)
            return 1;
    if (name)
        PyErr_Format(PyExc_ValueError, "there is no %s %R", what, object);
    return 0;
}

static int parse_method(PyObject *object, void *value) { return parse_name(object, "method", method_name, value); }
static int parse_kind(PyObject *object, void *value) { return parse_name(object, "preconditioner", kind_name, value); }

static PyObject *from_triplets(PyObject *args) {
    tn_shape shape;
    tn_tensor rows, columns, values;
    if (!PyArg_ParseTuple(args, "O&O&O&O&", parse_shape, &shape, parse_tensor, &rows, parse_tensor, &columns,
                          parse_tensor, &values))
        return NULL;
    tn_sparse *a;
    tn_status status;
    WITHOUT_GIL(status = tn_sparse_from_triplets(shape, rows, columns, values, &a));
    return status == TN_OK ? PyCapsule_New(a, matrix_tag, free_matrix) : check(status);
}

static PyObject *transpose(PyObject *args) {
    tn_sparse *a;
    if (!PyArg_ParseTuple(args, "O&", parse_matrix, &a))
        return NULL;
    tn_sparse *transposed;
    tn_status status;
    WITHOUT_GIL(status = tn_sparse_transpose(a, &transposed));
    return status == TN_OK ? PyCapsule_New(transposed, matrix_tag, free_matrix) : check(status);
}

static PyObject *multiply(PyObject *args) {
    tn_sparse *a;
    tn_tensor x;
    if (!PyArg_ParseTuple(args, "O&O&", parse_matrix, &a, parse_tensor, &x))
        return NULL;
    return wrap(tn_sparse_matmul(a, x));
}

static PyObject *set_up(PyObject *args) {
    tn_sparse *a;
    int kind;
    if (!PyArg_ParseTuple(args, "O&O&", parse_matrix, &a, parse_kind, &kind))
        return NULL;
    tn_preconditioner *m;
    tn_status status;
    WITHOUT_GIL(status = tn_preconditioner_create(a, (tn_preconditioner_kind)kind, &m));
    return status == TN_OK ? PyCapsule_New(m, preconditioner_tag, free_preconditioner) : check(status);
}

static PyObject *precondition(PyObject *args) {
    tn_preconditioner *m;
    tn_tensor r;
    if (!PyArg_ParseTuple(args, "O&O&", parse_preconditioner, &m, parse_tensor, &r))
        return NULL;
    WITHOUT_GIL(r = tn_preconditioner_apply(m, r));
    return wrap(r);
}

static PyObject *solve(PyObject *args) {
    tn_solve_report report = {.size = sizeof report};
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    tn_sparse *a;
    tn_tensor b, x;
    int method, kind, allow_unconverged;
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&O&ddLp", parse_matrix, &a, parse_tensor, &b, parse_tensor, &options.guess,
                          parse_method, &method, parse_kind, &kind, parse_preconditioner, &options.preconditioner,
                          &options.rtol, &options.atol, &options.max_iterations, &allow_unconverged))
        return NULL;
    options.method = (tn_method)method;
    options.precond = (tn_preconditioner_kind)kind;
    options.allow_unconverged = allow_unconverged;
    options.report = &report;
    INTERRUPTIBLY(x = tn_sparse_solve_with(a, b, &options));
    PyObject *solution = wrap(x);
    if (!solution)
        return NULL;
    return Py_BuildValue("N(NsssLddds)", solution, PyBool_FromLong(report.converged), tn_outcome_name(report.outcome),
                         tn_method_name(report.method), tn_preconditioner_kind_name(report.precond), report.iterations,
                         report.residual, report.setup_seconds, report.solve_seconds, report.message);
}

static PyObject *eigen(PyObject *args) {
    tn_eigen_report report = {.size = sizeof report};
    tn_eigen_options options;
    tn_eigen_defaults(&options, sizeof options);
    tn_sparse *k, *m;
    long long count;
    int highest, kind;
    if (!PyArg_ParseTuple(args, "O&O&LpO&dL", parse_matrix, &k, parse_matrix, &m, &count, &highest, parse_kind, &kind,
                          &options.rtol, &options.max_iterations))
        return NULL;
    options.highest = highest;
    options.precond = (tn_preconditioner_kind)kind;
    options.report = &report;
    tn_tensor results[2];
    tn_status status;
    INTERRUPTIBLY(status = tn_sparse_eigh_with(k, m, count, &results[0], &results[1], &options));
    PyObject *pairs = wrap_many(status, 2, results);
    if (!pairs)
        return NULL;
    return Py_BuildValue("N(sLddd)", pairs, tn_preconditioner_kind_name(report.precond), report.iterations,
                         report.residual, report.setup_seconds, report.solve_seconds);
}

const scoped_function sparse_functions[] = {
    {"sparse_from_triplets", from_triplets},
    {"sparse_transpose", transpose},
    {"sparse_matmul", multiply},
    {"preconditioner_create", set_up},
    {"preconditioner_apply", precondition},
    {"solve", solve},
    {"eigen", eigen},
    {0},
};
