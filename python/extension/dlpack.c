/* DLPack's capsules. The library speaks the unversioned struct, which those of version 1 wrap and unwrap here. */
#include "core.h"
#include <dlpack/dlpack.h>
#include <stdlib.h>

/* DLManagedTensorVersioned, which headers before DLPack 1.0 lack. */
typedef struct versioned {
    uint32_t major, minor;
    void *manager_ctx;
    void (*deleter)(struct versioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
} versioned;

enum { READ_ONLY = 1, IS_COPIED = 2 };

static const char plain_name[] = "dltensor", versioned_name[] = "dltensor_versioned";

/* Deleters may run on any thread and without the GIL, so their structs come from malloc. */
static void delete_versioned(versioned *self) {
    DLManagedTensor *inner = self->manager_ctx;
    inner->deleter(inner);
    free(self);
}

static void delete_plain(DLManagedTensor *self) {
    versioned *inner = self->manager_ctx;
    if (inner->deleter)
        inner->deleter(inner);
    free(self);
}

/* A consumer renames the capsule when it takes the tensor over. */
static void release_unless_taken(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, versioned_name)) {
        delete_versioned(PyCapsule_GetPointer(capsule, versioned_name));
    } else if (PyCapsule_IsValid(capsule, plain_name)) {
        DLManagedTensor *managed = PyCapsule_GetPointer(capsule, plain_name);
        managed->deleter(managed);
    }
}

static PyObject *export_capsule(PyObject *args) {
    tn_tensor t;
    int is_versioned, copies;
    if (!PyArg_ParseTuple(args, "O&pp", parse_tensor, &t, &is_versioned, &copies))
        return NULL;
    DLManagedTensor *managed;
    tn_status status;
    WITHOUT_GIL(status = tn_to_dlpack(copies ? tn_copy(t) : t, &managed));
    if (status != TN_OK)
        return check(status);
    versioned *outer = is_versioned ? malloc(sizeof *outer) : NULL;
    if (outer)
        *outer = (versioned){1, 0, managed, delete_versioned, copies ? IS_COPIED : READ_ONLY, managed->dl_tensor};
    PyObject *capsule = outer          ? PyCapsule_New(outer, versioned_name, release_unless_taken)
                        : is_versioned ? PyErr_NoMemory()
                                       : PyCapsule_New(managed, plain_name, release_unless_taken);
    if (!capsule) {
        managed->deleter(managed);
        free(outer);
    }
    return capsule;
}

/* The unversioned form of a capsule's struct, from malloc. It owns that struct once the capsule is renamed. */
static DLManagedTensor *unwrap(PyObject *capsule) {
    versioned *inner = PyCapsule_GetPointer(capsule, versioned_name);
    if (inner->major != 1) {
        PyErr_Format(PyExc_BufferError, "the tensor is of DLPack %u, and Tenon knows version 1", inner->major);
        return NULL;
    }
    DLManagedTensor *managed = malloc(sizeof *managed);
    if (managed)
        *managed = (DLManagedTensor){inner->dl_tensor, inner, delete_plain};
    else
        PyErr_NoMemory();
    return managed;
}

/* It copies at once, since the memory's owner may change it before any waiting work has run. */
static PyObject *import_capsule(PyObject *args) {
    tn_device *dev;
    PyObject *capsule;
    if (!PyArg_ParseTuple(args, "O&O", parse_device, &dev, &capsule))
        return NULL;
    bool is_versioned = PyCapsule_IsValid(capsule, versioned_name);
    DLManagedTensor *managed = is_versioned ? unwrap(capsule) : PyCapsule_GetPointer(capsule, plain_name);
    if (!managed)
        return NULL;
    tn_scope without_history = tn_scope_begin_no_grad();
    tn_tensor shared = tn_from_dlpack(dev, managed), own = tn_copy(shared);
    if (tn_check(shared) == TN_OK)
        PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor");
    else if (is_versioned)
        free(managed);
    tn_status status;
    WITHOUT_GIL(status = tn_eval(1, &own));
    if (status == TN_OK)
        WITHOUT_GIL(status = tn_sync(dev));
    PyObject *result = status == TN_OK ? wrap(own) : check(status);
    tn_scope_end(without_history);
    return result;
}

const scoped_function dlpack_functions[] = {
    {"export_capsule", export_capsule}, {"import_capsule", import_capsule}, {0}};
