/* Tuning profiles. Whatever one holds, each parameter must end up as one of its candidates. */
#include "fuzz/fuzz.h"

#include "backend/opencl/profile.h"
#include <stdio.h>

static void run(const char *bytes, size_t count) {
    tn__cl_tuning tuning = tn__cl_tuning_shipped(&(tn__cl){0});
    tn__cl_tuning_parse(&tuning, bytes, count);
    for (const tn__cl_parameter *each = tn__cl_parameters; each < tn__cl_parameters + TN__CL_PARAMETER_COUNT; each++) {
        bool listed = false;
        for (size_t i = 0; i < each->candidate_count; i++)
            listed |= each->candidates[i] == *tn__cl_value(&tuning, each);
        REQUIRE(listed);
    }
}

static void seed(fuzz_input *take) {
    for (const tn__cl_parameter *each = tn__cl_parameters; each < tn__cl_parameters + TN__CL_PARAMETER_COUNT; each++) {
        char text[256];
        int length =
            snprintf(text, sizeof text, "{\"version\": 1, \"device\": \"A GPU\", \"parameters\": {\"%s\": %d}}",
                     each->name, each->candidates[each->candidate_count - 1]);
        take(text, (size_t)length);
    }
}

const fuzz_target fuzz_profile = {"profile", run, seed};
