/* What the methods of scatters share. A line is the elements that differ on the scattered axis alone. */

#define INDICES (memory0 + offset0)
#define VALUES ((global const element_t *)memory1 + offset1)
#define TARGET ((global element_t *)memory2 + offset2)

/* A kernel that ends in FAULTS reports an index out of range, if the scatter is the one to check them. */
#define FAULTS global uint *faults, ulong faults_offset
#define NOTE_SKIPPED                                                                                                   \
    do {                                                                                                               \
        RESOLVE(faults);                                                                                               \
        if (checks)                                                                                                    \
            checked(-1, target_length, false, faults + faults_offset);                                                 \
    } while (false)

/* Where a line starts in each operand. */
typedef struct {
    index_t index, values, target;
} Line;

INLINE Line line_at(PROGRAM_PARAMETERS, index_t outer, index_t lane) {
    return (Line){outer * index_outer_stride + lane * index_lane_stride, outer * length * inner + lane,
                  outer * target_length * inner + lane};
}

/* Where an index points, or `target_length` if it is skipped. */
INLINE index_t clamped(PROGRAM_PARAMETERS, long index) {
    return min((ulong)index + (index < 0 ? lift : 0), (ulong)target_length);
}

INLINE index_t place_of(PROGRAM_PARAMETERS, Line line, index_t k) {
    return clamped(PROGRAM, INDICES[line.index + k * index_stride]);
}

/* A work-item may serve LANES neighbouring lines, which share their index, and whose elements are one vector. */
#ifdef LANES
typedef struct {
    value_t at[LANES];
} Terms;

typedef union {
    vector_t whole;
    element_t at[LANES];
} Vector;

INLINE Terms load_terms(global const element_t *place) {
    const Vector vector = {*(global const vector_t *)place};
    Terms terms;
    EACH(l, LANES)
        terms.at[l] = widened(vector.at[l]);
    return terms;
}

INLINE void store_terms(global element_t *place, Terms terms) {
    Vector vector;
    EACH(l, LANES)
        vector.at[l] = narrowed(terms.at[l]);
    *(global vector_t *)place = vector.whole;
}

INLINE Terms joined_terms(Terms a, Terms b) {
    EACH(l, LANES)
        a.at[l] = joined(a.at[l], b.at[l]);
    return a;
}

#define VALUE(k) load_terms(VALUES + line.values + (k)*inner)
#define RESULT(place) (TARGET + line.target + (place)*inner)
#endif
