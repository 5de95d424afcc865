/* The two lines that describe a Matrix Market file. */
#ifndef TN_IO_MARKET_HEADER_H
#define TN_IO_MARKET_HEADER_H

#include "io/market.h"

/* What separates words. A line ends in '\n'. */
#define TN__MARKET_BLANKS " \t\r"

/* Reads "%%MatrixMarket matrix coordinate real general" or its like, and then the line of sizes that goes with it. */
tn_status tn__market_parse_banner(const char *line, tn__market_header *header);
tn_status tn__market_parse_sizes(const char *line, tn__market_header *header);

#endif
