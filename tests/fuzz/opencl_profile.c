/* Tuning profiles. Whatever one holds, each parameter must end up as a value that it can take. */
#include "fuzz/fuzz.h"

#include "backend/opencl/profile.h"
#include <stdio.h>

static void run(const char *bytes, size_t count) {
    tn__cl_tuning tuning = tn__cl_tuning_shipped(&(tn__cl){0});
    tn__cl_tuning_parse(&tuning, bytes, count);
    for (const tn__cl_parameter *each = tn__cl_parameters; each < tn__cl_parameters + TN__CL_PARAMETER_COUNT; each++) {
        int value = *tn__cl_value(&tuning, each);
        bool listed = each->candidate_count == 0 && value >= 1 && value <= TN__CL_LARGEST_MEASURE;
        for (size_t i = 0; i < each->candidate_count; i++)
            listed |= each->candidates[i] == value;
        REQUIRE(listed);
    }
}

static void seed(fuzz_input *take) {
    for (const tn__cl_parameter *each = tn__cl_parameters; each < tn__cl_parameters + TN__CL_PARAMETER_COUNT; each++) {
        char text[256];
        int length =
            snprintf(text, sizeof text, "{\"version\": 1, \"device\": \"A GPU\", \"parameters\": {\"%s\": %d}}",
                     each->name, each->candidate_count ? each->candidates[each->candidate_count - 1] : 100);
        take(text, (size_t)length);
    }
}

const fuzz_target fuzz_profile = {"profile", run, seed};
