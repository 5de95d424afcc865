/* A product that whole groups find together, with no reductions; see tn__product_hook. */

struct Visitor {
    Row shared;
};

INLINE void visit(PROGRAM_PARAMETERS, Visitor *visitor, index_t column, product_t product) {
    Point point;
    load1(PROGRAM, 0, 0, column, &point);
    finish1(PROGRAM, &visitor->shared, 0, 0, column, &point, product);
}

kernel GROUPED void walk_all(KERNEL_PARAMETERS) {
    UNPACK;
    local product_t staging[STAGING];
    Visitor visitor = {row_at(PROGRAM, 0, 0)};
    walk(PROGRAM, &visitor, staging);
}
